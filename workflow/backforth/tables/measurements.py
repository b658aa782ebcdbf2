"""Tables whose cells measure systems' outputs on portions of test sets."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from backforth.config.runtime import Context
from backforth.config.tables import Resampling
from backforth.errors import BackforthError
from backforth.evaluation.bootstrap import (
    Estimate,
    Resampler,
    average_estimates,
    average_seeds,
    estimate_ratio,
    format_resampling_unit,
    sum_statistics,
)
from backforth.evaluation.external_metrics import (
    check_scores_are_current,
    read_score_history,
    read_segment_scores,
)
from backforth.evaluation.metrics import Metric, Statistics
from backforth.evaluation.score import ScoredOutput, load_scored_output
from backforth.evaluation.segment_metrics import parse_scores
from backforth.specs.data import OverlapResult
from backforth.specs.evaluation import MetricResult
from backforth.specs.tables import CellSpec, MeasurementsSpec, SystemScores, TableResult
from backforth.store.records import read_result
from backforth.tables.table import TableCell, get_delta_fields, get_interval_fields, write_table
from backforth.text.io import read_lines
from backforth.text.languages import Portion
from backforth.text.typography import normalize_typography, strip_punctuation

Fields = dict[str, Any]
NO_ORIGINS_NOTE = (
    "{} has no origins, so it is scored whole. To split it, give it "
    "`origin`: a file with each line's original language."
)

_load_output = cache(load_scored_output)


@dataclass(frozen=True)
class _Slice:
    """One seed's output on one portion of one test set."""

    directory: Path
    test: str
    portion: Portion
    resampling: Resampling

    @property
    def output(self) -> ScoredOutput:
        return _load_output(self.directory, self.test)

    @property
    def indices(self) -> list[int]:
        test = self.output.test
        is_unsplit = self.portion == "full" and test.origins is None
        return test.get_portions().get("all" if is_unsplit else self.portion, [])


Scorer = Callable[[_Slice], Estimate]


def _make_slices(cell: CellSpec, directory: Path, resampling: Resampling) -> list[_Slice]:
    return [_Slice(directory, test, cell.portion, resampling) for test in cell.tests]


@cache
def _get_resampler(part: _Slice) -> Resampler:
    return Resampler(part.output.test, part.indices, part.resampling)


@cache
def _estimate_metric(part: _Slice, metric: str = "BLEU") -> Estimate:
    output = part.output
    return _get_resampler(part).estimate(output.metrics[metric], output.statistics[metric])


@cache
def _compute_normalized_statistics(directory: Path, test: str) -> Statistics:
    output = _load_output(directory, test)
    references = [list(map(normalize_typography, lines)) for lines in output.test.references]
    metric = Metric("BLEU", output.tokenize, references)
    return metric.compute_statistics(list(map(normalize_typography, output.texts)))


def _estimate_normalized_bleu(part: _Slice) -> Estimate:
    statistics = _compute_normalized_statistics(part.directory, part.test)
    return _get_resampler(part).estimate(part.output.metrics["BLEU"], statistics)


def estimate_seed(
    cell: CellSpec, directory: Path, resampling: Resampling, scorer: Scorer = _estimate_metric
) -> Estimate:
    """Return the mean score over `cell.tests` of the outputs in `directory`."""
    return average_estimates(list(map(scorer, _make_slices(cell, directory, resampling))))


def compute_bleu(cell: CellSpec, directory: Path) -> float:
    """Return the value of `estimate_seed`, without resampling."""
    return fmean(
        part.output.metrics["BLEU"]
        .compute_details(part.output.statistics["BLEU"][part.indices].sum(axis=0))
        .score
        for part in _make_slices(cell, directory, Resampling())
    )


def _estimate_system(
    cell: CellSpec, system: SystemScores | None, resampling: Resampling, scorer: Scorer
) -> tuple[Estimate, Fields]:
    """Return the mean over the seeds and, if there are several, the fields of their spread."""
    assert system
    seeds = [estimate_seed(cell, directory, resampling, scorer) for directory in system.seeds]
    values = [seed.value for seed in seeds]
    spread = {"seeds": len(values), "seed_sd": stdev(values)} if len(values) > 1 else {}
    return average_seeds(seeds, system.seeds[0].name), spread


def _compare_systems(
    cell: CellSpec, resampling: Resampling, scorer: Scorer
) -> tuple[Estimate, Fields]:
    """Return the score of `cell.scores`, and the fields of its spread and its paired test."""
    score, fields = _estimate_system(cell, cell.scores, resampling, scorer)
    if cell.against:
        other, _ = _estimate_system(cell, cell.against, resampling, scorer)
        fields |= get_delta_fields(score - other)
    return score, fields


