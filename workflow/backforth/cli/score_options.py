"""Options of `backforth score`. Imports no library, so that `--help` is instant."""

import argparse
from collections.abc import Callable
from functools import partial
from math import inf
from pathlib import Path

from backforth.text.languages import is_language_tag


def make_integer_parser(minimum: int, maximum: float = inf) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        if int(text) > maximum:
            raise argparse.ArgumentTypeError(f"must be at most {maximum}")
        return int(text)

    return integer


def parse_language_pair(text: str) -> tuple[str, str]:
    """Split `fr-en`, `eng_Latn-zho_Hans`, `pt-BR-en` or `en-zh-CN`."""
    parts = text.split("-")
    pairs = [
        ("-".join(parts[:index]), "-".join(parts[index:]))
        for index in range(1, len(parts))
        # After a lowercase code, a code in capitals is a region.
        if not (parts[index].isupper() and parts[0].islower())
    ]
    if len(pairs) > 1:
        pairs = [pair for pair in pairs if all(map(is_language_tag, pair))]
    if (
        len(pairs) != 1
        or not all(map(str.isalnum, "_".join(parts).split("_")))
        or len(set(pairs[0])) < 2
    ):
        raise argparse.ArgumentTypeError("give two different languages, as in fr-en or en-zh_CN")
    return pairs[0]


def parse_report_path(text: str) -> Path:
    """Require the extension, so that `--report` without its argument overwrites no output."""
    if not text.lower().endswith((".html", ".htm")):
        raise argparse.ArgumentTypeError(f"{text} must end in .html")
    return Path(text)


def add_score_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("outputs", nargs="+", metavar="OUTPUT", help="system outputs; the first is the baseline")
    add("--source", required=True, metavar="FILE", help="plain text, or WMT SGML, XML or JSONL")
    add("--reference", required=True, action="append", metavar="FILE", help="may repeat")
    add("--origin", metavar="FILE", help="each segment's original language, a code a line")
    add("--documents", metavar="FILE", help="each segment's document, an id a line")
    add("--languages", type=parse_language_pair, metavar="SRC-TGT")
    add(
        "--tokenize",
        choices=["13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none"],
        help="default: by language, mostly 13a",
    )
    add(
        "--split-by",
        metavar="FILE",
        help="split by a label a line, not by origin; `domain` reads WMT's domains",
    )
    add("--format", choices=["text", "tsv", "json", "latex"], default="text")
    add("--report", type=parse_report_path, metavar="FILE.html", help="also write a web page")
    add("--comet", action="store_true", help="add COMET, which is installed on first use")
    add("--comet-checkpoint", metavar="MODEL", help="likewise, with a directory or hf:OWNER/NAME")
    add_repeated = partial(add, action="append", default=[])
    add_repeated(
        "--metric-command",
        nargs=2,
        metavar=("NAME", "COMMAND"),
        help="add a metric that prints a score for each line of {source}, {reference} and {output}",
    )
    add_repeated(
        "--scores",
        nargs=2,
        metavar=("NAME", "FILE"),
        help="add ready segment scores: a path with {system}, SYSTEM SCORE lines, or comet-score's",
    )
    add_repeated("--lower-is-better", metavar="NAME", help="for an added metric")
    add(
        "--samples",
        type=make_integer_parser(100, 100_000),
        default=1000,
        help="bootstrap samples (1000)",
    )
    add("--seed", type=make_integer_parser(0), default=12345, help="of the bootstrap (12345)")
    add(
        "--output-source",
        metavar="FILE",
        help="the source that the outputs translate, if it is another edition of the test set",
    )
    add_repeated(
        "--skip-check",
        nargs=2,
        metavar=("CHECK", "FILE"),
        help="accept FILE despite format, language, alignment, tokenization or blank-lines",
    )
    add("--trust-order", action="store_true", help="skip the alignment check of all outputs")
