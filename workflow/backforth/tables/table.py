"""Write and read a table: its grid as TSV and LaTeX, and a row of details for each cell."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

lazy import pandas as pd

from backforth.data.test_sets import MODEL_LABELLED_NOTE
from backforth.evaluation.bootstrap import Estimate
from backforth.evaluation.ranking import SIGNIFICANCE_LEVEL
from backforth.specs.data import LabelBitextSpec
from backforth.specs.tables import TableResult, TableSpec
from backforth.store.records import HISTORY
from backforth.tables.formats import LatexCell, format_latex, format_tsv
from backforth.utils.files import read_json, write_text

TABLE_FILE = "sheet.json"
DEV_MARK = " (dev)"
DEV_NOTE = "A column marked (dev) includes the dev set, on which training was stopped."
TRAINING_LABELS_NOTE = "Training pairs were selected or tagged by model-labelled origins."
PROSE_LENGTH = 30


@dataclass(frozen=True, kw_only=True)
class TableCell:
    """One line of NAME.cells.tsv."""

    row: str
    column: str
    value: float | int | str | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p: float | None = None
    segments: int | None = None
    published: str | None = None
    delta: float | None = None
    delta_low: float | None = None
    delta_high: float | None = None
    portion: str | None = None
    tests: str | None = None
    resampled: str | None = None
    signature: str | None = None
    seeds: int | None = None
    seed_sd: float | None = None
    overlap: int | None = None
    note: str = ""
    data: str = ""
    # Further columns, which differ between kinds of table.
    extra: dict[str, object] = field(default_factory=dict, metadata={"hidden": True})
    draws: list[float] = field(default_factory=list, metadata={"hidden": True})
    in_grid: bool = field(default=True, metadata={"hidden": True})
    format: str = field(default=".1f", metadata={"hidden": True})
    labels: tuple[str, ...] = field(default=(), metadata={"hidden": True})
    is_dev: bool = field(default=False, metadata={"hidden": True})
    is_quoted: bool = field(default=False, metadata={"hidden": True})
    # The metric's name, if the value is a system's score.
    metric: str = field(default="", metadata={"hidden": True})
    # 1 if a higher value is better, -1 if a lower one is, and 0 if neither is.
    direction: int = field(default=0, metadata={"hidden": True})

    @property
    def name(self) -> str:
        """The row without the heading of its group."""
        return self.row.removeprefix(f"{self.labels[0]}: ") if len(self.labels) > 1 else self.row

    @property
    def significance(self) -> int:
        """The sign of the tested difference if it is significant, or else 0."""
        if self.p is None or self.p >= SIGNIFICANCE_LEVEL:
            return 0
        return 1 if float((self.value if self.delta is None else self.delta) or 0) > 0 else -1

    @property
    def text(self) -> str:
        if self.is_quoted:
            return self.published or ""
        if isinstance(self.value, float):
            overlap = f" ({self.overlap} seen in training)" if self.overlap else ""
            spread = f" ± {self.seed_sd:{self.format}}" if self.seed_sd is not None else ""
            return format(self.value, f"z{self.format}") + spread + overlap
        return "" if self.value is None else str(self.value)


def get_interval_fields(estimate: Estimate, name: str | None = None) -> dict[str, Any]:
    """Return `estimate` as the fields of a cell's value, or as extra columns named `name`."""
    names = (name, f"{name}_low", f"{name}_high") if name else ("value", "ci_low", "ci_high")
    values = dict(zip(names, (estimate.value, *estimate.interval), strict=True))
    return values if name else values | {"draws": estimate.resampled.tolist()}


def get_delta_fields(difference: Estimate) -> dict[str, Any]:
    return get_interval_fields(difference, "delta") | {"p": difference.p}


def get_column_headings(cells: list[TableCell]) -> dict[str, str]:
    dev_columns = {cell.column for cell in cells if cell.is_dev}
    # A BLEU column is named as in the papers. Other metrics' columns have their names already.
    has_other_metric = any(cell.metric not in ("", "BLEU") for cell in cells)
    bleu_columns = {cell.column for cell in cells if cell.metric == "BLEU" and has_other_metric}
    return {
        column: column + " BLEU" * (column in bleu_columns) + DEV_MARK * (column in dev_columns)
        for column in (cell.column for cell in cells)
    }


def find_best_cells(cells: list[TableCell], header: Sequence[str]) -> set[tuple[str, str]]:
    """Return the row and column of each cell that is best as printed, unless all its rivals tie.

    Where rows are systems, a column's cells in a group of rows compete. Elsewhere a row's cells do.
    """
    groups: dict[object, dict[tuple[str, str], float]] = defaultdict(dict)
    for cell in cells:
        if cell.direction and cell.value is not None:
            group = (*cell.labels[:-1], cell.column) if header[-1] == "system" else cell.row
            printed = float(format(cell.value, cell.format))
            groups[group][cell.row, cell.column] = cell.direction * printed
    return {
        position
        for values in groups.values()
        for position, value in values.items()
        if value == max(values.values()) > min(values.values())
    }


def list_signatures(cells: list[TableCell]) -> list[str]:
    return list(
        dict.fromkeys(
            f"{cell.metric or 'BLEU'}|{cell.signature}" for cell in cells if cell.signature
        )
    )


