"""Specs of the stages that train and apply models."""

from pathlib import Path
from typing import Any, Literal, TypedDict

from backforth.config.training import Decoding, Engine, TrainingConfig
from backforth.paths import DOWNLOAD_DIRECTORY
from backforth.store.keys import HashedModel, JobSpec
from backforth.store.user_files import UserFile


class LineCountResult(TypedDict):
    lines: int


class VocabularyResult(TypedDict):
    pieces: int


class TokenizerSpec(JobSpec):
    """Makes the vocabulary of a training."""

    size: int

    @property
    def file(self) -> Path:
        return self.directory / "vocabulary.spm"


class VocabularySpec(TokenizerSpec):
    stage = "vocabulary"

    texts: tuple[Path, ...]
    lines: int

    def get_label(self) -> str:
        return str(self.size)


class InitialModelSpec(TokenizerSpec):
    """The weights and vocabulary to fine-tune: those of `model`, with the tag tokens added."""

    stage = "initial"
    # It is known only approximately when the study is planned.
    unkeyed = frozenset({"size"})

    model: Path
    languages: tuple[str, str]


class SmokeTestModel(HashedModel):
    recipe: TrainingConfig
    vocabulary_size: int


class SmokeTestResult(TypedDict):
    gpus: int
    # Training speed on all of `gpus`, for each of the spec's `models`.
    words_per_second: list[float | None]


class SmokeTestSpec(JobSpec):
    stage = "trial"

    marian: str | None
    versions: dict[str, str | None]
    models: tuple[SmokeTestModel, ...] = ()
    gpus_per_training: int = 1


class TrainResult(TypedDict):
    best_update: int
    dev_loss: float
    updates: int
    resumed_at: int
    # The fields of each `Validation`.
    validations: list[dict[str, Any]]


class TrainSpec(JobSpec):
    stage = "train"

    languages: tuple[str, str]
    recipe: TrainingConfig
    vocabulary: Path
    data: Path
    dev: Path
    seed: int
    start_from: Path | None = None

    def get_label(self) -> str:
        return "-".join((*self.languages, self.recipe.type))

    @property
    def checkpoints(self) -> Path:
        return self.directory / "checkpoints"

    def get_temporary_paths(self) -> list[Path]:
        return [self.checkpoints]


class ModelResult(TypedDict):
    # In log probability per piece, between CTranslate2 and the training engine's scorer.
    largest_gap_to_marian: float | None


class ModelSpec(JobSpec):
    """Makes the directory that `backforth translate --model` takes."""

    stage = "model"

    languages: tuple[str, str]
    engine: Engine = "marian"

    def get_label(self) -> str:
        return "-".join(self.languages)


class ExportSpec(ModelSpec):
    # The training's key covers it.
    unkeyed = frozenset({"max_pieces"})

    trained: Path
    max_pieces: int = 256
    vocabulary: Path
    dev: Path


class ImportSpec(ModelSpec):
    weights: UserFile
    sentencepiece: tuple[UserFile, ...]
    vocabulary: UserFile | None
    dev: tuple[Path, ...]


class SnapshotResult(TypedDict):
    bytes: int


class SnapshotSpec(JobSpec):
    """Links to the downloaded files of one commit of a Hugging Face repository."""

    stage = "snapshot"
    unkeyed = frozenset({"size"})

    repository: str
    revision: str
    # Empty if `revision` could not be resolved to a commit, which only a dry run accepts.
    files: tuple[str, ...] = ()
    size: int = 0

    def get_label(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def location(self) -> Path:
        return DOWNLOAD_DIRECTORY / "huggingface.co" / self.repository / self.revision


class ConvertResult(TypedDict):
    # In log probability per piece.
    largest_gap_to_transformers: float


class ConvertSpec(JobSpec):
    """A Hugging Face model in `format`, from either `snapshot` or `files`."""

    stage = "converted"
    unkeyed = frozenset({"model_name", "size"})

    model_name: str
    snapshot: Path | None = None
    files: tuple[UserFile, ...] = ()
    # "marian" is for fine-tuning an OPUS-MT model.
    format: Literal["ctranslate2", "marian"] = "ctranslate2"
    # Of its input, in bytes.
    size: int = 0


class PretrainedSpec(ModelSpec):
    """One direction of a converted model."""

    converted: Path


class CommandSpec(ModelSpec):
    """A program that reads lines on standard input and writes their translations."""

    unkeyed = frozenset({"batch_lines", "gpu"})

    # With its arguments, quoted as for a shell.
    program: str
    # Its script, and any other file that decides its output.
    files: tuple[UserFile, ...] = ()
    batch_lines: int = 100
    gpu: bool = False


class TranslateSpec(JobSpec):
    """Shard `shard[0]` of `shard[1]` of each text, through one model."""

    stage = "translate"
    # Like the device, it decides only how numbers are rounded.
    unkeyed = frozenset({"bulk", "command"})

    model: Path
    texts: tuple[Path, ...]
    decoding: Decoding
    seed: int | None = None
    shard: tuple[int, int] = (0, 1)
    # Training text, not a test set.
    bulk: bool = False
    # Only renames the job: 2 where sampling the exact softmax gave other text than Marian's.
    sampler_revision: int = 1
    # The spec of `model`, if that is a command. No model directory holds anything to execute.
    command: CommandSpec | None = None

    def get_output_path(self, index: int) -> Path:
        return self.directory / f"{index}.zst"


class JoinSpec(JobSpec):
    """A translated corpus, concatenated from its shards."""

    stage = "synthetic"
    unkeyed = frozenset({"shards"})

    translation: str
    original: Path
    shards: tuple[Path, ...]

    def get_temporary_paths(self) -> list[Path]:
        return list(self.shards)

    @property
    def text(self) -> Path:
        return self.directory / "text.zst"


class KenlmResult(TypedDict):
    programs: str


class KenlmSpec(JobSpec):
    """Links to KenLM's programs, which are built if they are not on PATH."""

    stage = "kenlm"


class NgramSpec(JobSpec):
    stage = "ngram"

    tools: Path
    data: Path
    order: int
    pieces: int
    prune: bool

    @property
    def model(self) -> Path:
        return self.directory / "model.binary"


class LineScoresSpec(JobSpec):
    """Writes an array with a row for each line, for each text."""

    model: Path
    texts: tuple[Path, ...]

    def get_output_path(self, text: Path) -> Path:
        return self.directory / f"{self.texts.index(text)}.npy"


class LikelihoodSpec(LineScoresSpec):
    """Each line's negative log-likelihood and number of pieces, under a neural language model."""

    stage = "likelihood"

    vocabulary: Path


class NgramLikelihoodSpec(LikelihoodSpec):
    stage = "ngram_likelihood"

    tools: Path


class TagSpec(LineScoresSpec):
    """Each line's log odds of being first written in the source language."""

    stage = "tag"

    plain_typography: bool
    training: Path
    training_sample: int

    @property
    def training_output(self) -> Path:
        return self.directory / "training.npy"