def _measure_bleu(cell: CellSpec, parts: list[_Slice]) -> Fields:
    resampling = parts[0].resampling
    bleu, fields = _compare_systems(cell, resampling, _estimate_metric)
    chrf, chrf_fields = _compare_systems(cell, resampling, partial(_estimate_metric, metric="chrF"))
    extra = get_interval_fields(chrf, "chrf")
    extra["chrf_signature"] = parts[0].output.signatures["chrF"]
    if cell.against:
        extra["chrf_p"] = chrf_fields["p"]
    return get_interval_fields(bleu) | fields | {"extra": extra, "metric": "BLEU", "direction": 1}


def _measure_chrf(cell: CellSpec, parts: list[_Slice]) -> Fields:
    scorer = partial(_estimate_metric, metric="chrF")
    chrf, fields = _compare_systems(cell, parts[0].resampling, scorer)
    fields |= {"signature": parts[0].output.signatures["chrF"], "metric": "chrF", "direction": 1}
    return get_interval_fields(chrf) | fields


def _measure_segment_scores(cell: CellSpec, parts: list[_Slice]) -> Fields:
    jobs = {
        directory: job
        for system in filter(None, (cell.against, cell.scores))
        for directory, job in zip(system.seeds, system.segment_scores, strict=True)
    }
    signatures = sorted({read_result(job, MetricResult)["signature"] for job in jobs.values()})
    if len(signatures) > 1:
        raise BackforthError(
            f"The {cell.metric} scores of {cell.row}, and of what it is compared with, are from "
            f"different checkpoints: {' and '.join(signatures)}. Give `checkpoint` a @REVISION."
        )

    def estimate_mean(part: _Slice) -> Estimate:
        file = jobs[part.directory] / f"{part.test}.scores"
        return _get_resampler(part).estimate_mean(parse_scores(read_lines(file), str(file)))

    score, fields = _compare_systems(cell, parts[0].resampling, estimate_mean)
    fields |= {"signature": signatures[0], "format": "#.4g", "metric": cell.metric}
    return get_interval_fields(score) | fields | {"direction": -1 if cell.lower_is_better else 1}


def _measure_external(cell: CellSpec, parts: list[_Slice]) -> Fields:
    files = {
        (directory, test): seed_files
        for system in filter(None, (cell.against, cell.scores))
        for test, by_seed in system.outside.items()
        for directory, seed_files in zip(system.seeds, by_seed, strict=True)
    }

    def estimate_mean(part: _Slice) -> Estimate:
        scores = read_segment_scores(files[part.directory, part.test], part.output.texts)
        return _get_resampler(part).estimate_mean(scores)

    score, fields = _compare_systems(cell, parts[0].resampling, estimate_mean)
    fields |= {"signature": None, "format": ".4g", "metric": "score"}
    return get_interval_fields(score) | fields


def _measure_gain(cell: CellSpec, parts: list[_Slice]) -> Fields:
    scorer = _estimate_metric if cell.measure == "gain" else _estimate_normalized_bleu
    after, before = (
        _estimate_system(cell, system, parts[0].resampling, scorer)[0]
        for system in (cell.scores, cell.against)
    )
    return get_interval_fields(after - before) | {"p": (after - before).p}


def _measure_share(cell: CellSpec, parts: list[_Slice]) -> Fields:
    """Return a percentage of the segments of all the test sets together."""

    def count_segment(after: str, before: str) -> tuple[bool, bool]:
        """Return the segment's contribution to the numerator and to the denominator."""
        is_changed = after.strip() != before.strip()
        if cell.measure == "punctuation only":
            return is_changed and strip_punctuation(after) == strip_punctuation(before), is_changed
        return is_changed == (cell.measure == "changed"), True

    assert cell.against
    others = _make_slices(cell, cell.against.seeds[0], parts[0].resampling)
    counts = (
        np.array(list(map(count_segment, part.output.texts, other.output.texts, strict=True)))
        for part, other in zip(parts, others, strict=True)
    )
    share = estimate_ratio(sum_statistics(map(_get_resampler, parts), counts), scale=100)
    return get_interval_fields(share) if share else {"note": "No segment was changed."}


def _measure_pooled_bleu(cell: CellSpec, parts: list[_Slice]) -> Fields:
    """Return BLEU, or its precision of `cell.order`, of the concatenated test sets."""
    statistics = (part.output.statistics["BLEU"] for part in parts)
    totals = sum_statistics(map(_get_resampler, parts), statistics)
    scores = map(parts[0].output.metrics["BLEU"].compute_details, totals)
    values = [bleu.precisions[cell.order - 1] if cell.order else bleu.score for bleu in scores]
    return get_interval_fields(Estimate.from_samples(np.array(values)))


