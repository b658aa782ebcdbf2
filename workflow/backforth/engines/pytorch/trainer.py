"""One training update as Marian defines it, on any number of devices."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from backforth.engines.pytorch.model import Model
from backforth.engines.pytorch.sequences import Integers, Ragged, Sequences, has_flash_attention
from backforth.engines.pytorch.settings import (
    ATTENTION_DROPOUT,
    DEFAULT_WORDS_PER_PASS,
    Hyperparameters,
)
from backforth.engines.pytorch.transformer import Transformer

# Marian draws dropout masks for each pass, which by default has this many source tokens.
TOKENS_PER_DROPOUT_MASK = 4000
# A pass on a GPU has up to `words_per_pass` tokens for each so many bytes of its memory.
GPU_MEMORY_UNIT = 8 * 10**9
# The first pass's gradient on so many lines may differ from that of plain kernels by this share.
VERIFIED_LINES, MAX_KERNEL_ERROR = 16, 0.25

log = logging.getLogger(__name__)


class _Objective(nn.Module):
    """The summed loss as a module's `forward`, which DistributedDataParallel needs."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, sides: list[Sequences], smoothing: float = 0.0, masks: Tensor | None = None
    ) -> Tensor:
        return self.model.compute_loss(sides, smoothing, masks).sum()


