"""Plots of a finished table's cells, and of learning curves."""

from collections.abc import Iterable
from pathlib import Path
from textwrap import fill, wrap

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from backforth.engines.validation_log import Validation
from backforth.evaluation.bootstrap import Estimate, average_estimates
from backforth.specs.tables import COUNT_TOTALS
from backforth.tables.table import TableCell
from backforth.utils.files import write_atomically

STYLES = {"original": ("#0072b2", "o"), "reverse": ("#d55e00", "s")}
DEFAULT_STYLE = ("#555555", "D")


# At this width, 10 pt text is over 11 px in a column of 358 px.
WIDTH_INCHES = 4.3


def _escape_label(text: str) -> str:
    """Matplotlib parses $...$ as mathematics, and omits a label with a leading _."""
    return text.replace("$", r"\$").lstrip("_")


def write_pdf(figure: Figure, path: Path, notice: str) -> None:
    """`notice` qualifies the data. The title is left to the paper's caption."""
    if notice:
        title = _wrap_label(notice, 50)
        figure.set_figheight(figure.get_figheight() + 0.2 * len(title.splitlines()))
        figure.suptitle(title, fontsize=10)
    # Publishers reject the default, Type 3 fonts.
    with write_atomically(path) as temporary, rc_context({"pdf.fonttype": 42}):
        figure.savefig(temporary, metadata={"CreationDate": None})


def _add_panel(figure: Figure, count: int = 1, index: int = 0) -> Axes:
    axes = figure.add_subplot(count, 1, index + 1)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _create_figure(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    return figure, _add_panel(figure)


def _wrap_label(text: str, width: int = 20) -> str:
    return _escape_label(fill(text, width))


def _compute_rows_height(labels: list[str]) -> float:
    """Return the inches in which evenly spaced, wrapped `labels` do not overlap."""
    line_count = max([2, *(len(_wrap_label(label).splitlines()) for label in labels)])
    return len(labels) * (0.1 + 0.18 * line_count)


def _deduplicate(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))


def _add_legend(figure: Figure, columns: int = 2) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)


def _plot_intervals(
    axes: Axes, rows: list[str], points: dict[str, dict[str, tuple[float, float, float]]]
) -> None:
    """Plot a point and its interval for each row and portion."""
    for index, (portion, by_row) in enumerate(points.items()):
        colour, marker = STYLES.get(portion, DEFAULT_STYLE)
        y = [rows.index(row) + 0.25 * (index - (len(points) - 1) / 2) for row in by_row]
        value, low, high = zip(*by_row.values(), strict=True)
        axes.hlines(y, low, high, color=colour)
        axes.plot(value, y, marker, color=colour, label=portion)
    axes.axvline(0, color="grey", linewidth=1)
    axes.set_yticks(range(len(rows)), list(map(_wrap_label, rows)))
    axes.set_ylim(len(rows) - 0.5, -0.5)


def _compute_gains(scores: list[TableCell]) -> dict[str, tuple[float, float, float]]:
    """Return each row's gain over the first, with its interval, as a mean over the columns."""
    (_, first), *others = {
        row: average_estimates(
            [Estimate(float(c.value or 0), np.array(c.draws)) for c in scores if c.name == row]
        )
        for row in _deduplicate(cell.name for cell in scores)
    }.items()
    gains = {row: estimate - first for row, estimate in others}
    return {row: (gain.value, *gain.interval) for row, gain in gains.items()}


def plot_gains(cells: list[TableCell]) -> Figure | None:
    """Plot each system's gain over the first, with a panel for each metric."""
    scores = [cell for cell in cells if cell.draws and cell.metric and not cell.is_dev]
    present = {cell.portion for cell in scores}
    portions = [portion for portion in STYLES if portion in present] or sorted(map(str, present))
    rows = _deduplicate(cell.name for cell in scores)
    if len(rows) < 2:
        return None
    metrics = _deduplicate(cell.metric for cell in scores)
    height = 0.5 + len(metrics) * (1.1 + _compute_rows_height(rows[1:]))
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    for index, metric in enumerate(metrics):
        points = {
            portion: _compute_gains(
                [c for c in scores if (c.metric, c.portion) == (metric, portion)]
            )
            for portion in portions
        }
        axes = _add_panel(figure, len(metrics), index)
        _plot_intervals(axes, rows[1:], points)
        axes.set_xlabel(_wrap_label(f"{metric} minus {rows[0]}", 26) + "\n(mean, 95% interval)")
    _add_legend(figure)
    return figure


