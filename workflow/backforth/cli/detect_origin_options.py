"""Options of `backforth detect-origin`. Imports no library, so that `--help` is instant."""

from argparse import ArgumentParser

from backforth.cli.score_options import make_integer_parser, parse_language_pair


def add_detect_origin_options(parser: ArgumentParser) -> None:
    add, sides = parser.add_argument, ("SRC_FILE", "TGT_FILE")
    add("--source", required=True, metavar="FILE", help="plain text, or WMT SGML, XML or JSONL")
    add("--reference", required=True, metavar="FILE", help="the other side of the text")
    add("--documents", metavar="FILE", help="each segment's document, an id a line")
    add("--languages", type=parse_language_pair, metavar="SRC-TGT")
    add("--monolingual", nargs=2, metavar=sides, help="native text, from the text's domain")
    add("--bitext", nargs=2, metavar=sides, help="further parallel text, of any origin")
    add(
        "--model",
        action="append",
        default=[],
        help="a model's directory or hf:OWNER/NAME; one for each direction, or one for both",
    )
    add("--by", choices=["document", "sentence"], help="default: by document, if there are any")
    add("--threads", type=make_integer_parser(1), help="CPU threads for the models (all)")
    add(
        "--skip-check",
        nargs=2,
        action="append",
        default=[],
        metavar=("CHECK", "FILE"),
        help="accept FILE despite format, language or alignment",
    )
