"""Rank systems by paired tests, and test whether two portions rank them differently.

Each function takes an `Estimate` for each system, and those of one portion are paired.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from backforth.evaluation.bootstrap import CONFIDENCE, NORMAL_QUANTILE, Estimate, compute_expansion

SIGNIFICANCE_LEVEL = round(1 - CONFIDENCE, 9)
# A bootstrap of fewer segments says little about the variance, and of one that there is none.
MIN_SEGMENTS = 10
# Added to a standard error, so that rounding errors are never significant.
_EPSILON = 1e-9

Pair = tuple[int, int]


@dataclass(frozen=True)
class Ranking:
    """Each list has an item for each system. Equal scores share a rank."""

    ranks: list[int]
    clusters: list[int]
    # From 1 plus the number of significant losses, to the system count less the significant wins.
    rank_ranges: list[tuple[int, int]]
    p_values: dict[Pair, float]

    @property
    def order(self) -> list[int]:
        """The systems' indices, the best first."""
        return sorted(range(len(self.ranks)), key=self.ranks.__getitem__)


def rank_systems(
    scores: Sequence[Estimate], segment_count: int, *, lower_is_better: bool = False
) -> Ranking:
    """As at WMT, each system of a cluster significantly beats each of all later clusters."""
    count = len(scores)
    values = np.array([-score.value if lower_is_better else score.value for score in scores])
    p_values = {(a, b): (scores[a] - scores[b]).p for a, b in combinations(range(count), 2)}
    is_significant = np.zeros((count, count), bool)
    for (a, b), p in p_values.items() if segment_count >= MIN_SEGMENTS else ():
        is_significant[a, b] = is_significant[b, a] = p < SIGNIFICANCE_LEVEL
    is_better = values[:, None] > values
    wins = is_better & is_significant
    ranks = 1 + is_better.sum(axis=0)
    cluster_starts = [rank for rank in set(ranks) if wins[ranks < rank][:, ranks >= rank].all()]
    lowest, highest = (1 + wins.sum(axis=0)).tolist(), (count - wins.sum(axis=1)).tolist()
    return Ranking(
        ranks=ranks.tolist(),
        clusters=(ranks[:, None] >= cluster_starts).sum(axis=1).tolist(),
        rank_ranges=list(zip(lowest, highest, strict=True)),
        p_values=p_values,
    )


@dataclass(frozen=True)
class Agreement:
    """How two portions' rankings agree. Significance is corrected for the number of pairs."""

    portions: tuple[str, str]
    # Kendall's tau-b. None if a portion ties all systems.
    tau: float | None
    # The least and greatest tau that the significant differences allow.
    tau_interval: tuple[float, float] | None
    # The pairs of systems whose observed order differs.
    swaps: list[Pair]
    # The swaps that are significant in both portions, the clearest first.
    reversals: list[Pair]
    # The pairs whose difference is significantly unequal in the two portions, the clearest first.
    interactions: list[Pair]


def subtract_portions(first: Sequence[Estimate], second: Sequence[Estimate]) -> list[Estimate]:
    """Return each system's second score less its first."""
    return [b - a for a, b in zip(first, second, strict=True)]


def _test_all_pairs(
    scores: Sequence[Estimate], unit_count: float, level: float
) -> NDArray[np.float64]:
    """Return each pair's t statistic, divided by the critical value of the largest of them.

    So a magnitude above 1 is significant at a family-wise error rate of `level`.
    """
    statistics, maxima = [], np.zeros(len(scores[0].resampled))
    for first, second in combinations(scores, 2):
        difference = first - second
        error = difference.resampled.std() + _EPSILON
        statistics.append(difference.value / error)
        np.maximum(maxima, np.abs(difference.resampled - difference.value) / error, out=maxima)
    critical = max(float(np.quantile(maxima, 1 - level)), NORMAL_QUANTILE)
    # The samples are already widened for NORMAL_QUANTILE, and a higher quantile needs more.
    expansion = compute_expansion(unit_count, critical) / compute_expansion(unit_count)
    return np.array(statistics) / (critical * expansion)


def compare_rankings(
    scores: Mapping[str, Sequence[Estimate]], unit_counts: Mapping[str, float]
) -> Iterator[Agreement]:
    """Yield the agreement of each two of the disjoint portions that are the keys of `scores`.

    `unit_counts` has each portion's effective number of documents or sentences.
    """
    pairs = list(combinations(range(len(next(iter(scores.values())))), 2))
    portion_pairs = list(combinations(scores, 2))
    level = SIGNIFICANCE_LEVEL * 2 / len(scores)
    tests = {name: _test_all_pairs(scores[name], unit_counts[name], level) for name in scores}

    def select_pairs(strengths: NDArray[np.float64], threshold: float) -> list[Pair]:
        order = np.argsort(-strengths, kind="stable")
        return [pairs[index] for index in order if strengths[index] > threshold]

    for a, b in portion_pairs:
        first, second = tests[a], tests[b]
        concordance = np.sign(first) * np.sign(second)
        strengths = concordance * np.minimum(np.abs(first), np.abs(second))
        tau, interval = None, None
        if first.any() and second.any():
            untied_product = np.count_nonzero(first) * np.count_nonzero(second)
            tau = float(concordance.sum() / untied_product**0.5)
            # Percentiles of tau's bootstrap would be too low, as noise only shuffles a ranking.
            untied = strengths[(first != 0) | (second != 0)]
            interval = float(2 * (untied > 1).mean() - 1), float(1 - 2 * (untied < -1).mean())
        interactions = _test_all_pairs(
            subtract_portions(scores[a], scores[b]),
            min(unit_counts[a], unit_counts[b]),
            SIGNIFICANCE_LEVEL / len(portion_pairs),
        )
        yield Agreement(
            (a, b),
            tau,
            interval,
            swaps=select_pairs(-strengths, 0),
            reversals=select_pairs(-strengths, 1),
            interactions=select_pairs(np.abs(interactions), 1),
        )
