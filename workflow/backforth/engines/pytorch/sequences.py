"""Batches of token sequences, packed end to end without padding, and attention over them."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

EOS_ID, UNKNOWN_ID = 0, 1
# Finite in float16, and far enough below any logit to give probability 0.
MASKED = -30_000.0

Integers = NDArray[np.int64]


class Ragged(NamedTuple):
    """Sequences in host memory. Each ends with EOS_ID, which `lengths` counts."""

    ids: Integers
    lengths: Integers

    @classmethod
    def from_lines(cls, lines: Sequence[Sequence[int]]) -> Self:
        lengths = np.fromiter(map(len, lines), np.int64, len(lines))
        ids = np.fromiter(chain.from_iterable(lines), np.int64, int(lengths.sum()))
        return cls(np.insert(ids, lengths.cumsum(), EOS_ID), lengths + 1)

    def select_lines(self, indices: Integers) -> "Ragged":
        starts = self.lengths.cumsum() - self.lengths
        return gather_ranges(self.ids, starts[indices], self.lengths[indices])


def gather_ranges(values: NDArray[np.integer], starts: Integers, lengths: Integers) -> Ragged:
    """Concatenate `values[start : start + length]` for each range."""
    indices = np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
    return Ragged(values[indices].astype(np.int64), lengths)


class Sequences(NamedTuple):
    """Sequences on a device. `ids` to `padded_indices` have one entry for each token."""

    ids: Tensor
    positions: Tensor
    # The token's row in the tables of dropout masks.
    mask_rows: Tensor
    # The token's index in a flattened [sequence_count, max_length] layout.
    padded_indices: Tensor
    offsets: Tensor
    max_length: int

    @classmethod
    def upload(
        cls, ragged: Ragged, device: torch.device, first_mask_rows: Integers | int = 0
    ) -> Self:
        ids, lengths = ragged
        max_length = int(lengths.max())
        offsets = np.concatenate([[0], lengths.cumsum()])
        positions = np.arange(len(ids)) - offsets[:-1].repeat(lengths)
        arrays = (
            ids,
            positions,
            positions + np.broadcast_to(first_mask_rows, lengths.shape).repeat(lengths),
            positions + (np.arange(len(lengths)) * max_length).repeat(lengths),
            offsets.astype(np.int32),
        )
        a, b, c, d, e = (upload_array(array, device) for array in arrays)
        return cls(a, b, c, d, e, max_length)

    def pad(self, values: Tensor) -> Tensor:
        """[token_count, ...] to [sequence_count, max_length, ...], filled with zeros."""
        count = self.offsets.shape[0] - 1
        padded = values.new_zeros(count * self.max_length, *values.shape[1:])
        padded.index_copy_(0, self.padded_indices, values)
        return padded.view(count, self.max_length, *values.shape[1:])

    def unpad(self, values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, self.padded_indices)

    def get_padding_mask(self) -> Tensor:
        """[sequence_count, max_length], true at tokens."""
        return torch.arange(self.max_length, device=self.ids.device) < self.offsets.diff()[:, None]


def upload_array(array: NDArray[np.generic], device: torch.device) -> Tensor:
    """Copy to `device` without waiting for its queued kernels."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def has_flash_attention(device: torch.device) -> bool:
    """True from Ampere on. The same GPUs have bfloat16."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def attend_packed(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    query_layout: Sequences,
    key_layout: Sequences,
    is_causal: bool,
    use_flash: bool,
    dropout: float,
) -> Tensor:
    """Attention within each sequence, on tensors of [token_count, heads, head_width]."""
    if use_flash and queries.dtype != torch.float32 and queries.shape[-1] % 8 == 0:
        # This import nearly doubles the start-up time of a process, so only its users pay for it.
        from torch.nn.attention.varlen import varlen_attn

        output = varlen_attn(
            queries,
            keys,
            values,
            query_layout.offsets,
            key_layout.offsets,
            query_layout.max_length,
            key_layout.max_length,
            window_size=(-1, 0 if is_causal else -1),
        )
        assert isinstance(output, Tensor)
        return output.flatten(1)
    output = functional.scaled_dot_product_attention(
        query_layout.pad(queries).transpose(1, 2),
        key_layout.pad(keys).transpose(1, 2),
        key_layout.pad(values).transpose(1, 2),
        None if is_causal else key_layout.get_padding_mask()[:, None, None],
        dropout_p=dropout,
        is_causal=is_causal,
    )
    return query_layout.unpad(output.transpose(1, 2)).flatten(1)
