"""Read per-segment scores of a metric that the user runs, such as COMET."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from backforth.errors import BackforthError
from backforth.evaluation.segment_metrics import parse_scores
from backforth.paths import WORK_DIRECTORY
from backforth.specs.tables import ExternalScores, TableSpec
from backforth.store.records import is_finished, read_record
from backforth.text.io import make_length_mismatch_error, read_lines

# Files whose modification times are this close may come from one `cp -r`.
COPY_SECONDS = 2


def _read_exactly(name: str, line_count: int) -> list[str]:
    lines = [line.strip() for line in read_lines(Path(name))]
    if len(lines) < line_count or any(lines[line_count:]):
        raise make_length_mismatch_error([(name, len(lines)), ("the system's output", line_count)])
    return lines[:line_count]


def read_score_history() -> Iterator[ExternalScores]:
    """Yield the score files that finished tables have read, the oldest table's first."""
    directories = filter(is_finished, WORK_DIRECTORY.glob(f"{TableSpec.stage}-*"))
    for record in sorted(map(read_record, directories), key=lambda record: record["finished"]):
        for cell in record["job"].get("cells", ()):
            for files in (cell["scores"] or {}).get("outside", {}).values():
                # Release 820e839 stored the first seed's files alone, in no list.
                yield from (ExternalScores(**f) for f in ([files] if "text" in files else files))


def check_scores_are_current(
    files: ExternalScores, score_directory: Path, history: list[ExternalScores]
) -> None:
    """Raise if `files.scores` belongs to an earlier output than the one in `score_directory`."""
    written, copied = (Path(file.name).stat().st_mtime for file in (files.scores, files.text))
    texts = [earlier.text.sha256 for earlier in history if earlier.scores == files.scores]
    if not texts:
        output_time = datetime.fromisoformat(read_record(score_directory)["finished"])
        is_current = written >= output_time.timestamp()
    else:
        # Scoring a changed output can give the same file, but then writes it after the copy.
        is_current = texts[0] == files.text.sha256 or written > copied + COPY_SECONDS
    if not is_current:
        raise BackforthError(
            f"{files.scores.name} was written for an earlier output of this system. "
            f"Score {files.text.name} again."
        )


def read_segment_scores(files: ExternalScores, output: list[str]) -> NDArray[np.float64]:
    """Return the scores in `files.scores`. Raise unless `files.text` is a copy of `output`."""
    copy = _read_exactly(files.text.name, len(output))
    for number, (copied, current) in enumerate(zip(copy, output, strict=True), 1):
        if copied != current.strip():
            raise BackforthError(
                f"{files.text.name}, line {number}: the system's output is no longer this. Copy "
                "the outputs and score them again."
            )
    return parse_scores(_read_exactly(files.scores.name, len(output)), files.scores.name)
