"""Bootstrap intervals and the paired test."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backforth.config.tables import Resampling
from backforth.data.test_sets import TestSet
from backforth.errors import BackforthError
from backforth.evaluation.metrics import Metric, Statistics
from backforth.text.languages import Portion

CONFIDENCE = 0.95
NORMAL_QUANTILE = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_MAX_COUNTS_PER_BATCH = 1 << 22


@dataclass(frozen=True)
class Estimate:
    value: float
    resampled: NDArray[np.float64]

    @classmethod
    def from_samples(cls, values: NDArray[np.float64]) -> Estimate:
        """`values` has the observed value, followed by that of each bootstrap sample."""
        return cls(float(values[0]), values[1:])

    @property
    def interval(self) -> tuple[float, float]:
        tail = (1 - CONFIDENCE) / 2
        low, high = np.quantile(self.resampled, [tail, 1 - tail])
        return float(low), float(high)

    def __sub__(self, other: Estimate) -> Estimate:
        """Return the paired difference. Both must come from the same bootstrap samples."""
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    @property
    def p(self) -> float:
        """The two-sided p-value of the null hypothesis that the value is 0."""
        is_extreme = np.abs(self.resampled - self.value) >= abs(self.value)
        return float((is_extreme.sum() + 1) / (len(is_extreme) + 1))


def average_estimates(estimates: list[Estimate]) -> Estimate:
    resampled = np.mean([estimate.resampled for estimate in estimates], axis=0)
    return Estimate(float(np.mean([estimate.value for estimate in estimates])), resampled)


def combine_estimates(estimates: list[Estimate], weights: list[float]) -> Estimate:
    """Return the weighted sum of estimates that have equally many bootstrap samples."""
    value = np.dot(weights, [estimate.value for estimate in estimates])
    return Estimate(float(value), np.dot(weights, [estimate.resampled for estimate in estimates]))


def average_seeds(estimates: list[Estimate], system: str) -> Estimate:
    """Return the mean, with each sample shifted by Student's t times the seeds' standard error."""
    average, count = average_estimates(estimates), len(estimates)
    if count == 1:
        return average
    error = np.std([estimate.value for estimate in estimates], ddof=1) / count**0.5
    noise = np.random.default_rng(zlib.crc32(system.encode())).standard_t(
        count - 1, len(average.resampled)
    )
    return Estimate(average.value, average.resampled + error * noise)


def compute_expansion(unit_count: float, quantile: float = NORMAL_QUANTILE) -> float:
    """Return the factor that widens a plain bootstrap's normal `quantile` to that of a t test."""
    degrees = max(unit_count - 1, 1)
    return sqrt(1 + 1 / degrees) * (1 + (quantile**2 + 1) / (4 * degrees))


def _draw_counts(
    rng: np.random.Generator, sample_count: int, unit_count: int, draw_count: int
) -> NDArray[np.float64]:
    """Return how often each bootstrap sample draws each unit."""
    counts = np.empty((sample_count, unit_count))
    draws = rng.integers(unit_count, size=(sample_count, draw_count))
    for row, units in zip(counts, draws, strict=True):
        row[:] = np.bincount(units, minlength=unit_count)
    return counts


