"""The tagger's accuracy at predicting the original language."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backforth.config.runtime import Context
from backforth.data.test_sets import TestSet, load_test_set
from backforth.evaluation.bootstrap import (
    Resampler,
    estimate_ratio,
    format_resampling_unit,
    make_iid_resampler,
    make_resamplers,
    sum_statistics,
)
from backforth.specs.tables import ProvenanceSpec, TableResult, TaggerOutputs
from backforth.tables.table import TableCell, get_interval_fields, write_table
from backforth.text.languages import Portion

ROWS: dict[str, Portion] = {"original": "original", "reverse": "reverse", "overall": "full"}
REMARK = "Accuracy in %. A document's verdict is the sum of its sentences' log odds."


def count_correct_predictions(
    test: TestSet, log_odds: NDArray[np.float64], *, by_document: bool
) -> NDArray[np.float64]:
    """Return an (n, 2) array of `(correct * weight, weight)`. Each prediction has weight 1."""
    is_original = np.isin(np.arange(len(log_odds)), test.get_portions().get("original", []))
    group = np.arange(len(log_odds))
    if by_document:
        keys = [f"{a} {b}" for a, b in zip(test.origins or [], test.documents or [], strict=True)]
        group = np.unique(keys, return_inverse=True)[1]
    is_correct = (np.bincount(group, log_odds)[group] > 0) == is_original
    weight = 1 / np.bincount(group)[group]
    return np.column_stack([is_correct * weight, weight])


def _compute_accuracy_cell(
    row: str, column: str, resamplers: list[Resampler], counts: list[NDArray[Any]]
) -> TableCell:
    totals = sum_statistics(resamplers, counts)
    accuracy = estimate_ratio(totals, scale=100)
    assert accuracy
    return TableCell(
        row=row,
        labels=(row,),
        column=column,
        segments=sum(len(resampler.indices) for resampler in resamplers),
        resampled=format_resampling_unit(resamplers),
        extra={"verdicts": round(totals[0, 1])},
        **get_interval_fields(accuracy),
    )


def _compute_cells(
    spec: ProvenanceSpec, suffix: str, outputs: TaggerOutputs, tests: list[TestSet]
) -> Iterator[TableCell]:
    is_correct = np.load(outputs.training)
    sample = [make_iid_resampler(len(is_correct), spec.resampling)]
    counts = np.column_stack([is_correct, np.ones(len(is_correct))])
    yield _compute_accuracy_cell("training sample", f"sentences{suffix}", sample, [counts])
    for unit in ["sentences", "documents"][: 1 + all(test.documents for test in tests)]:
        by_document = unit == "documents"
        # A document's prediction is one observation, however few documents there are.
        settings = spec.resampling.model_copy(update={"min_documents": 1} if by_document else {})
        for row, portion in ROWS.items():
            resamplers = make_resamplers(tests, portion, settings)
            predictions = [
                count_correct_predictions(test, np.load(file), by_document=by_document)
                for test, file in zip(tests, outputs.tests, strict=True)
            ]
            yield _compute_accuracy_cell(row, unit + suffix, resamplers, predictions)


def build_provenance_table(spec: ProvenanceSpec, context: Context) -> TableResult:
    tests = [load_test_set(directory) for directory in spec.tests.values()]
    cells = [
        cell
        for suffix, outputs in spec.taggers.items()
        for cell in _compute_cells(spec, suffix, outputs, tests)
    ]
    is_model_labelled = any(test.is_model_labelled for test in tests)
    return write_table(spec, ("text",), cells, REMARK, is_model_labelled=is_model_labelled)
