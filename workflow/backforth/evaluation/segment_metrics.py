"""Run COMET, or a user's command, to get a score for each segment."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from math import isfinite, nan
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from backforth.config.metrics import DEFAULT_COMET_CHECKPOINT, MetricConfig
from backforth.errors import BackforthError
from backforth.paths import SHIPPED
from backforth.text.io import make_length_mismatch_error, write_lines
from backforth.utils.environments import install_environment
from backforth.utils.files import compute_digest
from backforth.utils.process import run_command
lazy from backforth.models import hub

# COMET needs NumPy 1, which is built for Python 3.12 at most.
_COMET_PYTHONS = ">=3.11,<3.13"
# Besides a line feed, Python's text mode or `str.splitlines` would end a line at these.
_LINE_BREAKS = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


@dataclass(frozen=True)
class SegmentScores:
    # An array for each output.
    values: list[NDArray[np.float64]]
    signature: str


def write_segments(path: Path, segments: Iterable[str]) -> None:
    """Write a file that has a line for each segment in any tool's reader."""
    write_lines(path, (_LINE_BREAKS.sub(" ", segment) for segment in segments))


def parse_scores(lines: Iterable[str], name: str) -> NDArray[np.float64]:
    """Return the finite number on each line. `name` is the file or command that they are from."""
    scores = []
    for number, line in enumerate(lines, 1):
        try:
            scores.append(float(line))
        except ValueError:
            scores.append(nan)
        if not isfinite(scores[-1]):
            raise BackforthError(f"{name}, line {number}: {line!r} is not a number such as 0.85.")
    return np.array(scores)


def install_comet() -> Path:
    """Return the interpreter of COMET's environment."""
    requirements = SHIPPED / "envs/comet.txt"
    name = f"comet-{compute_digest(requirements)[:12]}"
    return install_environment(name, _COMET_PYTHONS, requirements.read_text(), "COMET (6 GB)")


def find_checkpoint_files(metric: MetricConfig) -> list[Path]:
    """Return the weights and hparams.yaml of a local COMET checkpoint, or [] for the hub's."""
    name = metric.checkpoint or DEFAULT_COMET_CHECKPOINT
    path = (
        hub.find_local_directory(name) if hub.is_pretrained_name(name) else Path(name).expanduser()
    )
    if not path:
        return []
    weights = path / "checkpoints/model.ckpt" if path.is_dir() else path
    files = [weights, weights.absolute().parent.parent / "hparams.yaml"]
    if missing := [file for file in files if not file.is_file()]:
        raise BackforthError(
            f"{missing[0]} is missing. A COMET checkpoint is hf:OWNER/NAME, or a directory with "
            "hparams.yaml and checkpoints/model.ckpt."
        )
    return files


def _run_comet(metric: MetricConfig, files: Iterable[Path], use_gpu: bool) -> tuple[list[str], str]:
    local = find_checkpoint_files(metric)
    checkpoint = local[0].absolute() if local else metric.checkpoint or DEFAULT_COMET_CHECKPOINT
    command = [install_comet(), "-I", SHIPPED / "envs/comet_score.py", checkpoint, int(use_gpu)]
    try:
        signature, *lines = run_command([*command, *files]).splitlines()
    except BackforthError as error:
        cause = str(error).strip().splitlines()[-1]
        raise BackforthError(f"COMET failed with the checkpoint {checkpoint}: {cause}") from error
    return lines, f"sha256:{compute_digest(local[0])[:12]}|{signature}" if local else signature


def _run_user_command(command: str, files: dict[str, Path]) -> list[str]:
    placeholder = re.compile(rf"\{{({'|'.join(files)})\}}")
    words = [placeholder.sub(lambda m: str(files[m[1]]), word) for word in shlex.split(command)]
    try:
        return run_command(words).rstrip().splitlines()
    except OSError as error:
        raise BackforthError(f"Cannot run {words[0]}: {error.strerror}.") from error


def compute_segment_scores(
    metric: MetricConfig,
    source: Sequence[str],
    reference: Sequence[str],
    outputs: Sequence[Sequence[str]],
    *,
    use_gpu: bool,
) -> SegmentScores:
    """Score all `outputs` in one process, since loading a model costs more than scoring one."""
    columns = {
        "source": [*source] * len(outputs),
        "reference": [*reference] * len(outputs),
        "output": list(chain.from_iterable(outputs)),
    }
    with TemporaryDirectory() as directory:
        files = {name: Path(directory, f"{name}.txt") for name in columns}
        for name, segments in columns.items():
            write_segments(files[name], segments)
        if metric.command:
            lines, signature = _run_user_command(metric.command, files), f"command:{metric.command}"
        else:
            lines, signature = _run_comet(metric, files.values(), use_gpu)
    name = f"The output of `{metric.command or 'COMET'}`"
    scores = parse_scores(lines, name)
    if len(scores) != len(columns["output"]):
        raise make_length_mismatch_error(
            [(name, len(scores)), ("its input", len(columns["output"]))]
        )
    return SegmentScores(np.split(scores, len(outputs)), signature)
