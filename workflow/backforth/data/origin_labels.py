"""The lines of an origin file: a language, and for a model's label also its confidence."""

import re
import sys
from collections.abc import Sequence

from backforth.errors import BackforthError
from backforth.text.languages import find_language, parse_language

_MODEL_LABEL = re.compile(r"(.+?)[\s,;]+(0[.,]\d+|1(?:[.,]0+)?)(?:[\s,;]+model-labelled)?")


def format_model_label(language: str, confidence: float) -> str:
    return f"{language}\t{confidence:.3f}\tmodel-labelled"


def parse_origins(lines: Sequence[str]) -> tuple[list[str], list[float] | None]:
    """Return the lowercase languages, and confidences if any line has one. Other lines get 1."""
    unquoted = {line: line.lower().replace('"', "") for line in set(lines)}
    matches = {line: _MODEL_LABEL.fullmatch(text) for line, text in unquoted.items()}
    languages = {line: sys.intern(m[1] if m else unquoted[line]) for line, m in matches.items()}
    confidences = {line: float(m[2].replace(",", ".")) for line, m in matches.items() if m}
    return (
        [languages[line] for line in lines],
        [confidences.get(line, 1.0) for line in lines] if confidences else None,
    )


def check_origin(label: str, languages: Sequence[str], location: str) -> None:
    if find_language(label, languages) is None and parse_language(label) is None:
        raise BackforthError(
            f"{location}: {label!r} is not a language code or name. "
            "Write `und` for an unknown origin."
        )