def _measure_vocabulary(cell: CellSpec, parts: list[_Slice]) -> Fields:
    """Count distinct cased 13a tokens, which come nearest to the paper's count."""
    tokenize = Tokenizer13a()  # type: ignore[no-untyped-call]
    texts = (part.output.texts[index] for part in parts for index in part.indices)
    tokens = {token for text in texts for token in tokenize(text).split()}
    return {"value": len(tokens), "resampled": None, "signature": None}


_MEASURES: dict[str, Callable[[CellSpec, list[_Slice]], Fields]] = {
    "bleu": _measure_bleu,
    "chrf": _measure_chrf,
    "segment scores": _measure_segment_scores,
    "outside": _measure_external,
    "gain": _measure_gain,
    "plain typography gain": _measure_gain,
    "unchanged": _measure_share,
    "changed": _measure_share,
    "punctuation only": _measure_share,
    "pooled bleu": _measure_pooled_bleu,
    "precision": _measure_pooled_bleu,
    "vocabulary": _measure_vocabulary,
}


def _find_unsplit_tests(cell: CellSpec) -> list[str]:
    """Return the test sets of `cell` that have no origins. A dev set needs none."""
    if not cell.scores or (cell.is_dev and cell.portion == "all"):
        return []
    directory = cell.scores.seeds[0]
    return [test for test in cell.tests if _load_output(directory, test).test.origins is None]


def compute_cell(cell: CellSpec, resampling: Resampling) -> TableCell:
    fields: Fields = {"row": cell.row, "column": cell.column, "labels": cell.labels}
    if cell.scores is None:
        note = "Quoted, as the paper quotes it; not measured."
        return TableCell(**fields, is_quoted=True, note=note)
    parts, notes = _make_slices(cell, cell.scores.seeds[0], resampling), []
    fields |= {"portion": cell.portion, "tests": " ".join(cell.tests), "is_dev": cell.is_dev}
    for part in parts:
        if part.test in cell.overlaps:
            overlap = len(
                set(read_result(cell.overlaps[part.test], OverlapResult)["segments"])
                & set(part.indices)
            )
            fields["overlap"] = fields.get("overlap", 0) + overlap
            notes.append(
                f"{part.test} is not held out: "
                f"{overlap:,} of these segments are in the training text."
            )
        if part.test in _find_unsplit_tests(cell):
            notes.append(NO_ORIGINS_NOTE.format(part.test))
        elif not part.indices:
            notes.append(f"{part.test} has no {cell.portion} segments.")
    if all(part.indices for part in parts):
        fields["segments"] = sum(len(part.indices) for part in parts)
        fields["resampled"] = format_resampling_unit(map(_get_resampler, parts))
        fields["signature"] = parts[0].output.signatures["BLEU"]
        fields |= _MEASURES[cell.measure](cell, parts)
    if cell.has_seen_reference:
        fields["direction"] = 0
    fields["note"] = " ".join([*notes, fields.get("note", "")]).strip()
    return TableCell(**fields)


def uses_model_labels(spec: MeasurementsSpec) -> bool:
    """Return whether model-labelled origins select a cell's segments, or the edited ones."""
    for cell in spec.cells:
        for system, test in product(filter(None, (cell.scores, cell.against)), cell.tests):
            output = _load_output(system.seeds[0], test)
            if output.test.is_model_labelled and (cell.portion != "all" or output.only):
                return True
    return False


def _check_external_scores(spec: MeasurementsSpec) -> None:
    directories = {
        files: directory
        for cell in spec.cells
        for system in filter(None, (cell.scores, cell.against))
        for by_seed in system.outside.values()
        for directory, files in zip(system.seeds, by_seed, strict=True)
    }
    history = list(read_score_history()) if directories else []
    for files, directory in directories.items():
        check_scores_are_current(files, directory, history)


def build_measurements_table(spec: MeasurementsSpec, context: Context) -> TableResult:
    cells = [compute_cell(cell, spec.resampling) for cell in spec.cells]
    _check_external_scores(spec)
    for test in {test for cell in spec.cells for test in _find_unsplit_tests(cell)}:
        print(f"{spec.title}: {NO_ORIGINS_NOTE.format(test)}", file=sys.stderr)
    seed_count = max((cell.seeds or 0 for cell in cells), default=0)
    remarks = f"Mean and standard deviation over {seed_count} training seeds." if seed_count else ""
    return write_table(spec, spec.header, cells, remarks, is_model_labelled=uses_model_labels(spec))
