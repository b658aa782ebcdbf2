"""The `backforth` command. Each subcommand imports its own libraries, so that help is instant."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
lazy from importlib.metadata import version

from backforth.cli.detect_origin_options import add_detect_origin_options
from backforth.cli.score_options import add_score_options, make_integer_parser, parse_language_pair
from backforth.errors import BackforthError
from backforth.utils.process import configure_gc
lazy from backforth.cli import detect_origin, init, score, translate
lazy from backforth.cli.plan import print_plan
lazy from backforth.cli.prune import prune_work, redo_jobs
lazy from backforth.cli.publish import copy_table, render_report
lazy from backforth.cli.run import run_demo, run_workflow
lazy from backforth.cli.stage import run_stage
lazy from backforth.cli.status import print_status


def _add_translate_options(parser: ArgumentParser) -> None:
    add, positive = parser.add_argument, make_integer_parser(1)
    add(
        "--model",
        action="append",
        required=True,
        help="a model's directory or hf:OWNER/NAME; several pass the text through each in turn",
    )
    add(
        "--languages",
        action="append",
        type=parse_language_pair,
        metavar="SRC-TGT",
        help="the direction of each --model, where one has several",
    )
    decoding = parser.add_mutually_exclusive_group()
    decoding.add_argument("--beam", type=positive, default=4, help="beam size (4)")
    decoding.add_argument("--sample", action="store_true", help="sample as Marian does")
    decoding.add_argument("--top-k", type=positive, metavar="K", help="sample from the best K")
    add("--seed", type=make_integer_parser(0), default=1, help="for sampling (1)")
    add("--device", choices=["auto", "gpu", "cpu"], default="auto", help="auto: a GPU if visible")
    add("--threads", type=positive, help="CPU threads (all)")
    add("--no-int8", action="store_true", help="on a CPU, decode a large model in float32 too")
    add("--marian", metavar="DIR", help="your own Marian build")


def _add_study_options(parser: ArgumentParser) -> ArgumentParser:
    add = parser.add_argument
    add("--configfile", action="append", default=[], type=Path, help="as for `run`; may repeat")
    add("--config", action="append", default=[], metavar="KEY=VALUE", help="likewise")
    add("--demo", action="store_true", help="the demo's study")
    return parser


def build_parser() -> ArgumentParser:
    root = ArgumentParser(
        prog="backforth",
        description="Back-translation, forward translation and round-trip post-editing, "
        "scored by the original language of the test text.",
    )
    root.add_argument("--version", action="version", version=f"backforth {version('backforth')}")
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    def add_command(
        name: str,
        summary: str,
        get_handler: Callable[[], Callable[[Namespace], None]] | None = None,
    ) -> ArgumentParser:
        parser = commands.add_parser(name, help=summary, description=summary)
        parser.set_defaults(get_handler=get_handler)
        return parser

    add_command("run", "run the workflow; takes Snakemake's options and targets")
    add_command("demo", "build the tables from a generated corpus, on the CPU")
    add = add_command(
        "init", "write a config for a study of your own data", lambda: init.main
    ).add_argument
    add("directory", type=Path, metavar="DIR")
    add("--languages", type=parse_language_pair, default=("en", "de"), metavar="SRC-TGT")
    add_score_options(
        add_command("score", "rank systems by original language, with tests", lambda: score.main)
    )
    add_detect_origin_options(
        add_command(
            "detect-origin",
            "label parallel text with its original language",
            lambda: detect_origin.main,
        )
    )
    _add_translate_options(
        add_command("translate", "translate or post-edit standard input", lambda: translate.main)
    )

    _add_study_options(
        add_command("status", "progress of each model and synthetic corpus", lambda: print_status)
    )
    plan = add_command(
        "plan", "the downloads, disk and GPU-hours that targets need", lambda: print_plan
    )
    _add_study_options(plan).add_argument(
        "targets", nargs="*", metavar="TARGET", help="default: every table"
    )
    add = _add_study_options(
        add_command("prune", "list work that no config names any more", lambda: prune_work)
    ).add_argument
    add("jobs", nargs="*", metavar="DIRECTORY", help="only these job directories")
    add("--delete", action="store_true", help="remove it, except trained models that are not named")
    add("--models", action="store_true", help="with --delete, remove trained models too")
    add = _add_study_options(
        add_command("redo", "list finished jobs and their descendants", lambda: redo_jobs)
    ).add_argument
    add("jobs", nargs="+", metavar="JOB", help="a rule, a job directory, or a link under results")
    add("--delete", action="store_true", help="remove them, so that the next run repeats them")

    add_command("stage", "run one stage on any paths, as the rules do")
    add = add_command(
        "publish", "copy a finished table to its fixed path", lambda: copy_table
    ).add_argument
    add("table", type=Path, metavar="DIR", help="the table's job directory")
    add("prefix", type=Path, metavar="PREFIX", help="as in results/table1")
    add("--links", type=Path, metavar="FILE", help="JSON: links to update, and their targets")
    add("--log", type=Path, metavar="FILE")
    add = add_command(
        "report", "write the report from its spec", lambda: render_report
    ).add_argument
    add("spec", type=Path, metavar="FILE")
    add("--log", type=Path, metavar="FILE")
    return root


def main(arguments: list[str] | None = None) -> None:
    configure_gc()
    try:
        match sys.argv[1:] if arguments is None else arguments:
            case ["run", *rest]:
                run_workflow(rest)
            case ["demo", *rest]:
                run_demo(rest)
            case ["stage", *rest]:
                run_stage(rest)
            case other:
                options = build_parser().parse_args(other)
                options.get_handler()(options)
    except ModuleNotFoundError as error:
        sys.exit(f"backforth: this needs {error.name}. Install backforth's `workflow` extra.")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (BackforthError, OSError) as error:
        sys.exit(f"backforth: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
