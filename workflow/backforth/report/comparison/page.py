"""A comparison as a self-contained HTML page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from backforth.data.test_sets import TestSet
from backforth.evaluation.comparison import Comparison, MetricResult
from backforth.evaluation.metrics import Metric
from backforth.evaluation.ranking import Pair
from backforth.report.comparison import findings, grids
from backforth.utils.templates import render_template

EXAMPLE_COUNT = 5
_BLOCK_SEGMENTS = 100_000


@dataclass(frozen=True)
class ChartColumn:
    portion: str
    # The systems' indices from top to bottom, and the rank of each system.
    order: list[int]
    ranks: list[int]
    # The first row and the row count of each cluster.
    clusters: list[tuple[int, int]]


@dataclass(frozen=True)
class Example:
    location: str
    source: str
    reference: str
    # Each system's index, chrF, and tokens with whether they differ from the other system's.
    outputs: list[tuple[int, float, list[tuple[str, bool]]]]


def _build_chart(comparison: Comparison, metric: MetricResult) -> Iterator[ChartColumn]:
    for portion in comparison.split.disjoint if metric.agreements else ():
        ranking = metric.rankings[portion]
        runs = groupby(enumerate(sorted(ranking.clusters)), key=lambda item: item[1])
        clusters = [(rows[0][0], len(rows)) for rows in (list(run) for _, run in runs)]
        yield ChartColumn(portion, ranking.order, ranking.ranks, clusters)


def _mark_differences(text: str, other: str) -> list[tuple[str, bool]]:
    tokens, others = (re.findall(r"\w+\s*|\W\s*", side) for side in (text, other))
    blocks = SequenceMatcher(None, tokens, others).get_opcodes()
    return [("".join(tokens[start:stop]), tag != "equal") for tag, start, stop, *_ in blocks]


def _select_pair(comparison: Comparison) -> tuple[MetricResult, Sequence[str], Sequence[int]]:
    """Return the metric with the strongest verdict, and the portions and systems behind that."""
    verdicts = get_args(findings.Verdict)
    metric = min(comparison.metrics, key=lambda m: verdicts.index(findings.get_verdict(m)))
    if not metric.agreements:
        portion = comparison.split.distinct[-1]
        return metric, [portion], metric.rankings[portion].order[:2]
    agreement = findings.select_agreement(metric)
    best_two = metric.rankings[agreement.portions[0]].order[:2]
    pairs = [*agreement.reversals, *agreement.interactions, *agreement.swaps]
    return metric, agreement.portions, pairs[0] if pairs else best_two


def _find_examples(
    comparison: Comparison, test: TestSet, outputs: Sequence[Sequence[str]]
) -> Iterator[tuple[str, Pair, list[Example]]]:
    """Yield, for each portion, the segments that most favour the better of two systems there."""
    metric, portions, pair = _select_pair(comparison)
    chrf = Metric("chrF", "none", test.references)
    scores = {i: _score_segments(chrf, outputs[i]) for i in pair}
    # Without this weight, the shortest segments would fill the list.
    lengths = np.fromiter(map(len, test.reference), np.int64)
    for portion in portions:
        better, worse = sorted(pair, key=metric.rankings[portion].order.index)
        indices = np.array(comparison.split.resamplers[portion].indices)
        advantages = ((scores[better] - scores[worse]) * lengths)[indices]
        top = np.argsort(-advantages, kind="stable")[:EXAMPLE_COUNT]
        examples = [
            Example(
                test.ids[n] if test.ids else f"line {n + 1}",
                test.source[n],
                test.reference[n],
                [
                    (a, scores[a][n], _mark_differences(outputs[a][n], outputs[b][n]))
                    for a, b in ((better, worse), (worse, better))
                ],
            )
            for n in indices[top[advantages[top] > 0]].tolist()
        ]
        yield portion, (better, worse), examples


def _score_segments(metric: Metric, output: Sequence[str]) -> NDArray[np.float64]:
    statistics = metric.compute_statistics(output)
    blocks = np.array_split(statistics, 1 + len(statistics) // _BLOCK_SEGMENTS)
    return np.concatenate(list(map(metric.compute_scores, blocks)))


def format_as_html(comparison: Comparison, test: TestSet, outputs: Sequence[Sequence[str]]) -> str:
    """`outputs` has the texts of each of the comparison's systems."""
    names = findings.shorten_names(comparison.systems)
    sections = [
        {
            "metric": metric,
            "conclusion": findings.format_conclusion(comparison, metric),
            "chart": list(_build_chart(comparison, metric)),
            "reversed": sorted({i for a in metric.agreements for p in a.reversals for i in p}),
            "taus": list(map(findings.format_tau, metric.agreements)),
            "reversals": [
                findings.format_pair(names, metric, agreement, pair)
                for agreement in metric.agreements
                for pair in agreement.reversals
            ],
            "grids": [
                build(comparison, metric)
                for build in (grids.build_score_grid, grids.build_gain_grid)
            ],
        }
        for metric in comparison.metrics
    ]
    return render_template(
        "score.html",
        comparison=comparison,
        names=names,
        sections=sections,
        caveats=findings.list_caveats(comparison),
        legend=grids.format_legend(comparison),
        examples=list(_find_examples(comparison, test, outputs)) if len(names) > 1 else [],
    )
