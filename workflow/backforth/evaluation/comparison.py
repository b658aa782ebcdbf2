"""Score several outputs on the portions of one test set, rank them, and compare the rankings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched

from backforth.config.tables import Resampling
from backforth.data.segments import MAX_SEGMENTS
from backforth.data.test_sets import TestSet
from backforth.errors import BackforthError
from backforth.evaluation.bootstrap import Estimate, Resampler
from backforth.evaluation.ranking import (
    MIN_SEGMENTS,
    Agreement,
    Ranking,
    compare_rankings,
    rank_systems,
    subtract_portions,
)
from backforth.evaluation.scorers import Output, Scorer

MAX_LABELS = 20
INTERACTION = "interaction"


@dataclass(frozen=True)
class Split:
    resamplers: dict[str, Resampler]
    # The disjoint portions, whose rankings are compared.
    disjoint: list[str]
    # "given" or "model-labelled", if the split is by original language.
    origin_labels: str | None = None

    @property
    def is_model_labelled(self) -> bool:
        return self.origin_labels == "model-labelled"

    @property
    def distinct(self) -> list[str]:
        """The portions, without a union that equals the only one of `disjoint`."""
        sizes = [len(self.resamplers[portion].indices) for portion in self.disjoint]
        return [
            portion
            for portion, resampler in self.resamplers.items()
            if portion in self.disjoint or [len(resampler.indices)] != sizes
        ]

    @property
    def testable(self) -> list[str]:
        """The disjoint portions that are large enough for a test."""
        return [p for p in self.disjoint if len(self.resamplers[p].indices) >= MIN_SEGMENTS]

    @property
    def interactions(self) -> dict[str, tuple[str, str]]:
        """The name and the two portions of each interaction."""
        first, *others = self.testable or [""]
        has_many = len(self.disjoint) > 2
        return {INTERACTION + f":{other}" * has_many: (first, other) for other in others}


def split_by_origin(test: TestSet, settings: Resampling) -> Split:
    portions = test.get_portions()
    if portions.get("full") == portions["all"]:
        del portions["all"]
    return Split(
        {name: Resampler(test, indices, settings) for name, indices in portions.items()},
        [name for name in ("original", "reverse") if name in portions],
        ("model-labelled" if test.is_model_labelled else "given") if test.origins else None,
    )


def split_by_label(test: TestSet, labels: list[str], name: str, settings: Resampling) -> Split:
    """Return a portion for each label, and `all`. `name` is the file that `labels` are from."""
    portions: dict[str, list[int]] = defaultdict(list)
    indices = list(range(len(labels)))
    for index, label in zip(indices, labels, strict=True):
        portions[label or "unlabelled"].append(index)
        if len(portions) > MAX_LABELS or label == "all" or label.partition(":")[0] == INTERACTION:
            raise BackforthError(
                f"{name}, line {index + 1}: cannot split by {label!r}. There may be at most "
                f"{MAX_LABELS} different labels, and 'all' and '{INTERACTION}' are reserved."
            )
    selected = dict(sorted(portions.items())) | {"all": indices}
    return Split({p: Resampler(test, selected[p], settings) for p in selected}, sorted(portions))


@dataclass(frozen=True)
class MetricResult:
    name: str
    signature: str
    lower_is_better: bool
    # For each portion, each system's score. For an interaction, its second portion less its first.
    scores: dict[str, list[Estimate]]
    rankings: dict[str, Ranking]
    agreements: list[Agreement]


@dataclass(frozen=True)
class Comparison:
    # The first is the baseline.
    systems: list[str]
    split: Split
    metrics: list[MetricResult]
    # Why each output that is not among `systems` was rejected.
    rejections: list[str]


def _rank_portions(scorer: Scorer, scores: dict[str, list[Estimate]], split: Split) -> MetricResult:
    rankings = {
        portion: rank_systems(
            scores[portion], len(resampler.indices), lower_is_better=scorer.lower_is_better
        )
        for portion, resampler in split.resamplers.items()
    }
    testable = {portion: scores[portion] for portion in split.testable}
    unit_counts = {portion: split.resamplers[portion].effective_unit_count for portion in testable}
    interactions = {
        name: subtract_portions(scores[a], scores[b]) for name, (a, b) in split.interactions.items()
    }
    is_comparable = len(testable) > 1 and len(testable[split.testable[0]]) > 1
    return MetricResult(
        scorer.name,
        scorer.signature,
        scorer.lower_is_better,
        scores | interactions,
        rankings,
        list(compare_rankings(testable, unit_counts)) if is_comparable else [],
    )


def compare_outputs(
    outputs: Iterable[Output | BackforthError], scorers: Sequence[Scorer], split: Split
) -> Comparison:
    """An error among `outputs` is a rejected one. Raise if all are."""
    systems, rejections = [], []
    scores: dict[str, dict[str, list[Estimate]]] = {s.name: defaultdict(list) for s in scorers}
    segment_count = max(len(resampler.indices) for resampler in split.resamplers.values())
    # A batch shares the references' n-gram counts and the samples. Its size bounds memory.
    for items in batched(outputs, max(MAX_SEGMENTS // segment_count, 1), strict=False):
        batch = [item for item in items if isinstance(item, Output)]
        systems += [output.system for output in batch]
        rejections += [str(item) for item in items if isinstance(item, BackforthError)]
        # The user's metrics come last in `scorers`, and a mistake in one should show at once.
        for scorer in reversed(scorers) if batch else ():
            statistics = scorer.compute_statistics(batch)
            for portion, resampler in split.resamplers.items():
                scores[scorer.name][portion] += (
                    Estimate.from_samples(scorer.compute_scores(totals))
                    for totals in resampler.sum_batch_samples(statistics)
                )
            del statistics
    if not systems:
        raise BackforthError("\n".join(rejections))
    results = [_rank_portions(scorer, scores[scorer.name], split) for scorer in scorers]
    return Comparison(systems, split, results, rejections)
