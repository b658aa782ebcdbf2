"""Choosing pieces from logits: the top k, and Marian's sampling distribution."""

import torch
from torch import Tensor

# Marian draws the uniforms of its Gumbel noise from [epsilon, 1 - epsilon]. The noise is thus at
# most 11.5, and pieces at the label-smoothing floor of a large vocabulary are almost never drawn.
GUMBEL_EPSILON = 1e-5
# Logits are padded to a multiple of this. Only `summarize_blocks` reads all of them.
BLOCK_SIZE = 128
# Exact samples for each row. With 88,000 equally likely pieces, all are rejected in 4 of 10^6 rows.
PROPOSAL_COUNT = 8


def summarize_blocks(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Return the maximum and the log-sum-exp of each block, as [rows, blocks] in float32."""
    blocks = torch.unflatten(logits, 1, (-1, BLOCK_SIZE))
    maxima = blocks.amax(2).float()
    return maxima, (blocks - maxima[..., None]).exp_().sum(2).log() + maxima


def gather_blocks(logits: Tensor, indices: Tensor) -> Tensor:
    blocks = torch.unflatten(logits, 1, (-1, BLOCK_SIZE))
    return blocks.gather(1, indices[..., None].expand(-1, -1, BLOCK_SIZE))


def find_top_k(logits: Tensor, maxima: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Equal to `logits.topk(k)`, but sorts only the k blocks with the largest `maxima`."""
    best_blocks = maxima.topk(min(k, maxima.shape[1]), sorted=False).indices
    candidates = gather_blocks(logits, best_blocks).flatten(1)
    values, indices = candidates.topk(min(k, candidates.shape[1]))
    return values, best_blocks.gather(1, indices // BLOCK_SIZE) * BLOCK_SIZE + indices % BLOCK_SIZE


def sample_top_k(logits: Tensor, maxima: Tensor, uniforms: Tensor) -> Tensor:
    """Gumbel-max over each row's best k pieces, given [rows, k] `uniforms`."""
    values, ids = find_top_k(logits, maxima, uniforms.shape[1])
    bounded = GUMBEL_EPSILON + (1 - 2 * GUMBEL_EPSILON) * uniforms[:, : ids.shape[1]]
    return ids.gather(1, (values - bounded.log().neg().log()).argmax(1, keepdim=True))


def sample_softmax(logits: Tensor, block_sums: Tensor, uniforms: Tensor) -> Tensor:
    """Draw Marian's distribution by rejection, given [rows, 3 * PROPOSAL_COUNT] `uniforms`.

    Exact samples arrive as a Poisson process of rate 1, and the first whose arrival time t and
    probability p have t * p > GUMBEL_EPSILON wins. `ctranslate2/sampling.py` derives this.
    """
    for_blocks, for_pieces, for_times = uniforms.chunk(3, 1)
    blocks = _invert_distribution(block_sums, for_blocks)
    candidates = gather_blocks(logits, blocks).float()
    offsets = _invert_distribution(candidates, for_pieces[..., None])
    probabilities = (candidates.gather(2, offsets)[..., 0] - block_sums.logsumexp(1, True)).exp()
    is_accepted = for_times.neg().log1p().neg().cumsum(1) * probabilities > GUMBEL_EPSILON
    # The first accepted proposal, or else the likeliest.
    priorities = torch.arange(PROPOSAL_COUNT, 0, -1, device=logits.device)
    chosen = torch.where(is_accepted, priorities, probabilities).argmax(1, keepdim=True)
    return (blocks * BLOCK_SIZE + offsets[..., 0]).gather(1, chosen)


def _invert_distribution(logits: Tensor, uniforms: Tensor) -> Tensor:
    """Map each uniform to an index of the last axis, by the softmax's cumulative distribution."""
    totals = logits.softmax(-1).cumsum(-1)
    indices = torch.searchsorted(totals, uniforms * totals[..., -1:], right=True)
    return indices.clamp_max(logits.shape[-1] - 1)
