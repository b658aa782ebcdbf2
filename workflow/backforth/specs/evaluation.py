"""Specs of the stages that align and score outputs."""

from pathlib import Path
from typing import TypedDict

from backforth.specs.data import Source
from backforth.store.keys import HashedModel, JobSpec
from backforth.store.user_files import UserFile
from backforth.text.languages import BleuTokenizer, Portion


class AlignSpec(JobSpec):
    """An external output file, in the order of a test set."""

    stage = "align"

    output: Source
    test_set: Path

    @property
    def text(self) -> Path:
        return self.directory / "text.zst"


class ScoreInput(HashedModel):
    """One output for one test set. With `only`, other portions come from `unedited`."""

    test_set: Path
    output: Path
    only: Portion | None = None
    unedited: Path | None = None


class ScoreResult(TypedDict):
    signatures: dict[str, str]


class ScoreSpec(JobSpec):
    stage = "score"

    outputs: dict[str, ScoreInput]
    languages: tuple[str, str]
    tokenize: BleuTokenizer


class MetricResult(TypedDict):
    signature: str


class MetricSpec(JobSpec):
    """A score for each segment of a system's outputs, from `command` or else from COMET."""

    stage = "metric"
    unkeyed = frozenset({"uses_gpu"})

    # The directory of the system's score job.
    system: Path
    # COMET's, on the Hugging Face Hub.
    checkpoint: str = ""
    command: str = ""
    # The files that `command` names, or the weights and settings of a local checkpoint.
    files: tuple[UserFile, ...] = ()
    uses_gpu: bool = True


class PlainTextSpec(JobSpec):
    """Test sets as plain text, for other tools."""

    stage = "plain-text"

    tests: dict[str, Path]
    source_language: str
