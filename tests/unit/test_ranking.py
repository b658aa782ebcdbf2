from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau

from backforth.config.tables import Resampling
from backforth.evaluation.bootstrap import Estimate, make_iid_resampler
from backforth.evaluation.ranking import compare_rankings, rank_systems, subtract_portions


def make_estimates(values, errors=0.01, seed=0):
    noise = np.random.default_rng(seed).normal(size=(len(values), 500))
    errors = np.broadcast_to(errors, len(values))
    return [Estimate(v, v + e * row) for v, e, row in zip(values, errors, noise, strict=True)]


def compare_portions(first, second, unit_count=1000):
    (agreement,) = compare_rankings({"a": first, "b": second}, {"a": unit_count, "b": unit_count})
    return agreement


def test_a_cluster_ends_only_where_all_above_beat_all_below():
    # The noisy third system ties with the first two, although those differ from each other.
    ranking = rank_systems(make_estimates([30, 29, 28, 10], [0.01, 0.01, 3, 0.01]), 100)
    assert (ranking.ranks, ranking.clusters) == ([1, 2, 3, 4], [1, 1, 1, 2])
    assert ranking.rank_ranges == [(1, 2), (2, 3), (1, 3), (4, 4)]


def test_equal_scores_share_a_rank_and_lower_can_be_better():
    ranking = rank_systems(make_estimates([5, 1, 1]), 100, lower_is_better=True)
    assert (ranking.ranks, ranking.clusters, ranking.order) == ([3, 1, 1], [2, 1, 1], [1, 2, 0])


def test_too_few_segments_make_one_cluster():
    assert rank_systems(make_estimates([5, 1], 0), 1).clusters == [1, 1]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=7))
def test_tau_equals_scipys_and_lies_in_its_interval(scores):
    first, second = zip(*scores, strict=True)
    agreement = compare_portions(make_estimates(first, 0.3), make_estimates(second, 0.3, seed=1))
    if len(set(first)) == 1 or len(set(second)) == 1:
        assert (agreement.tau, agreement.swaps) == (None, [])
    else:
        assert agreement.tau == pytest.approx(kendalltau(first, second).statistic)
        assert agreement.tau_interval[0] - 1e-9 <= agreement.tau <= agreement.tau_interval[1] + 1e-9


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ([12, 10], ([], [], [], (1, 1))),
        ([19, 10], ([], [], [(0, 1)], (1, 1))),
        ([9.9, 10], ([(0, 1)], [], [(0, 1)], (-1, 1))),
        ([8, 10], ([(0, 1)], [(0, 1)], [(0, 1)], (-1, -1))),
    ],
    ids=["equal", "larger difference", "swap within noise", "reversal"],
)
def test_a_reversal_must_be_significant_in_both_portions(second, expected):
    actual = compare_portions(make_estimates([12, 10], 0.2), make_estimates(second, 0.2, seed=1))
    assert (actual.swaps, actual.reversals, actual.interactions, actual.tau_interval) == expected


def test_error_rates_are_calibrated():
    """benchmarks/calibration.py does this at scale, on real documents."""
    rng, counts, trial_count, size = np.random.default_rng(1), Counter(), 200, 40

    def draw_portion(means):
        resampler = make_iid_resampler(size, Resampling(samples=200, seed=int(rng.integers(1e9))))
        scores = np.array(means)[:, None] + rng.normal(size=size) + rng.normal(size=(5, size))
        totals = resampler.sum_batch_samples(list(scores[:, :, None]))
        return [Estimate.from_samples(each[:, 0] / size) for each in totals]

    for _ in range(trial_count):
        means = np.arange(5) * 0.3
        tied, first, second, opposite = map(draw_portion, (0 * means, means, means, -means))
        same = compare_portions(first, second, size)
        baseline, system, *_ = subtract_portions(first, second)
        low, high = (system - baseline).interval
        counts["swap"] += bool(same.swaps)
        counts["false verdict"] += bool(same.reversals or same.interactions)
        counts["false reversal"] += bool(compare_portions(tied, second, size).reversals)
        counts["false cluster"] += max(rank_systems(tied, size).clusters) > 1
        counts["false interaction"] += (system - baseline).p < 0.05
        counts["interaction not covered"] += not low <= 0 <= high
        counts["tau not covered"] += same.tau_interval[1] < 1
        counts["true reversal"] += bool(compare_portions(first, opposite, size).reversals)
    rates = {name: count / trial_count for name, count in counts.items()}
    assert (rates.pop("swap") > 0.3, rates.pop("true reversal") > 0.9) == (True, True)
    # 5%, and two standard errors of the simulation.
    assert max(rates.values()) <= 0.08, rates
    assert rates["false interaction"] >= 0.02
