"""Decoding and scoring any number of lines, in batches that fit the device."""

import logging
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from backforth.engines.pytorch.search import BeamSearch, Sampler, Search, SearchModel
from backforth.engines.pytorch.sequences import (
    EOS_ID,
    Integers,
    Ragged,
    Sequences,
    has_flash_attention,
    upload_array,
)
from backforth.engines.pytorch.weights import load_model

Lines = Sequence[Sequence[int]]

# Padded source tokens times the beam size, in a batch on a CPU.
CPU_BATCH_TOKENS = 6000
# GPU memory for each such token, as a multiple of the model's width.
GPU_BYTES_PER_UNIT = 300
MAX_BATCH_ROWS = 32_768
SCORING_BATCH_TOKENS = 2000
# Below this many lines, compilation takes longer than it saves.
MIN_COMPILED_LINES = 50_000
VERIFIED_LINES = 8

log = logging.getLogger(__name__)


class Predictor:
    """A loaded model. It computes in float32 if `exact` or on a CPU, and otherwise in float16."""

    def __init__(self, path: Path, device: torch.device, *, exact: bool = False) -> None:
        self.device = device
        dtype = torch.float32 if exact or device.type == "cpu" else torch.float16
        self.model = load_model(path).to(device).to(dtype).requires_grad_(False)
        self.model.use_flash = has_flash_attention(device)
        self.search_model = SearchModel(self.model)
        self._may_compile = device.type == "cuda"
        self.batch_tokens = CPU_BATCH_TOKENS
        if device.type == "cuda":
            memory = torch.cuda.get_device_properties(device).total_memory
            self.batch_tokens = memory // (GPU_BYTES_PER_UNIT * max(512, self.model.width))

    def decode(
        self,
        lines: Lines,
        limits: Sequence[int],
        beam_size: int | None,
        top_k: int | None = None,
        seed: int = 1,
    ) -> list[list[int]]:
        """Beam search, or sampling if `beam_size` is None. `limits` are maximum output lengths."""
        first = slice(VERIFIED_LINES)
        self.search_model.graphs.verify_once(
            lambda: self.decode(lines[first], limits[first], beam_size, top_k, seed)
        )
        if self._may_compile and len(lines) >= MIN_COMPILED_LINES:
            self.model.compiler.enabled, self._may_compile = True, False
        source, limit_array = Ragged.from_lines(lines), np.array(limits, np.int64)
        generator = torch.Generator(self.device).manual_seed(seed)

        def decode_batch(indices: Integers) -> list[list[int]]:
            batch = self._upload(source, indices)
            batch_limits = upload_array(limit_array[indices], self.device)
            search: Search
            if beam_size:
                search = BeamSearch(self.search_model, batch, batch_limits, beam_size)
            else:
                search = Sampler(self.search_model, batch, batch_limits, top_k, generator)
            outputs = search.decode_batch()
            is_piece = outputs != EOS_ID
            ids, ends = outputs[is_piece].tolist(), is_piece.sum(1).cumsum(0).tolist()
            return [ids[start:end] for start, end in pairwise([0, *ends])]

        return self._map_batches(decode_batch, source.lengths, beam_size or 1, self.batch_tokens)

    def score(self, sides: Sequence[Lines]) -> list[list[float]]:
        """Return the log probability of each piece of the last side, and of each line's end."""
        ragged = [Ragged.from_lines(lines) for lines in sides]

        def score_batch(indices: Integers) -> list[list[float]]:
            losses: Tensor = self.model.compute_loss([self._upload(s, indices) for s in ragged])
            lengths = ragged[-1].lengths[indices].tolist()
            return [part.tolist() for part in losses.neg().cpu().split_with_sizes(lengths)]

        lengths = np.max([side.lengths for side in ragged], 0)
        return self._map_batches(score_batch, lengths, 1, SCORING_BATCH_TOKENS)

    def _upload(self, side: Ragged, indices: Integers) -> Sequences:
        return Sequences.upload(side.select_lines(indices), self.device)

    @torch.no_grad()
    def _map_batches[T](
        self,
        function: Callable[[Integers], list[T]],
        lengths: Integers,
        rows_per_line: int,
        batch_tokens: int,
    ) -> list[T]:
        """Apply `function` to batches of similar lengths, and return results in input order."""
        order = np.argsort(-lengths, kind="stable")
        results: list[T] = []
        while (start := len(results)) < len(order):
            row_count = min(batch_tokens // lengths[order[start]], MAX_BATCH_ROWS)
            indices = order[start : start + max(1, row_count // rows_per_line)]
            try:
                results += function(indices)
            except torch.OutOfMemoryError:
                if len(indices) == 1:
                    raise
                batch_tokens = len(indices) * rows_per_line * int(lengths[indices[0]]) // 2
                self.batch_tokens = min(self.batch_tokens, batch_tokens)
                log.warning("Out of memory; continuing with batches of %d tokens", batch_tokens)
            except Exception as error:
                if not self.model.disable_fast_path(error):
                    raise
        return [results[index] for index in np.argsort(order).tolist()]
