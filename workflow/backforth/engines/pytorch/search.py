"""Marian's beam search and sampling, over one batch.

A step updates tensors in place and never reads one on the host, so a CUDA graph can replay it.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional

from backforth.engines.pytorch import sampling
from backforth.engines.pytorch.compilation import GraphRecorder
from backforth.engines.pytorch.model import Model
from backforth.engines.pytorch.sequences import EOS_ID, MASKED, UNKNOWN_ID, Sequences

# Finished sentences are dropped when the unfinished share of the batch falls below this.
COMPACTION_THRESHOLD = 0.7
# Steps between checks for finished sentences. Each check waits for the GPU.
CHECK_INTERVAL = 2
# With at most so many hypotheses, kernel launches limit a step, so it is replayed as a graph.
MAX_GRAPH_ROWS = 2048
STEPS_PER_GRAPH = 24


class SearchModel:
    """A model with its output layer padded to whole blocks."""

    def __init__(self, model: Model) -> None:
        self.model, self.graphs = model, GraphRecorder(model.embedding.is_cuda)
        padding = -len(model.embedding) % sampling.BLOCK_SIZE
        self.weight = functional.pad(model.embedding.detach(), (0, 0, 0, padding))
        self.bias = functional.pad(model.output_bias.detach(), (0, padding), value=MASKED)


class Search(ABC):
    """`limits` holds the maximum output lengths. No output is empty or has UNKNOWN_ID."""

    # The attributes that have a row for each sentence that is still in the batch.
    _row_attributes: tuple[str, ...] = ("_indices", "_limits", "_ids", "_is_finished")

    def __init__(
        self, model: SearchModel, source: Sequences, limits: Tensor, beam_size: int
    ) -> None:
        self._model, self._state = model, model.model.start_decoding(source, beam_size)
        self._outputs = limits.new_zeros(len(limits), int(limits.max()))
        self._step = limits.new_zeros(1)
        self._indices = torch.arange(len(limits), device=limits.device)
        self._limits, self._is_finished = limits, limits == 0
        self._ids = limits.new_zeros(len(limits), beam_size)

    def decode_batch(self) -> Tensor:
        """Return [sentences, max(limits)] ids, padded with EOS_ID."""
        graphs, start, step_count = self._model.graphs, 0, self._outputs.shape[1]
        while start < step_count:
            use_graph = graphs.enabled and self._ids.numel() <= MAX_GRAPH_ROWS
            end = min(step_count, start + (STEPS_PER_GRAPH if use_graph else CHECK_INTERVAL))
            self._state.reserve_steps(end)
            run_step = self._run_step
            for offset in range(end - start):
                if offset and offset % CHECK_INTERVAL == 0 and self._is_finished.all():
                    break
                if use_graph and offset == 1:  # The first step has selected the kernels.
                    run_step = graphs.record(self._run_step)
                self._prepare_step()
                run_step()
            start, kept = end, (~self._is_finished).nonzero()[:, 0]
            if not len(kept):
                break
            if len(kept) < COMPACTION_THRESHOLD * len(self._ids):
                self._state.select_sentences(kept)
                for name in self._row_attributes:
                    setattr(self, name, getattr(self, name)[kept])
        return self._outputs

    def _prepare_step(self) -> None:  # noqa: B027
        """The part of a step that stays outside the graph."""

    def _run_step(self) -> None:
        states = self._state.advance(self._ids, self._step).flatten(0, 1)
        logits = functional.linear(states, self._model.weight, self._model.bias)
        special = logits[:, : UNKNOWN_ID + 1].clone()
        logits[:, UNKNOWN_ID].fill_(MASKED)
        logits[:, EOS_ID].masked_fill_(self._step == 0, MASKED)
        suppressed = special.masked_fill_(special == logits[:, : UNKNOWN_ID + 1], MASKED)
        maxima, block_sums = self._model.model.compiler(sampling.summarize_blocks, logits)
        self._choose_ids(logits, maxima, block_sums, suppressed)
        self._step += 1

    @abstractmethod
    def _choose_ids(
        self, logits: Tensor, maxima: Tensor, block_sums: Tensor, suppressed: Tensor
    ) -> None:
        """`suppressed` holds the values that were masked out of `logits`."""


class Sampler(Search):
    _row_attributes = (*Search._row_attributes, "_uniforms")

    def __init__(
        self,
        model: SearchModel,
        source: Sequences,
        limits: Tensor,
        top_k: int | None,
        generator: torch.Generator,
    ) -> None:
        super().__init__(model, source, limits, 1)
        self._top_k, self._generator = top_k, generator
        width = top_k or 3 * sampling.PROPOSAL_COUNT
        self._uniforms = torch.empty(len(limits), width, device=limits.device)

    def _prepare_step(self) -> None:
        self._uniforms.uniform_(generator=self._generator)

    def _choose_ids(
        self, logits: Tensor, maxima: Tensor, block_sums: Tensor, suppressed: Tensor
    ) -> None:
        if self._top_k:
            ids = sampling.sample_top_k(logits, maxima, self._uniforms)
        else:
            ids = sampling.sample_softmax(logits, block_sums, self._uniforms)
        ids = self._ids.copy_(ids)[:, 0].masked_fill_(self._is_finished, EOS_ID)
        self._outputs[self._indices, self._step] = ids
        self._is_finished |= (ids == EOS_ID) | (self._limits == self._step + 1)


class BeamSearch(Search):
    """Each finished hypothesis narrows the beam. The best mean log probability wins."""

    _row_attributes = (*Search._row_attributes, "_scores", "_best_scores", "_widths", "_prefixes")

    def __init__(
        self, model: SearchModel, source: Sequences, limits: Tensor, beam_size: int
    ) -> None:
        super().__init__(model, source, limits, beam_size)
        self._ranks = torch.arange(beam_size, device=limits.device)
        self._scores = torch.where(self._ranks == 0, 0.0, -math.inf).repeat(len(limits), 1)
        self._best_scores = self._scores.new_full(limits.shape, -math.inf)
        self._widths = torch.full_like(limits, beam_size)
        self._prefixes = self._outputs[:, None].repeat(1, beam_size, 1)

    def _choose_ids(
        self, logits: Tensor, maxima: Tensor, block_sums: Tensor, suppressed: Tensor
    ) -> None:
        (count, beam_size), length = self._ids.shape, self._step + 1
        normalizers = torch.cat([block_sums, suppressed.float()], 1).logsumexp(1, keepdim=True)
        values, candidates = sampling.find_top_k(logits, maxima, beam_size)
        totals = self._scores.view(-1, 1) + (values - normalizers)
        scores, chosen = totals.view(count, -1).topk(beam_size)
        parents, ids = chosen // beam_size, candidates.view(count, -1).gather(1, chosen)
        self._ids.copy_(ids)
        self._state.reorder_hypotheses(parents)
        self._prefixes.copy_(self._prefixes.take_along_dim(parents[..., None], 1))
        self._prefixes.index_copy_(2, self._step, ids[..., None])
        scores.masked_fill_(self._ranks >= self._widths[:, None], -math.inf)
        has_ended = ((ids == EOS_ID) | (self._limits == length)[:, None]) & (scores > -math.inf)
        self._widths -= has_ended.sum(1)
        ended_scores, ended = (scores / length).masked_fill_(~has_ended, -math.inf).max(1)
        self._outputs[self._indices] = torch.where(
            (ended_scores > self._best_scores)[:, None],
            self._prefixes.take_along_dim(ended[:, None, None], 1)[:, 0],
            self._outputs[self._indices],
        )
        self._best_scores.clamp_min_(ended_scores)
        self._scores.copy_(scores.masked_fill_(has_ended, -math.inf))
        # No continuation can score more than its present total over the maximum length.
        self._is_finished |= scores.amax(1) / self._limits <= self._best_scores
