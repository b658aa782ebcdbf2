"""Write report.html and claims.tsv from the tables that have finished."""

import base64
import io
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import batched
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from backforth.data.test_sets import MODEL_LABELLED_NOTE
from backforth.engines.validation_log import Validation, read_curve
from backforth.engines.versions import get_tool_versions
from backforth.report.claims import Finding, evaluate_claims
from backforth.report.evidence import read_evidence
from backforth.report.state import compute_report_state
from backforth.specs.data import TextResult
from backforth.specs.models import TrainResult
from backforth.specs.report import ExperimentSummary, ReportSpec, ReportTable, TrainingSummary
from backforth.store.records import is_finished, read_record, read_result
from backforth.tables import figures
from backforth.tables.error_analysis import EXAMPLE_COLUMNS
from backforth.tables.formats import format_tsv
from backforth.tables.table import (
    Table,
    TableCell,
    find_best_cells,
    get_column_headings,
    list_signatures,
)
from backforth.utils.files import write_text
from backforth.utils.templates import render_template

_PLOTTERS: dict[str, Callable[[list[TableCell]], Figure | None]] = {
    "bleu": figures.plot_gains,
    "language-models": figures.plot_contrasts,
    "size-curve": figures.plot_size_curve,
    "rounds": figures.plot_rounds,
    "cleaning": figures.plot_dropped_lines,
}

MarkedWords = list[tuple[str, bool]]
# Each example's heading, and the label and words of each of its lines.
Examples = list[tuple[str, list[tuple[str, MarkedWords]]]]


def _render_figure(figure: Figure | None, pdf: Path | None, notice: str) -> str | None:
    """Write `figure` to `pdf`, and return it as the address of an image."""
    if figure is None:
        if pdf:
            pdf.unlink(missing_ok=True)
        return None
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    if pdf:
        figures.write_pdf(figure, pdf, notice)
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def mark_differences(text: str, other: str) -> MarkedWords:
    """Return each word of `text`, and whether `other` lacks it at that position."""
    words = text.split()
    blocks = SequenceMatcher(None, words, other.split(), autojunk=False).get_matching_blocks()
    matched = {block.a + offset for block in blocks for offset in range(block.size)}
    return [(word, index not in matched) for index, word in enumerate(words)]


def _list_edit_examples(table: Table) -> Examples:
    examples = []
    for group in batched(table.cells, 4, strict=True):
        source, before, after, reference = (str(cell.value) for cell in group)
        words = map(
            mark_differences,
            (source, before, after, reference),
            (source, after, before, reference),
            strict=True,
        )
        examples.append(
            (group[0].note, [(c.labels[-1], w) for c, w in zip(group, words, strict=True)])
        )
    return examples


def _list_error_examples(table: Table) -> Examples:
    """Mark where each output differs from the reference."""
    groups: dict[str, list[tuple[str, MarkedWords]]] = {}
    text_cells = (cell for cell in table.cells if isinstance(cell.value, str))
    for group in batched(text_cells, len(EXAMPLE_COLUMNS), strict=True):
        has_error, output, reference, source = (str(cell.value) for cell in group)
        error, portion, system = group[0].labels
        inputs = {"source": source, "reference": reference}
        first_lines = [(label, mark_differences(text, text)) for label, text in inputs.items()]
        groups.setdefault(f"{error}, {portion}", first_lines).append(
            (system + " ⚑" * (has_error == "yes"), mark_differences(output, reference))
        )
    return list(groups.items())


def _pivot_error_rates(table: Table) -> Table:
    """Return the rates alone, with a column for each system."""
    rates = [
        replace(cell, row=str(cell.labels[:2]), labels=cell.labels[:2], column=cell.labels[2])
        for cell in table.cells
        if cell.draws
    ]
    return Table(f"{table.title}, in % of segments", table.remarks, table.header[:2], rates)


