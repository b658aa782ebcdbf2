"""Tables that are figures: BLEU by a post-editor's training size, and gain by round."""

from collections.abc import Callable
from dataclasses import replace

from matplotlib.figure import Figure

from backforth.config.runtime import Context
from backforth.specs.data import MixResult
from backforth.specs.tables import MeasurementsSpec, RoundsSpec, SizeCurveSpec, TableResult
from backforth.store.records import read_result
from backforth.tables.figures import plot_rounds, plot_size_curve, write_pdf
from backforth.tables.measurements import compute_cell, uses_model_labels
from backforth.tables.table import TableCell, read_table, write_table


def _write_curve(
    spec: MeasurementsSpec,
    x_column: str,
    x_values: dict[str, int],
    plot: Callable[[list[TableCell]], Figure],
    remarks: str = "",
) -> TableResult:
    """`x_values` has the position of each row on the horizontal axis."""
    scores = [replace(compute_cell(cell, spec.resampling), direction=1) for cell in spec.cells]
    cells = [
        TableCell(row=row, labels=labels, column=x_column, value=x_values.get(row, 0))
        for row, labels in {cell.row: cell.labels for cell in scores}.items()
    ] + scores
    result = write_table(
        spec, spec.header, cells, remarks, is_model_labelled=uses_model_labels(spec)
    )
    write_pdf(plot(cells), spec.directory / "table.pdf", read_table(spec.directory).notice)
    return result


def build_size_curve(spec: SizeCurveSpec, context: Context) -> TableResult:
    pair_counts = {row: read_result(mix, MixResult)["lines"] for row, mix in spec.mixes.items()}
    return _write_curve(spec, "training pairs", pair_counts, plot_size_curve)


def build_rounds_curve(spec: RoundsSpec, context: Context) -> TableResult:
    rows = dict.fromkeys(cell.row for cell in spec.cells)
    remarks = f"BLEU gain over {spec.cells[0].labels[0]}, as a mean over the test sets."
    return _write_curve(spec, "round", {row: n for n, row in enumerate(rows)}, plot_rounds, remarks)
