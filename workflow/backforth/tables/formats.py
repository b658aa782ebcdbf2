"""TSV, terminal columns and LaTeX, in which users' text stays text. None of it needs pandas."""

import csv
import io
import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from textwrap import wrap

lazy from tabulate import tabulate

lazy from backforth.evaluation.ranking import SIGNIFICANCE_LEVEL

# A spreadsheet would evaluate these as formulas. The papers' "+ RTT APE" rows are plain words.
_FORMULA = re.compile(r"\s*(?:[=@]|[+-](?! [\w ,.-]*$|[\d.]+$|$))")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$"}
    # At the start of a row these would be read as arguments of the preceding \\.
    | {"[": "{[}", "*": "{*}"}
)
# A run of the characters that pdflatex cannot typeset in the encodings T1 and TS1.
_NON_LATIN = re.compile(r"([^ -~\xa1-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-žȘ-țẞ–—‘’‚“”„†‡•…‰‹›€™]+)")
_UNICODE_SETUP = [
    r"% pdflatex prints code points for non-Latin text, unless the preamble defines \unicodetext.",
    r"\providecommand{\unicodetext}[2]{\ifdefined\Umathcode#1\else[#2]\fi}",
    r"\ifdefined\Umathcode\else\def\encodingdefault{T1}\fontencoding{T1}\selectfont\fi",
]
LATEX_MARKS = {1: r"$^{\uparrow}$", -1: r"$^{\downarrow}$"}


def _escape_field(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = re.sub(r"[\t\r\n]", " ", value)
    return f"'{text}" if _FORMULA.match(text) else text


def format_tsv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        map(_escape_field, row) for row in rows
    )
    return text.getvalue()


def format_columns(rows: list[list[str]], right: Container[int] = ()) -> str:
    """Align `rows` for a terminal. `right` has the indices of the right-aligned columns."""
    alignment = [
        "right" if index in right else "left" for index in range(len(rows[0]) if rows else 0)
    ]
    return tabulate(
        rows, tablefmt="plain", colalign=alignment, disable_numparse=True, preserve_whitespace=True
    )


def escape_latex(text: str) -> str:
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", text))
    parts = _NON_LATIN.split(text)
    parts[::2] = (part.translate(_LATEX_ESCAPES) for part in parts[::2])
    parts[1::2] = (
        rf"\protect\unicodetext{{{part}}}{{{' '.join(f'U+{ord(c):04X}' for c in part)}}}"
        for part in parts[1::2]
    )
    # An empty group breaks the ligatures that would turn -- into a dash, or '' into a quote.
    return re.sub(r"(?=--|,,|''|[`!?]`)(.)", r"\1{}", "".join(parts))


@dataclass(frozen=True)
class LatexCell:
    text: str
    is_bold: bool = False
    # 1 or -1 if the value is significantly higher or lower than the one it is tested against.
    significance: int = 0


def _format_latex_cell(cell: str | LatexCell) -> str:
    if isinstance(cell, str):
        return escape_latex(cell)
    text = re.sub(r"^-(?=\d)", "$-$", escape_latex(cell.text))
    text = rf"\textbf{{{text}}}" if cell.is_bold else text
    # The mark has no width, so that the digits of a column stay aligned.
    return text + (rf"\rlap{{{LATEX_MARKS[cell.significance]}}}" if cell.significance else "")


def _format_latex_heading(heading: str | LatexCell) -> str:
    """Stack the words of a long heading, so that it does not widen its column."""
    text = heading if isinstance(heading, str) else heading.text
    lines = list(map(escape_latex, wrap(text, 12, break_long_words=False, break_on_hyphens=False)))
    stack = r"\\".join(lines)
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{stack}\end{{tabular}}" if lines[1:] else stack


def format_latex(
    rows: Sequence[Sequence[str | LatexCell]],
    alignment: str,
    caption: str,
    group_starts: Container[int] = (),
    *,
    label: str,
    comparison: str = "",
    signatures: Iterable[str] = (),
) -> str:
    """Return a booktabs table with a rule under the header and before each of `group_starts`.

    The caption explains bold type and the marks, which compare `comparison`.
    """
    cells = [cell for row in rows for cell in row if isinstance(cell, LatexCell)]
    sentences = [escape_latex(caption)]
    if any(cell.is_bold for cell in cells):
        sentences.append("The best value is in bold.")
    if any(cell.significance for cell in cells):
        sentences.append(
            rf"$\uparrow$ and $\downarrow$ mark a difference at $p < {SIGNIFICANCE_LEVEL}$ in a "
            f"paired bootstrap{escape_latex(f', comparing {comparison}' if comparison else '')}."
        )
    for signature in signatures:
        parts = map(escape_latex, signature.split("|"))
        sentences.append(rf"\texttt{{{r'|\allowbreak{}'.join(parts)}}}.")
    body = []
    for index, row in enumerate(rows):
        body += [r"\midrule"] * (index == 1 or index in group_starts)
        format_cell = _format_latex_cell if index else _format_latex_heading
        body.append(" & ".join(map(format_cell, row)) + r" \\")
    lines = [
        r"% Needs \usepackage{booktabs}. With graphicx too, a wide table is scaled to the page.",
        r"\begin{table*}",
        r"\centering\small",
        *_UNICODE_SETUP * (not "".join(body + sentences).isascii()),
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{' '.join(sentences)}}}",
        rf"\label{{tab:{re.sub(r'[^A-Za-z0-9._/-]', lambda m: f'{ord(m[0]):x}', label)}}}",
        r"\end{table*}",
    ]
    return "\n".join([*lines, ""])