class Trainer:
    """The update is a function of the batch and its number alone, not of passes or processes."""

    def __init__(
        self,
        model: Model,
        options: Hyperparameters,
        device: torch.device,
        words_per_pass: int = DEFAULT_WORDS_PER_PASS,
    ) -> None:
        self.model, self.options, self.device = model.to(device), options, device
        self.update_count = 0
        self.rank, self.world_size = 0, 1
        self._objective: nn.Module = _Objective(model)
        self._defer_reduction: Any = nullcontext
        if distributed.is_initialized():
            self.rank, self.world_size = distributed.get_rank(), distributed.get_world_size()
            self._objective = DistributedDataParallel(
                self._objective, broadcast_buffers=False, gradient_as_bucket_view=True
            )
            self._defer_reduction = self._objective.no_sync
        self.dtype, self.pass_tokens = torch.float32, words_per_pass
        if device.type == "cuda":
            memory = torch.cuda.get_device_properties(device).total_memory
            self.pass_tokens = max(1, words_per_pass * memory // GPU_MEMORY_UNIT)
            if has_flash_attention(device):
                self.dtype = torch.bfloat16
            elif isinstance(model, Transformer) and torch.cuda.get_device_capability(device)[0] > 6:
                self.dtype = torch.float16
        model.use_flash = isinstance(model, Transformer) and has_flash_attention(device)
        # With attention dropout, attention is padded, and its masks differ between two passes.
        self._has_attention_dropout = bool(model.settings.get(ATTENTION_DROPOUT))
        model.use_flash &= not self._has_attention_dropout
        self.kernel_error: float | None = None
        self._parameters: list[Tensor] = list(model.parameters())
        self._averages = [parameter.detach().clone() for parameter in self._parameters]
        self._optimizer = torch.optim.Adam(self._parameters, 0, (0.9, 0.98), 1e-9, fused=True)
        self.scaler = torch.amp.GradScaler(device.type, 256, enabled=self.dtype == torch.float16)
        self._generator = torch.Generator(device)

    def run_update(self, batch: list[Ragged]) -> Tensor:
        """Return the loss of this process's share of `batch`, summed over target tokens."""
        masks, first_mask_rows = self.draw_masks(len(batch[0].lengths))
        while (loss := self._try_backward(batch, masks, first_mask_rows)) is None:
            pass
        self._optimizer.param_groups[0]["lr"] = self.options.get_learning_rate(self.update_count)
        self.scaler.step(self._optimizer)
        self.scaler.update()
        with torch.no_grad():
            weight = self.options.get_average_weight(self.update_count)
            torch._foreach_lerp_(self._averages, self._parameters, weight)
        self.update_count += 1
        return loss

    def draw_masks(self, line_count: int) -> tuple[Tensor | None, Integers]:
        """Return the update's scaled dropout masks, and each line's first row in them."""
        options = self.options
        site_count, row_count, width = self.model.get_dropout_shape(options.max_pieces + 1)
        group_count = math.ceil(options.batch_words / TOKENS_PER_DROPOUT_MASK)
        first_rows = np.arange(line_count) % group_count * row_count
        if not options.dropout:
            return None, first_rows
        self._generator.manual_seed(self._derive_seed())
        shape, keep = (site_count, group_count * row_count, width), 1 - options.dropout
        masks = torch.rand(shape, generator=self._generator, device=self.device)
        return masks.lt_(keep).div_(keep), first_rows

    def _derive_seed(self, *entropy: int) -> int:
        sequence = np.random.SeedSequence([self.options.seed, self.update_count, *entropy])
        return int(sequence.generate_state(1)[0])

    def _try_backward(
        self, batch: list[Ragged], masks: Tensor | None, first_mask_rows: Integers
    ) -> Tensor | None:
        """Compute gradients. Return None after a failure that a further attempt can avoid."""
        self._optimizer.zero_grad()
        total = torch.zeros((), device=self.device)
        torch.manual_seed(self._derive_seed(1 + self.rank))  # For attention dropout.
        # DDP averages gradients, and Marian sums them over tokens. A process that gets no lines
        # must still join the reduction.
        passes = self._split_passes(batch)
        weight = self.world_size if passes else 0
        passes = passes or [np.zeros(1, np.int64)]
        for lines in passes:
            is_last, is_reducing = lines is passes[-1], False
            try:
                self._verify_kernels(batch, lines, masks, first_mask_rows)
                sides = self._upload_lines(batch, lines, first_mask_rows[lines])
                with nullcontext() if is_last else self._defer_reduction(), self._autocast():
                    loss = self._objective(sides, self.options.label_smoothing, masks)
                is_reducing = is_last and self.world_size > 1
                torch.autograd.backward(self.scaler.scale(loss * weight))
                total += loss.detach() * bool(weight)
            except Exception as error:
                if is_reducing:  # The other processes are in a collective that cannot restart.
                    raise
                if isinstance(error, torch.OutOfMemoryError) and len(lines) > 1:
                    self.pass_tokens = self._count_tokens(batch, lines) * 3 // 4
                    log.warning("Out of memory; passes now have %d tokens", self.pass_tokens)
                elif not self.model.disable_fast_path(error):
                    raise
                return None
        return total

    def _verify_kernels(
        self, batch: list[Ragged], lines: Integers, masks: Tensor | None, first_mask_rows: Integers
    ) -> None:
        """Raise unless compiled code and flash attention give the gradient of plain kernels."""
        model = self.model
        features = model.compiler.enabled, model.use_flash
        if self.kernel_error is not None or not any(features) or self._has_attention_dropout:
            return
        token_count = int(batch[-1].lengths[lines[:VERIFIED_LINES]].sum())

        def compute_gradient(rows: Integers) -> Tensor:
            sides = self._upload_lines(batch, rows, first_mask_rows[rows])
            with self._autocast():
                losses = model.compute_loss(sides, self.options.label_smoothing, masks)
            gradients = torch.autograd.grad(losses[:token_count].sum(), self._parameters)
            return torch.cat([gradient.flatten() for gradient in gradients])

        actual = compute_gradient(lines)  # The compiler tunes kernels for the first sizes it sees.
        model.compiler.enabled = model.use_flash = False
        try:
            expected = compute_gradient(lines[:VERIFIED_LINES])
        finally:
            model.compiler.enabled, model.use_flash = features
        error = float((actual - expected).norm() / expected.norm())
        if not error <= MAX_KERNEL_ERROR:
            raise ArithmeticError(f"the gradient's relative error against plain kernels is {error}")
        self.kernel_error = error

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32)

    def _upload_lines(
        self, batch: list[Ragged], lines: Integers, first_mask_rows: Integers | int = 0
    ) -> list[Sequences]:
        return [
            Sequences.upload(side.select_lines(lines), self.device, first_mask_rows)
            for side in batch
        ]

    def _count_tokens(self, batch: list[Ragged], lines: Integers) -> int:
        """The tokens of the larger side, with padding where the model pads."""
        lengths = np.array([side.lengths[lines] for side in batch])
        return int(lengths.sum(1).max() if self.model.use_flash else lengths.max() * len(lines))

    def _split_passes(self, batch: list[Ragged]) -> list[Integers]:
        """Split this process's share of `batch` into passes of at most `pass_tokens`."""

        def split(lines: Integers) -> list[Integers]:
            pass_count = math.ceil(self._count_tokens(batch, lines) / self.pass_tokens)
            if pass_count == 1 or len(lines) == 1:
                return [lines]
            parts = np.array_split(lines, min(pass_count, len(lines)))
            return [part for lines in parts for part in split(lines)]

        share = np.argsort(batch[0].lengths, kind="stable")[self.rank :: self.world_size]
        return split(share) if len(share) else []

    def sum_over_processes(self, value: Tensor) -> float:
        if self.world_size > 1:
            distributed.all_reduce(value := value.clone())
        return value.item()

    @contextmanager
    def use_averages(self) -> Iterator[None]:
        """Give the model the averaged parameters, and run it eagerly without gradients."""

        def swap_parameters() -> None:
            for index, parameter in enumerate(self._parameters):
                parameter.data, self._averages[index] = self._averages[index], parameter.data

        compiler = self.model.compiler
        was_compiling, compiler.enabled = compiler.enabled, False
        self._optimizer.zero_grad()
        swap_parameters()
        try:
            with torch.no_grad():
                yield
        finally:
            swap_parameters()
            compiler.enabled = was_compiling

    def validate(self, dev: list[Ragged]) -> float:
        """Return the averaged model's mean cross-entropy, without label smoothing."""
        total = torch.zeros((), device=self.device)
        # Without compilation, the float32 logits take several times the memory.
        pass_tokens, self.pass_tokens = self.pass_tokens, max(1, self.pass_tokens // 4)
        with self.use_averages(), self._autocast():
            for lines in self._split_passes(dev):
                total += self.model.compute_loss(self._upload_lines(dev, lines)).sum()
        self.pass_tokens = pass_tokens
        return self.sum_over_processes(total) / len(dev[-1].ids)

    def get_state(self) -> dict[str, Any]:
        """All that a resumed training needs. Random numbers derive from the update count."""
        return {
            "update_count": self.update_count,
            "parameters": [parameter.detach() for parameter in self._parameters],
            "averages": self._averages,
            "optimizer": self._optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
        }

    @torch.no_grad()
    def load_state(self, path: Path) -> dict[str, Any]:
        state: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
        self.update_count = state["update_count"]
        for tensors, name in ((self._parameters, "parameters"), (self._averages, "averages")):
            for tensor, saved in zip(tensors, state.pop(name), strict=True):
                tensor.copy_(saved)
        self._optimizer.load_state_dict(state.pop("optimizer"))
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        return state
