"""A comparison as tables for people: in a terminal, or in LaTeX."""

from collections.abc import Iterator
from string import ascii_uppercase
from textwrap import fill

from backforth.evaluation.bootstrap import Estimate
from backforth.evaluation.comparison import INTERACTION, Comparison, MetricResult
from backforth.evaluation.ranking import MIN_SEGMENTS, SIGNIFICANCE_LEVEL
from backforth.report.comparison.findings import (
    format_conclusion,
    format_portions,
    format_score,
    format_tau,
    list_caveats,
    select_agreement,
    shorten_names,
)
from backforth.tables.formats import LatexCell, format_columns, format_latex

Grid = list[list[str]]
_LINE_WIDTH = 100
CLUSTER_NOTE = (
    "A letter is a cluster: each of its systems beats each of all later clusters, in a paired "
    f"bootstrap at p < {SIGNIFICANCE_LEVEL}."
)


def format_cluster(cluster: int) -> str:
    repeats, index = divmod(cluster - 1, len(ascii_uppercase))
    return ascii_uppercase[index] * (repeats + 1)


def _format_rank(metric: MetricResult, portion: str, index: int) -> str:
    ranking = metric.rankings[portion]
    return f"{ranking.ranks[index]} {format_cluster(ranking.clusters[index])}"


def _format_interval(metric: MetricResult, estimate: Estimate) -> str:
    return " to ".join(format_score(metric, bound, "+") for bound in estimate.interval)


def _get_order(metric: MetricResult) -> list[int]:
    """Rows are sorted by the first portion."""
    return next(iter(metric.rankings.values())).order


def _compute_gain(metric: MetricResult, portion: str, index: int) -> Estimate:
    return metric.scores[portion][index] - metric.scores[portion][0]


def _format_title(metric: MetricResult) -> str:
    return metric.name + " (lower is better)" * metric.lower_is_better


def build_score_grid(comparison: Comparison, metric: MetricResult) -> Grid:
    names, portions = shorten_names(comparison.systems), comparison.split.distinct
    grid = [[_format_title(metric), *(cell for p in portions for cell in (p, "rank"))]]
    for index in _get_order(metric):
        grid.append([names[index]])
        for portion in portions:
            score = metric.scores[portion][index]
            margin = (score.interval[1] - score.interval[0]) / 2
            grid[-1] += [
                f"{format_score(metric, score.value)} ± {format_score(metric, margin)}",
                _format_rank(metric, portion, index),
            ]
    return grid


def build_gain_grid(comparison: Comparison, metric: MetricResult) -> Grid:
    """Return each system's difference from the baseline, or no rows if there is only that."""
    names = shorten_names(comparison.systems)
    portions = comparison.split.distinct + [INTERACTION] * (INTERACTION in metric.scores)
    grid = [[f"minus {names[0]}", *(cell for portion in portions for cell in (portion, "p"))]]
    for index in filter(None, _get_order(metric)):
        grid.append([names[index]])
        for portion in portions:
            gain = _compute_gain(metric, portion, index)
            interval = f" ({_format_interval(metric, gain)})" * (portion == INTERACTION)
            grid[-1] += [format_score(metric, gain.value, "+") + interval, f"{gain.p:.3f}"]
    return grid * (len(names) > 1)


def _explain_interaction(comparison: Comparison) -> Iterator[str]:
    if len(comparison.systems) > 1 and (portions := comparison.split.interactions.get(INTERACTION)):
        yield (
            f"The interaction is the difference from {shorten_names(comparison.systems)[0]} on "
            f"{portions[1]}, minus that on {portions[0]}."
        )


def format_legend(comparison: Comparison) -> str:
    sentences = [format_portions(comparison), "Intervals are 95%.", CLUSTER_NOTE]
    return " ".join([*sentences, *_explain_interaction(comparison)])


def format_as_text(comparison: Comparison) -> str:
    def wrap_text(text: str) -> str:
        return fill(text, _LINE_WIDTH, break_on_hyphens=False, break_long_words=False)

    blocks = []
    for metric in comparison.metrics:
        grids = build_score_grid(comparison, metric), build_gain_grid(comparison, metric)
        blocks += [format_columns(grid, right=range(1, len(grid[0]))) for grid in grids if grid]
        blocks.append("\n".join(map(format_tau, metric.agreements)))
    signatures = [f"{metric.name}: {metric.signature}" for metric in comparison.metrics]
    notes = [format_legend(comparison), *list_caveats(comparison)]
    blocks.append("\n".join([*map(wrap_text, notes), *signatures]))
    conclusions = [
        f"{metric.name}: " * bool(metric.agreements) + format_conclusion(comparison, metric)
        for metric in comparison.metrics
    ]
    blocks.append("\n".join(map(wrap_text, dict.fromkeys(conclusions))))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _format_latex_table(comparison: Comparison, metric: MetricResult) -> str:
    def get_significance(portion: str, index: int) -> int:
        gain, resampler = _compute_gain(metric, portion, index), resamplers.get(portion)
        is_tested = resampler is None or len(resampler.indices) >= MIN_SEGMENTS
        return (1 if gain.value > 0 else -1) * (is_tested and gain.p < SIGNIFICANCE_LEVEL)

    names, resamplers = shorten_names(comparison.systems), comparison.split.resamplers
    portions, interaction_notes = comparison.split.distinct, list(_explain_interaction(comparison))
    rows: list[list[str | LatexCell]] = [
        [
            "System",
            *(cell for portion in portions for cell in (portion, "rank")),
            *[INTERACTION, "95% interval"] * len(interaction_notes),
        ]
    ]
    for index in _get_order(metric):
        rows.append([names[index]])
        for portion in portions:
            text = format_score(metric, metric.scores[portion][index].value)
            is_best = len(names) > 1 and metric.rankings[portion].ranks[index] == 1
            cell = LatexCell(text, is_best, get_significance(portion, index))
            rows[-1] += [cell, _format_rank(metric, portion, index)]
        if interaction_notes and index:
            gain = _compute_gain(metric, INTERACTION, index)
            text = format_score(metric, gain.value, "+")
            cell = LatexCell(text, significance=get_significance(INTERACTION, index))
            rows[-1] += [cell, _format_interval(metric, gain)]
        rows[-1] += [""] * (len(rows[0]) - len(rows[-1]))
    caption = [f"{_format_title(metric)}.", format_portions(comparison), CLUSTER_NOTE]
    caption += interaction_notes + list_caveats(comparison)
    if metric.agreements:
        caption += [format_tau(select_agreement(metric)), format_conclusion(comparison, metric)]
    return format_latex(
        rows,
        "l" + "r" * (len(rows[0]) - 1),
        " ".join(caption),
        label=f"score-{metric.name}",
        comparison=f"each system with {names[0]}",
        signatures=[metric.signature],
    )


def format_as_latex(comparison: Comparison) -> str:
    return "\n".join(_format_latex_table(comparison, metric) for metric in comparison.metrics)