class Resampler:
    """Bootstrap samples of one portion. All systems get the same ones, which pairs the test.

    A plain bootstrap of few units is too narrow. So a sample draws fewer units than there are,
    by as much as widens it to a t interval, and its sums are scaled up to the portion's size.
    """

    def __init__(self, test: TestSet, indices: list[int], settings: Resampling) -> None:
        self.indices, self._samples = indices, settings.samples
        documents = [test.documents[index] for index in indices] if test.documents else []
        self.unit = "documents" if len(set(documents)) >= settings.min_documents else "sentences"
        self._unit_of_segment = np.arange(len(indices))
        if self.unit == "documents":
            self._unit_of_segment = np.unique(np.array(documents), return_inverse=True)[1]
        # Seeded by the text too, so that the test sets of an average are drawn independently.
        checksum = 0
        for position, index in enumerate(indices):
            line = b"\n" * bool(position) + test.reference[index].strip().encode()
            checksum = zlib.crc32(line, checksum)
        self._seed = [settings.seed, checksum]

    @property
    def effective_unit_count(self) -> float:
        """Kish's effective sample size, which is smaller if documents differ in length."""
        sizes = np.bincount(self._unit_of_segment)
        return float(sizes.sum() ** 2 / (sizes**2).sum())

    def sum_samples(self, statistics: NDArray[Any]) -> NDArray[Any]:
        """Return the sums of the portion's rows, followed by the sums in each bootstrap sample."""
        return self.sum_batch_samples([statistics])[0]

    def sum_batch_samples(self, batch: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """Return `sum_samples` of each array in `batch`, drawing the samples only once."""
        count, indices = int(self._unit_of_segment.max()) + 1, np.array(self.indices)
        by_unit = [np.empty((count, statistics.shape[1])) for statistics in batch]
        for statistics, sums in zip(batch, by_unit, strict=True):
            for index, column in enumerate(statistics.T):
                sums[:, index] = np.bincount(self._unit_of_segment, column[indices])
        rng = np.random.default_rng(self._seed)
        draw_count = max(1, int(count / compute_expansion(self.effective_unit_count) ** 2))
        totals = [[sums.sum(axis=0, keepdims=True)] for sums in by_unit]
        step = max(1, _MAX_COUNTS_PER_BATCH // count)
        for start in range(0, self._samples, step):
            counts = _draw_counts(rng, min(step, self._samples - start), count, draw_count)
            for rows, sums in zip(totals, by_unit, strict=True):
                rows.append(counts @ sums * count / draw_count)
            del counts
        return [np.vstack(rows) for rows in totals]

    def estimate_mean(self, values: NDArray[Any]) -> Estimate:
        """`values` has a number for each segment of the test set."""
        totals = self.sum_samples(np.column_stack([values, np.ones(len(values))]))
        return Estimate.from_samples(totals[:, 0] / totals[:, 1])

    def estimate(self, metric: Metric, statistics: Statistics) -> Estimate:
        return Estimate.from_samples(metric.compute_scores(self.sum_samples(statistics)))


def make_iid_resampler(count: int, settings: Resampling) -> Resampler:
    """Return a resampler of `count` independent observations."""
    lines = [""] * count
    return Resampler(TestSet(lines, lines, None, None, None, None), list(range(count)), settings)


def make_resamplers(
    tests: Iterable[TestSet], portion: Portion, settings: Resampling
) -> list[Resampler]:
    """Return a resampler for each test set. Raise if one lacks `portion`."""
    resamplers = []
    for test in tests:
        if portion not in test.get_portions():
            raise BackforthError(
                f"This table needs {portion} segments, and the test set that begins "
                f"{test.source[0][:40]!r} has none. Give it `origin`, or leave it out of the table."
            )
        resamplers.append(Resampler(test, test.get_portions()[portion], settings))
    return resamplers


def sum_statistics(
    resamplers: Iterable[Resampler], statistics: Iterable[NDArray[Any]]
) -> NDArray[Any]:
    """Return the totals over several test sets, each of which is resampled independently."""
    totals = [
        resampler.sum_samples(rows) for resampler, rows in zip(resamplers, statistics, strict=True)
    ]
    return np.asarray(np.sum(totals, axis=0))


def estimate_ratio(totals: NDArray[Any], scale: float = 1) -> Estimate | None:
    """Return the first column divided by the second, or None if the observed second is 0."""
    defined = totals[totals[:, 1] > 0]
    return Estimate.from_samples(scale * defined[:, 0] / defined[:, 1]) if totals[0, 1] else None


def format_resampling_unit(resamplers: Iterable[Resampler]) -> str:
    return " and ".join(sorted({resampler.unit for resampler in resamplers}))
