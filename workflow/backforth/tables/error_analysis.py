"""The rate of each kind of error, with one example of it for all systems."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from backforth.config.runtime import Context
from backforth.evaluation.bootstrap import (
    estimate_ratio,
    format_resampling_unit,
    make_resamplers,
    sum_statistics,
)
from backforth.evaluation.heuristics import ENGLISH_ONLY, ERROR_DETECTORS
from backforth.evaluation.score import ScoredOutput, load_scored_output
from backforth.specs.tables import ErrorAnalysisSpec, TableResult
from backforth.tables.table import TableCell, get_delta_fields, get_interval_fields, write_table
from backforth.text.languages import Portion

HEURISTIC_NOTE = "The label is a heuristic: no person has checked it."
REMARK = (
    "The labels are heuristics: no person has checked them. Each example is the shortest segment "
    "on which the systems differ, or else on which any has the error."
)
EXAMPLE_COLUMNS = ("example has it", "output", "reference", "source")


def _compute_cells(
    spec: ErrorAnalysisSpec, error: str, portion: Portion, outputs: dict[str, list[ScoredOutput]]
) -> Iterator[TableCell]:
    tests = [output.test for output in next(iter(outputs.values()))]
    resamplers = make_resamplers(tests, portion, spec.resampling)
    flags = {
        system: [
            list(map(ERROR_DETECTORS[error], o.test.source, o.test.reference, o.texts, strict=True))
            for o in by_test
        ]
        for system, by_test in outputs.items()
    }
    candidates = (
        (all(by_system), len(tests[test_index].source[index]), test_index, index)
        for test_index, resampler in enumerate(resamplers)
        for index in resampler.indices
        if any(by_system := [by_test[test_index][index] for by_test in flags.values()])
    )
    example = min(candidates, default=None)
    first = None
    for system, by_test in flags.items():
        counts = (np.array([(flag, 1) for flag in test_flags]) for test_flags in by_test)
        rate = estimate_ratio(sum_statistics(resamplers, counts), 100)
        assert rate
        row: dict[str, Any] = {
            "row": f"{error}: {portion}: {system}",
            "labels": (f"{error} (heuristic)", portion, system),
            "note": HEURISTIC_NOTE,
        }
        yield TableCell(
            column="% of segments",
            format=".2f",
            direction=-1,
            portion=portion,
            segments=sum(len(resampler.indices) for resampler in resamplers),
            resampled=format_resampling_unit(resamplers),
            **row | get_interval_fields(rate) | (get_delta_fields(rate - first) if first else {}),
        )
        first = first or rate
        if example:
            *_, test_index, index = example
            texts = (
                "yes" if by_test[test_index][index] else "no",
                outputs[system][test_index].texts[index],
                tests[test_index].reference[index],
                tests[test_index].source[index],
            )
            for column, text in zip(EXAMPLE_COLUMNS, texts, strict=True):
                yield TableCell(column=column, value=text, tests=spec.tests[test_index], **row)


def build_error_table(spec: ErrorAnalysisSpec, context: Context) -> TableResult:
    outputs = {
        system: [load_scored_output(directory, test) for test in spec.tests]
        for system, directory in spec.systems.items()
    }
    tests = [output.test for output in next(iter(outputs.values()))]
    languages = tests[0].languages
    portions: tuple[Portion, ...] = ("original", "reverse")
    cells = [
        cell
        for error in ERROR_DETECTORS
        if error != ENGLISH_ONLY or (languages and languages[1] == "en")
        for portion in portions
        for cell in _compute_cells(spec, error, portion, outputs)
    ]
    is_model_labelled = any(test.is_model_labelled for test in tests)
    return write_table(
        spec, ("error", "portion", "system"), cells, REMARK, is_model_labelled=is_model_labelled
    )