def _add_paper_result(cell: TableCell, spec: TableSpec) -> TableCell:
    paper = spec.published.get(cell.row, {}).get(cell.column)
    notes = [cell.note, DEV_NOTE if cell.is_dev else "", paper.note if paper else ""]
    return replace(
        cell,
        published=paper.value if paper else None,
        note=" ".join(filter(None, notes)),
    )


def _build_cell_frame(cells: list[TableCell]) -> pd.DataFrame:
    """Return a row for each cell. The object dtype keeps integers and None as they are."""
    names = [column.name for column in fields(TableCell) if not column.metadata]
    names += dict.fromkeys(name for cell in cells for name in cell.extra)
    rows = [list(map((vars(cell) | cell.extra).get, names)) for cell in cells]
    return pd.DataFrame(rows, columns=names, dtype=object)


def _build_grid(cells: list[TableCell], header: tuple[str, ...]) -> pd.DataFrame:
    """Return the labels and formatted values, with rows and columns in order of appearance."""
    labels, headings = {cell.row: cell.labels for cell in cells}, get_column_headings(cells)
    texts = pd.DataFrame(
        [(cell.row, cell.column, cell.text) for cell in cells], columns=["row", "column", "text"]
    ).pivot_table("text", "row", "column", aggfunc="last")
    texts = texts.reindex(index=list(labels), columns=list(headings)).rename(columns=headings)
    stub = pd.DataFrame(list(labels.values()), index=list(labels), columns=list(header))
    return pd.concat([stub, texts.fillna("")], axis="columns")


def _list_rows(frame: pd.DataFrame) -> list[list[Any]]:
    return [list(frame.columns), *frame.to_numpy().tolist()]


def _format_grid_as_latex(
    spec: TableSpec, header: tuple[str, ...], cells: list[TableCell], caption: str
) -> str:
    labels, headings = {cell.row: cell.labels for cell in cells}, get_column_headings(cells)
    best = find_best_cells(cells, header)
    formatted = {
        (c.row, c.column): LatexCell(c.text or "–", (c.row, c.column) in best, c.significance)
        for c in cells
    }
    rows: list[list[str | LatexCell]] = [[*header, *headings.values()]]
    starts, previous = set(), None
    for row, (*group, name) in labels.items():
        if group != previous:
            starts.add(len(rows))
        stub = group if group != previous else [""] * len(group)
        rows.append([*stub, name, *(formatted.get((row, column), "") for column in headings)])
        previous = group
    prose = {c.column for c in cells if isinstance(c.value, str) and len(c.value) > PROSE_LENGTH}
    paragraph = rf"p{{{0.6 / max(len(prose), 1):.2f}\linewidth}}"
    return format_latex(
        rows,
        "l" * len(header) + "".join(paragraph if column in prose else "r" for column in headings),
        caption,
        starts,
        label=spec.label,
        comparison=spec.comparison,
        signatures=list_signatures(cells),
    )


def _depends_on_model_labelled_bitext(spec: TableSpec) -> bool:
    return any(
        record["stage"] == LabelBitextSpec.stage and record["result"]["is_model_labelled"]
        for directory in spec.dependencies
        for record in read_json(directory / HISTORY).values()
    )


def write_table(
    spec: TableSpec,
    header: tuple[str, ...],
    cells: list[TableCell],
    remarks: str = "",
    *,
    is_model_labelled: bool = False,
) -> TableResult:
    """`is_model_labelled` says that the cells depend on origins that a model has labelled."""
    notices = [
        spec.data,
        MODEL_LABELLED_NOTE * is_model_labelled,
        TRAINING_LABELS_NOTE * _depends_on_model_labelled_bitext(spec),
    ]
    notice = " ".join(filter(None, notices))
    cells = [replace(_add_paper_result(cell, spec), data=notice) for cell in cells]
    grid_cells = [cell for cell in cells if cell.in_grid]
    grid = _list_rows(_build_grid(grid_cells, header))
    dev_note = DEV_NOTE * any(cell.is_dev for cell in grid_cells)
    caption = " ".join(filter(None, [f"{spec.title.rstrip('.')}.", notice, remarks, dev_note]))
    stored = {"title": spec.title, "remarks": remarks, "header": header}
    files = {
        "table.tsv": format_tsv(grid),
        "table.cells.tsv": format_tsv(_list_rows(_build_cell_frame(cells))),
        "table.tex": _format_grid_as_latex(spec, header, grid_cells, caption),
        TABLE_FILE: json.dumps(stored | {"entries": list(map(vars, cells))}),
    }
    for name, text in files.items():
        write_text(spec.directory / name, text)
    return {"cells": len(grid_cells)}


@dataclass(frozen=True)
class Table:
    """A finished table, as the report and the claims read it."""

    title: str
    remarks: str
    header: list[str]
    cells: list[TableCell]

    @property
    def notice(self) -> str:
        """What qualifies the data: that it is generated, or that its origins are model-labelled."""
        return self.cells[0].data if self.cells else ""

    @property
    def is_model_labelled(self) -> bool:
        return MODEL_LABELLED_NOTE in self.notice

    def get_cell(self, row: str, column: str) -> TableCell:
        return next(cell for cell in self.cells if (cell.row, cell.column) == (row, column))


def read_table(directory: Path) -> Table:
    stored = read_json(directory / TABLE_FILE)
    cells = [TableCell(**values) for values in stored.pop("entries")]
    return Table(**stored, cells=cells)
