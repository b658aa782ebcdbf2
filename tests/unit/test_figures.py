from dataclasses import replace
from itertools import pairwise

import pytest

from backforth.engines.validation_log import Validation
from backforth.tables import figures
from backforth.tables.table import TableCell

NAMES = [f"${n} Microsoft-Marian.5691.en-de + RTT APE on the reverse portion" for n in range(3)]
SCORES = [
    TableCell(
        row=name,
        labels=(name,),
        column=f"newstest2018 {portion} {metric}",
        portion=portion,
        metric=metric,
        value=index / 1000,
        draws=[index / 1000, index / 900],
        **dict.fromkeys(("ci_low", "ci_high", "delta", "delta_low", "delta_high"), index / 1000),
    )
    for index, name in enumerate(NAMES)
    for portion in ("original", "reverse")
    for metric in ("BLEU", "COMET")
]
SIZES = [
    TableCell(row=name, labels=(name,), column="read", value=10**n) for n, name in enumerate(NAMES)
]
DROPPED = [replace(size, column=f"in the wrong language {n}") for size in SIZES for n in range(5)]
CURVES = {name: [Validation(n, 9 / n, None, None) for n in (1, 2)] for name in NAMES}


@pytest.mark.parametrize(
    ("plot", "data"),
    [
        (figures.plot_gains, SCORES),
        (figures.plot_contrasts, SCORES[::4]),
        (figures.plot_rounds, SIZES + SCORES),
        (figures.plot_size_curve, SIZES + SCORES),
        (figures.plot_dropped_lines, SIZES + DROPPED),
        (figures.plot_learning_curves, CURVES),
    ],
)
@pytest.mark.filterwarnings("error")
def test_long_labels_are_not_clipped(plot, data):
    figure = plot(data)
    figure.draw_without_rendering()
    box = figure.get_tightbbox()
    assert min(box.x0, box.y0, figure.get_figwidth() - box.x1, figure.get_figheight() - box.y1) >= 0
    labels = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert not any(first.overlaps(second) for first, second in pairwise(labels))