def plot_rounds(cells: list[TableCell]) -> Figure:
    rounds = {cell.row: cell.value for cell in cells if isinstance(cell.value, int)}
    gains = [cell for cell in cells if cell.draws]
    columns = _deduplicate(cell.column for cell in gains)
    figure, axes = _create_figure(3.2 + 0.2 * len(columns))
    for index, column in enumerate(columns):
        points = [cell for cell in gains if cell.column == column]
        # Offset, so that the portions' intervals do not cover each other.
        x = [rounds[cell.row] + 0.06 * (index - (len(columns) - 1) / 2) for cell in points]
        y, low, high = zip(*((c.value, c.ci_low, c.ci_high) for c in points), strict=True)
        colour, marker = STYLES.get(str(points[0].portion), DEFAULT_STYLE)
        axes.plot(x, y, marker=marker, color=colour, label=_wrap_label(column))
        axes.vlines(x, low, high, color=colour)
    axes.axhline(0, color="grey", linewidth=1)
    axes.set_xticks(list(rounds.values()))
    axes.set_xlabel("Round")
    axes.set_ylabel(_wrap_label(f"BLEU gain over {cells[0].labels[0]}", 28) + "\n(95% interval)")
    _add_legend(figure)
    return figure


def plot_contrasts(cells: list[TableCell]) -> Figure:
    cells = [cell for cell in cells if cell.delta is not None]
    points: dict[str, dict[str, tuple[float, float, float]]] = {}
    for cell in cells:
        points.setdefault(str(cell.portion), {})[cell.row] = (
            cell.delta or 0,
            cell.delta_low or 0,
            cell.delta_high or 0,
        )
    rows = [cell.row for cell in cells]
    figure, axes = _create_figure(1.4 + _compute_rows_height(rows))
    _plot_intervals(axes, rows, points)
    axes.set_xlabel("Nats a sentence\n← nearer to MT, to native →")
    _add_legend(figure)
    return figure


def plot_size_curve(cells: list[TableCell]) -> Figure:
    pair_counts = {cell.row: int(cell.value or 0) for cell in cells if isinstance(cell.value, int)}
    scores = [cell for cell in cells if cell.draws]
    figure, axes = _create_figure(3.8)
    for column in _deduplicate(cell.column for cell in scores):
        base, *points = (cell for cell in scores if cell.column == column)
        points.sort(key=lambda cell: pair_counts[cell.row])
        x, y, low, high = zip(
            *((pair_counts[p.row], p.value, p.ci_low, p.ci_high) for p in points), strict=True
        )
        colour, marker = STYLES.get(str(base.portion), DEFAULT_STYLE)
        axes.plot(x, y, marker=marker, color=colour, label=_wrap_label(column))
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.axhline(float(base.value or 0), color=colour, linestyle="--", linewidth=1)
    axes.plot([], [], color="grey", linestyle="--", linewidth=1, label="not post-edited")
    axes.set(xscale="log", xlabel="Post-editor's training pairs", ylabel="BLEU, with 95% interval")
    sizes = sorted(filter(None, pair_counts.values()))
    axes.set_xticks(sizes, [EngFormatter(sep="")(float(f"{size:.3g}")) for size in sizes])
    axes.minorticks_off()
    _add_legend(figure)
    return figure


def plot_dropped_lines(cells: list[TableCell]) -> Figure:
    counts = {(cell.row, cell.column): cell.value for cell in cells if isinstance(cell.value, int)}
    rows = _deduplicate(row for row, _ in counts)
    reasons = _deduplicate(column for _, column in counts if column not in COUNT_TOTALS)
    figure, axes = _create_figure(1 + _compute_rows_height(rows) + 0.2 * len(reasons))
    left = np.zeros(len(rows))
    for reason in reasons:
        shares = np.array([100 * counts[row, reason] / counts[row, "read"] for row in rows])
        axes.barh(
            list(map(_wrap_label, rows)), shares, left=left, label=_wrap_label(reason), height=0.6
        )
        left += shares
    axes.invert_yaxis()
    axes.set_xlabel("% of lines dropped")
    if reasons:
        _add_legend(figure)
    return figure


def plot_learning_curves(curves: dict[str, list[Validation]]) -> Figure:
    figure, axes = _create_figure(2.6 + 0.22 * sum(len(wrap(name, 38)) for name in curves))
    for index, (name, curve) in enumerate(curves.items()):
        x, y = zip(*((point.update, point.dev_loss) for point in curve), strict=True)
        style = ("-", "--", ":")[index // 10 % 3]
        axes.plot(
            x,
            y,
            style,
            marker=".",
            color=colormaps["tab10"](index % 10),
            label=_wrap_label(name, 38),
        )
    axes.set(xlabel="Updates", ylabel="Dev loss, nats a piece")
    # Over a narrower range, a logarithmic axis would have one tick label or none.
    if axes.dataLim.ymax > 5 * axes.dataLim.ymin:
        axes.set_yscale("log")
        for set_formatter in (axes.yaxis.set_major_formatter, axes.yaxis.set_minor_formatter):
            set_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "125" else "")
    _add_legend(figure, 1)
    return figure