def _describe_table(name: str, source: ReportTable, table: Table, results: Path) -> dict[str, Any]:
    examples: Examples = []
    if source.kind == "examples":
        examples, table = _list_edit_examples(table), replace(table, cells=[])
    elif source.kind == "errors":
        examples, table = _list_error_examples(table), _pivot_error_rates(table)
    cells = [cell for cell in table.cells if cell.in_grid]
    plot = _PLOTTERS.get(source.kind)
    # A table that is a figure publishes its own PDF.
    pdf = None if source.is_figure else results / f"{name}.pdf"
    published = read_record(source.directory)["job"].get("published", {})
    return {
        "name": name,
        "source": source,
        "table": table,
        "columns": get_column_headings(cells),
        "rows": {cell.row: cell.labels for cell in cells},
        "cells": {(cell.row, cell.column): cell for cell in cells},
        "notes": list(dict.fromkeys(cell.note for cell in cells if cell.note not in table.remarks)),
        "has_tests": any(cell.p is not None for cell in cells),
        "best": find_best_cells(cells, table.header),
        "published": published,
        "signatures": list_signatures(cells),
        "model_labelled_note": MODEL_LABELLED_NOTE * table.is_model_labelled,
        "image": _render_figure(plot(table.cells), pdf, table.notice) if plot else None,
        "examples": examples,
    }


def _read_learning_curve(training: TrainingSummary) -> list[Validation]:
    if is_finished(training.directory):
        validations = read_result(training.directory, TrainResult)["validations"]
        return [Validation(**fields) for fields in validations]
    return read_curve(training.checkpoints)


def _describe_experiment(name: str, summary: ExperimentSummary, results: Path) -> dict[str, Any]:
    line_counts = {
        kind: read_result(directory, TextResult)["lines"] if is_finished(directory) else None
        for kind, (_, directory) in summary.texts.items()
    }
    if summary.bitext_lines:
        line_counts["bitext"] = summary.bitext_lines
    trainings = summary.trainings
    curves = {t.name: curve for t in trainings if (curve := _read_learning_curve(t))}
    figure = figures.plot_learning_curves(curves) if curves else None
    return {
        "name": name,
        "summary": summary,
        "line_counts": line_counts,
        "trained_count": sum(is_finished(training.directory) for training in trainings),
        "max_parameters": max((training.parameters for training in trainings), default=0),
        "image": _render_figure(figure, results / name / "learning-curves.pdf", ""),
    }


def _get_claim_fields(finding: Finding, scale: str) -> dict[str, object]:
    """Return one row of claims.tsv."""
    rule, noise, (low, high) = finding.rule, finding.noise, finding.interval or (None, None)
    return {
        "claim": rule.claim,
        "effect": finding.effect and finding.effect.value,
        "ci_low": low,
        "ci_high": high,
        "published": finding.published,
        "verdict": finding.verdict,
        "holds_if": rule.format_condition(),
        "unit": rule.unit,
        "table": finding.table,
        "seeds": finding.seeds,
        "paper": finding.paper,
        "scale": scale + ", on model-labelled origins" * finding.is_model_labelled,
        "reason": finding.reason,
        "formula": finding.formula,
        "noise_seeds_used": noise and noise.seed_count,
        "measured_noise": noise and noise.measured,
        "assumed_noise": noise and noise.assumed,
    }


def write_report(spec: ReportSpec) -> None:
    state, results = compute_report_state(spec), Path(spec.results)
    finished = {
        name: read_evidence(source)
        for name, source in spec.tables.items()
        if is_finished(source.directory)
    }
    findings = evaluate_claims(finished, spec.tables)
    page = render_template(
        "report.html",
        spec=spec,
        state=state,
        findings=findings,
        verdict_counts=Counter(finding.verdict for finding in findings),
        experiments=[_describe_experiment(*item, results) for item in spec.experiments.items()],
        sections=[
            _describe_table(name, e.source, e.table, results) for name, e in finished.items()
        ],
        unfinished={name: table for name, table in spec.tables.items() if name not in finished},
        versions=get_tool_versions(),
    )
    rows = [_get_claim_fields(finding, spec.scale) for finding in findings]
    write_text(Path(spec.files[1]), format_tsv([rows[0], *(row.values() for row in rows)]))
    write_text(Path(spec.files[0]), page)
