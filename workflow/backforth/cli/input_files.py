"""A command's file arguments, with the checks that `--skip-check` skips."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from backforth.config.corpora import Check
from backforth.errors import BackforthError, format_suggestion
from backforth.specs.data import Source


def resolve_files(names: Sequence[str], skipped: Sequence[Any]) -> dict[str, Source]:
    """Return a `Source` for each of `names`. `skipped` has pairs of a check and a file name."""
    for check, name in skipped:
        if check not in get_args(Check):
            suggestion = format_suggestion(check, get_args(Check))
            raise BackforthError(f"--skip-check: there is no check '{check}'. {suggestion}")
        if Path(name).resolve() not in {Path(other).resolve() for other in names}:
            raise BackforthError(f"--skip-check: {name} is not one of the input files.")
    return {
        name: Source(
            file=Path(name),
            skip_checks=tuple(c for c, n in skipped if Path(n).resolve() == Path(name).resolve()),
        )
        for name in names
    }
