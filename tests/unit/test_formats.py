import pytest

from backforth.config.tables import Resampling
from backforth.specs.tables import MeasurementsSpec
from backforth.tables.formats import LatexCell, format_latex, format_tsv
from backforth.tables.table import TableCell, find_best_cells, write_table
from support.latex import compile_latex


@pytest.mark.parametrize(
    "text", ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", "+ SUM(A1)", " =A1"]
)
def test_a_formula_stays_text(text):
    assert format_tsv([[text]]) == f"'{text}\n"


def test_the_papers_labels_and_numbers_are_left_alone():
    assert (
        format_tsv([["+ RTT APE de-orig only", "-0.4", -1.5, None]])
        == "+ RTT APE de-orig only\t-0.4\t-1.5\t\n"
    )
    assert format_tsv([["a\tb\nc"]]) == "a b c\n"


def test_latex_shows_text_as_typed():
    latex = format_latex([["BT_rnn & 5%"], [r"[x] \input{y}"]], "l", "#1", label="x")
    assert r"BT\_rnn \& 5\% \\" in latex
    assert r"{[}x] \textbackslash{}input\{y\} \\" in latex
    assert r"\caption{\#1}" in latex


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_any_text_compiles(tmp_path, packages):
    texts = [
        r"\end{tabular} & 5% #1 $x^{ ~ _ <|> \undefined",
        '[1cm] --- !` "quoted" ^^41\n\n\x00\x0c',
        "*Žluťoučký « e\u0301té\u202f» „Größe“ și țară ± 5 €",
        "Жук 系统 مرحبا 🙂 a\u200db",
        *("".join(map(chr, range(start, start + 32))) for start in range(0, 0x220, 32)),
        "".join(map(chr, range(0x2000, 0x2040))) + "ẞ™",
    ]
    tables = [
        format_latex(
            [[text, text], [text, LatexCell(text, is_bold=True, significance=1)]],
            "lp{5cm}",
            text,
            label=text,
            comparison=text,
            signatures=[text],
        )
        for text in texts
    ]
    assert "été » „Größe“ și țară" in tables[2]
    assert r"\unicodetext{Жук}{U+0416 U+0443 U+043A}" in tables[3]
    assert "Missing character" not in compile_latex(tables, tmp_path, packages)


def make_cell(portion, system, column, value, **fields):
    labels = (portion, system)
    return TableCell(row=" ".join(labels), labels=labels, column=column, value=value, **fields)


def test_the_best_of_each_portion_and_column_is_found_as_printed():
    values = {
        ("original", "higher", 1): (1.0, 2.04, 2.01),
        ("reverse", "higher", 1): (9.0, 8.0, None),
        ("original", "lower", -1): (1.0, 2.0, 3.0),
        ("reverse", "lower", -1): (5.0, 5.0, 5.01),
        ("original", "share", 0): (1.0, 2.0, 3.0),
    }
    cells = [
        make_cell(portion, system, column, value, direction=direction)
        for (portion, column, direction), by_system in values.items()
        for system, value in zip("abc", by_system, strict=True)
    ]
    assert find_best_cells(cells, ("portion", "system")) == {
        ("original b", "higher"),
        ("original c", "higher"),
        ("reverse a", "higher"),
        ("original a", "lower"),
    }


def test_models_in_columns_compete_within_a_row():
    values = {("a", "native"): 1.0, ("a", "MT"): 2.0, ("b", "native"): 9.0, ("b", "MT"): 8.0}
    cells = [TableCell(row=r, column=c, value=v, direction=-1) for (r, c), v in values.items()]
    assert find_best_cells(cells, ("test set",)) == {("a", "native"), ("b", "MT")}


def test_a_table_has_rules_marks_a_signature_and_a_label():
    header = ("portion", "system")
    names = {"title": "Scores", "label": "ape/table_2", "comparison": "each row with a"}
    spec = MeasurementsSpec(header=header, cells=(), resampling=Resampling(), **names)
    fields = {"direction": 1, "signature": "nrefs:1|tok:13a", "metric": "BLEU"}
    cells = [
        make_cell("original", "a", "news", 20.0, **fields),
        make_cell("original", "b", "news", 22.0, delta=2.0, p=0.01, **fields),
        make_cell("original", "c", "news", 19.0, delta=-1.0, p=0.049, **fields),
        make_cell("original", "d", "news", 21.0, delta=1.0, p=0.05, **fields),
    ]
    write_table(spec, header, cells)
    latex = (spec.directory / "table.tex").read_text()
    assert latex.partition("\\toprule\n")[2].partition("\\bottomrule")[0].splitlines() == [
        r"portion & system & news \\",
        r"\midrule",
        r"original & a & 20.0 \\",
        r" & b & \textbf{22.0}\rlap{$^{\uparrow}$} \\",
        r" & c & 19.0\rlap{$^{\downarrow}$} \\",
        r" & d & 21.0 \\",
    ]
    assert r"comparing each row with a. \texttt{BLEU|\allowbreak{}nrefs:1" in latex
    assert r"\label{tab:ape/table_2}" in latex
