"""A comparison as TSV and JSON. docs/score.md describes each field."""

import json
from collections.abc import Iterator
from typing import Any

from backforth.evaluation.bootstrap import format_resampling_unit
from backforth.evaluation.comparison import Comparison, MetricResult
from backforth.evaluation.ranking import Agreement, Pair
from backforth.report.comparison.findings import format_conclusion, get_verdict, list_caveats
from backforth.tables.formats import format_tsv

Row = dict[str, Any]
COLUMNS = [
    *("system", "portion", "metric", "segments", "score", "ci_low", "ci_high", "delta", "p"),
    *("delta_low", "delta_high", "resampled", "signature", "rank", "cluster", "rank_low"),
    *("rank_high", "tau", "tau_low", "tau_high", "origin_labels"),
]


def _get_tau_fields(agreement: Agreement) -> Row:
    low, high = agreement.tau_interval or (None, None)
    return {"tau": agreement.tau, "tau_low": low, "tau_high": high}


def _build_row(comparison: Comparison, metric: MetricResult, portion: str, index: int) -> Row:
    split, score = comparison.split, metric.scores[portion][index]
    portions = split.interactions.get(portion, (portion,))
    resamplers = [split.resamplers[name] for name in portions]
    row: Row = dict.fromkeys(COLUMNS)
    row |= {"system": comparison.systems[index], "portion": portion, "metric": metric.name}
    row |= {"segments": sum(len(resampler.indices) for resampler in resamplers)}
    row |= {"resampled": format_resampling_unit(resamplers), "signature": metric.signature}
    row |= {"score": score.value, "origin_labels": split.origin_labels}
    row |= zip(("ci_low", "ci_high"), score.interval, strict=True)
    if index:
        gain = score - metric.scores[portion][0]
        row |= {"delta": gain.value, "p": gain.p}
        row |= zip(("delta_low", "delta_high"), gain.interval, strict=True)
    if ranking := metric.rankings.get(portion):
        row |= {"rank": ranking.ranks[index], "cluster": ranking.clusters[index]}
        row |= zip(("rank_low", "rank_high"), ranking.rank_ranges[index], strict=True)
    for agreement in metric.agreements:
        row |= _get_tau_fields(agreement) if agreement.portions == portions else {}
    return row


def _build_rows(comparison: Comparison) -> Iterator[Row]:
    for index in range(len(comparison.systems)):
        for portion in comparison.metrics[0].scores:
            for metric in comparison.metrics:
                yield _build_row(comparison, metric, portion, index)


def format_as_tsv(comparison: Comparison) -> str:
    return format_tsv([COLUMNS, *(row.values() for row in _build_rows(comparison))])


def _describe_metric(comparison: Comparison, metric: MetricResult) -> Row:
    def get_names(pair: Pair) -> list[str]:
        return [comparison.systems[index] for index in pair]

    return {
        "signature": metric.signature,
        "lower_is_better": metric.lower_is_better,
        "verdict": get_verdict(metric),
        "conclusion": format_conclusion(comparison, metric),
        "agreements": [
            {"portions": agreement.portions}
            | _get_tau_fields(agreement)
            | {
                name: list(map(get_names, getattr(agreement, name)))
                for name in ("swaps", "reversals", "interactions")
            }
            for agreement in metric.agreements
        ],
        "pairs": [
            {"portion": portion, "systems": get_names((a, b)), "p": p}
            | {"delta": metric.scores[portion][b].value - metric.scores[portion][a].value}
            for portion, ranking in metric.rankings.items()
            for (a, b), p in ranking.p_values.items()
        ],
    }


def format_as_json(comparison: Comparison) -> str:
    document = {
        "baseline": comparison.systems[0],
        "rejected": comparison.rejections,
        "origin_labels": comparison.split.origin_labels,
        "notes": list_caveats(comparison),
        "rows": list(_build_rows(comparison)),
        "metrics": {m.name: _describe_metric(comparison, m) for m in comparison.metrics},
    }
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"
