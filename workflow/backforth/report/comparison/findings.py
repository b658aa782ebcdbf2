"""What a comparison shows, in sentences."""

import re
from collections.abc import Iterator, Sized
from math import comb
from typing import Literal

from backforth.data.test_sets import MODEL_LABELLED_NOTE
from backforth.evaluation.comparison import Comparison, MetricResult
from backforth.evaluation.ranking import MIN_SEGMENTS, Agreement, Pair

Verdict = Literal["ranking changes", "differences change", "no significant change", "not tested"]
# Names up to this length are shown whole.
_MAX_NAME_LENGTH = 24


def shorten_names(names: list[str]) -> list[str]:
    """Drop what long names share, as `newstest2018.` and `.en-de`, if they stay distinct."""
    if max(map(len, names)) <= _MAX_NAME_LENGTH:
        return names
    parts = [re.split(r"([./])", name) for name in names]
    for shared in (slice(2), slice(-2, None)):
        while min(map(len, parts)) > 2 and len({tuple(each[shared]) for each in parts}) == 1:
            for each in parts:
                del each[shared]
    shortened = list(map("".join, parts))
    return shortened if all(shortened) and len(set(names)) > 1 else names


def format_score(metric: MetricResult, value: float, sign: str = "") -> str:
    """Use four decimals for a metric on COMET's scale. A `sign` of "+" shows a plus sign."""
    is_small = all(abs(score.value) < 2 for scores in metric.scores.values() for score in scores)
    return f"{value:{sign}z.{4 if is_small else 2}f}"


def format_tau(agreement: Agreement) -> str:
    prefix = f"Kendall's tau between {' and '.join(agreement.portions)}"
    if agreement.tau is None or agreement.tau_interval is None:
        return f"{prefix} is undefined, as all systems tie."
    low, high = agreement.tau_interval
    return f"{prefix} is {agreement.tau:z.2f} ({low:z.2f} to {high:z.2f})."


def get_verdict(metric: MetricResult) -> Verdict:
    if any(agreement.reversals for agreement in metric.agreements):
        return "ranking changes"
    if any(agreement.interactions for agreement in metric.agreements):
        return "differences change"
    return "no significant change" if metric.agreements else "not tested"


def select_agreement(metric: MetricResult) -> Agreement:
    """Return the two portions that disagree most."""
    return max(metric.agreements, key=lambda a: (len(a.reversals), len(a.interactions)))


def format_pair(names: list[str], metric: MetricResult, agreement: Agreement, pair: Pair) -> str:
    """Return a sentence with the difference of two systems on each of the two portions."""
    a, b = sorted(pair, key=metric.rankings[agreement.portions[0]].ranks.__getitem__)
    differences = (
        f"{format_score(metric, metric.scores[p][a].value - metric.scores[p][b].value, '+')} on {p}"
        for p in agreement.portions
    )
    return f"{names[a]} minus {names[b]} is {' and '.join(differences)}."


def _describe_changes(names: list[str], metric: MetricResult) -> Iterator[str]:
    def format_count(pairs: Sized) -> str:
        return f"{len(pairs)} of {comb(len(names), 2)} pairs" if len(names) > 2 else "the two"

    agreement, has_many = select_agreement(metric), len(metric.agreements) > 1
    between = f"between {' and '.join(agreement.portions)}"
    if agreement.reversals:
        yield (
            f"The ranking changes{', most' * has_many} {between}: the order of "
            f"{format_count(agreement.reversals)} reverses significantly."
        )
        yield format_pair(names, metric, agreement, agreement.reversals[0])
        return
    between = "between the portions" if has_many else between
    if swaps := {pair for each in metric.agreements for pair in each.swaps}:
        yield (
            f"No significant change in the ranking {between}: the order of {format_count(swaps)} "
            "swaps, but is within noise on at least one side."
        )
    else:
        yield f"No two systems swap their order {between}."
        if any(each.tau_interval and each.tau_interval[0] < 1 for each in metric.agreements):
            yield "Some of that order is within noise."
    if agreement.interactions:
        count = format_count(agreement.interactions)
        yield f"But the size of the difference changes significantly for {count}."
        yield format_pair(names, metric, agreement, agreement.interactions[0])


def format_conclusion(comparison: Comparison, metric: MetricResult) -> str:
    names = shorten_names(comparison.systems)
    if not metric.agreements:
        cause = "systems" if len(names) < 2 else f"portions of {MIN_SEGMENTS} segments or more"
        return f"Whether the ranking changes is not tested: that takes two {cause}."
    suffix = " The origins are model-labelled." * comparison.split.is_model_labelled
    return " ".join(_describe_changes(names, metric)) + suffix


def format_portions(comparison: Comparison) -> str:
    split = comparison.split
    sizes = (f"{name} {len(split.resamplers[name].indices):,}" for name in split.distinct)
    return f"Segments: {', '.join(sizes)}."


def list_caveats(comparison: Comparison) -> list[str]:
    """Return the sentences that must accompany the numbers."""
    split = comparison.split
    by_sentence = [name for name, each in split.resamplers.items() if each.unit == "sentences"]
    small = [name for name, each in split.resamplers.items() if len(each.indices) < MIN_SEGMENTS]
    caveats = [MODEL_LABELLED_NOTE] * split.is_model_labelled
    if by_sentence:
        caveats.append(
            f"Sentences, not documents, are resampled in {', '.join(by_sentence)}, as documents "
            "are few or unknown. That overstates significance if a document's sentences are alike."
        )
    if small:
        caveats.append(f"Too few segments for reliable intervals and tests: {', '.join(small)}.")
    return caveats
