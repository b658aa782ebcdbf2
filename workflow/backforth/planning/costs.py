"""Estimates of each job's disk, memory and time. `backforth plan` prints the assumptions."""

from functools import cache
from math import ceil
from pathlib import Path

from backforth.config.runtime import HardwareConfig
from backforth.paths import DOWNLOAD_DIRECTORY
from backforth.planning.graph import JobGraph
from backforth.planning.smoke_tests import get_smoke_test_model
from backforth.specs.data import (
    CleanSpec,
    DetectOriginSpec,
    DownloadSpec,
    LabelBitextSpec,
    MixComponent,
    MixSpec,
    SampleSpec,
    SelectOriginSpec,
)
from backforth.specs.evaluation import MetricSpec, ScoreSpec
from backforth.specs.models import (
    CommandSpec,
    ConvertSpec,
    ExportSpec,
    ImportSpec,
    InitialModelSpec,
    JoinSpec,
    LikelihoodSpec,
    ModelSpec,
    NgramLikelihoodSpec,
    NgramSpec,
    PretrainedSpec,
    SmokeTestResult,
    SmokeTestSpec,
    SnapshotSpec,
    TagSpec,
    TokenizerSpec,
    TrainSpec,
    TranslateSpec,
    VocabularySpec,
)
from backforth.store.keys import JobSpec, compute_key, find_instances
from backforth.store.records import is_finished, read_result
from backforth.store.user_files import UserFile

MB = 10**6
TEST_ARCHIVE_BYTES = 20 * MB
TEST_SET_BYTES = 200_000
# Compressed.
BYTES_PER_LINE = 55
PIECES_PER_LINE = 30
# A training is assumed to stop after this many passes over its data, within these bounds.
EPOCHS, MIN_VALIDATIONS, MAX_UPDATES = 15, 15, 400_000
# Sustained on one GPU, or on one CPU core.
TRAINING_FLOPS = {True: 3e13, False: 3e10}
DECODING_FLOPS = {True: 3e12, False: 1e10}
TEXT_BYTES_PER_SECOND = MB
# For each line that a user's command translates.
COMMAND_LINE_SECONDS = 1
# A metric of COMET's size, on one GPU or core. Its test sets are assumed to be of WMT's size.
METRIC_SECONDS_PER_TEST_SET = {True: 120, False: 6000}
METRIC_MEMORY_MB = 8000
# For each model, with the driver's compilation of Marian's PTX.
SMOKE_TEST_SECONDS = 600
# Two checkpoints with their optimizer states, the one being written, its working copy and the best.
CHECKPOINT_COPIES = 22


def needs_engine(spec: JobSpec) -> bool:
    """Return whether the job runs a neural model, and so takes a GPU if the study uses them."""
    if isinstance(spec, TranslateSpec) and spec.command:
        return spec.command.gpu
    if isinstance(spec, MetricSpec):
        return spec.uses_gpu
    engine_jobs = SmokeTestSpec | TrainSpec | ModelSpec | TranslateSpec | LikelihoodSpec | TagSpec
    return isinstance(spec, engine_jobs) and not isinstance(
        spec, NgramLikelihoodSpec | PretrainedSpec | CommandSpec
    )


class CostEstimator:
    def __init__(self, graph: JobGraph, hardware: HardwareConfig) -> None:
        self._graph, self._jobs, self._hardware = graph, graph.jobs, hardware
        self.estimate_bytes = cache(self._estimate_bytes)
        self._read_measured_speeds = cache(self._read_smoke_tests)

    def count_parameters(self, directory: Path) -> int:
        """Return the size of the model that a training or an export writes."""
        spec = self._jobs[directory]
        if isinstance(spec, ExportSpec):
            return self.count_parameters(spec.trained)
        if isinstance(spec, ImportSpec):
            return Path(spec.weights.name).stat().st_size // 4
        if isinstance(spec, PretrainedSpec):
            return self.count_parameters(spec.converted)
        if isinstance(spec, CommandSpec):
            return 0
        if isinstance(spec, ConvertSpec):
            return spec.size // 4
        assert isinstance(spec, TrainSpec)
        vocabulary = self._jobs[spec.vocabulary.parent]
        assert isinstance(vocabulary, TokenizerSpec)
        return spec.recipe.count_parameters(vocabulary.size)

    def _estimate_bytes(self, directory: Path) -> float:
        """Return the size of a job's outputs."""
        match spec := self._jobs[directory]:
            case DownloadSpec() if (DOWNLOAD_DIRECTORY / spec.location).exists():
                return (DOWNLOAD_DIRECTORY / spec.location).stat().st_size
            case DownloadSpec() if spec.size is None:
                return (
                    TEST_ARCHIVE_BYTES if spec.checksum else self._hardware.unknown_download_mb * MB
                )
            case DownloadSpec():
                return spec.size or 0
            case CleanSpec():
                user_files = {Path(file.name) for file in find_instances(spec, UserFile)}
                return sum(map(self.estimate_bytes, spec.dependencies)) + sum(
                    path.stat().st_size for path in user_files
                )
            case SampleSpec() if spec.lines:
                return 0 if spec.check_only else spec.lines * BYTES_PER_LINE
            case SampleSpec():
                return min(self.estimate_bytes(text.parent) for text in spec.equal_to)
            case TranslateSpec():
                return (
                    sum(map(self.estimate_bytes, {text.parent for text in spec.texts}))
                    / spec.shard[1]
                )
            case SelectOriginSpec():
                return self.estimate_bytes(spec.bitext[0].parent)
            case JoinSpec():
                return self.estimate_bytes(spec.original.parent)
            case MixSpec():
                return sum(part.repeats * self._estimate_part_bytes(part) for part in spec.parts)
            case NgramSpec():
                return 4 * self.estimate_bytes(spec.data)
            case TrainSpec():
                return 4 * self.count_parameters(directory)
            case SnapshotSpec():
                return spec.size
            case InitialModelSpec():
                return 4 * self.count_parameters(spec.model)
            case PretrainedSpec():
                return 0
            case ModelSpec() | ConvertSpec():
                return 9 * self.count_parameters(directory)
            case _:
                return TEST_SET_BYTES

    def _estimate_part_bytes(self, part: MixComponent) -> float:
        full_size = sum(
            map(self.estimate_bytes, {(part.source or part.target).parent, part.target.parent})
        )
        return min(full_size, 2 * BYTES_PER_LINE * part.lines) if part.lines else full_size

    def estimate_scratch_bytes(self, spec: JobSpec) -> float:
        """Return the size of the temporary files of a running job."""
        copies = {
            TrainSpec: CHECKPOINT_COPIES,
            NgramSpec: 5,
            CleanSpec: 1.2,
            MixSpec: 1.2,
            JoinSpec: 1,
        }
        # Marian trains on a sorted copy of the data, and PyTorch on a memory-mapped one.
        data_copy = self.estimate_bytes(spec.data) if isinstance(spec, TrainSpec) else 0
        return copies.get(type(spec), 0) * self.estimate_bytes(spec.directory) + data_copy

    def estimate_disk_bytes(self, jobs: list[JobSpec]) -> tuple[float, float]:
        """Return the bytes that `jobs` add to the downloads, and at their peak to `work/`."""
        downloads = [spec for spec in jobs if isinstance(spec, DownloadSpec | SnapshotSpec)]
        missing = (spec for spec in downloads if not (DOWNLOAD_DIRECTORY / spec.location).exists())
        # Shards are deleted once they are joined.
        kept_bytes = sum(
            self.estimate_bytes(spec.directory)
            for spec in jobs
            if not isinstance(spec, DownloadSpec | SnapshotSpec | TranslateSpec)
        )
        return sum(self.estimate_bytes(spec.directory) for spec in missing), kept_bytes + max(
            map(self.estimate_scratch_bytes, jobs), default=0
        )

    def _read_smoke_tests(self) -> dict[str, float]:
        speeds = {}
        for directory, spec in self._jobs.items():
            if isinstance(spec, SmokeTestSpec) and is_finished(directory):
                result = read_result(directory, SmokeTestResult)
                for model, speed in zip(spec.models, result["words_per_second"], strict=True):
                    speeds[compute_key(model)] = (speed or 0) / max(1, result["gpus"])
        return speeds

    def get_measured_speed(self, spec: TrainSpec) -> float | None:
        """Return the words per second and GPU that the smoke test measured, if it has run."""
        if not (speeds := self._read_measured_speeds()):
            return None
        return speeds.get(compute_key(get_smoke_test_model(spec, self._graph))) or None

    def estimate_seconds(self, spec: JobSpec, *, on_gpu: bool) -> float:
        """Return the time on one GPU or core."""
        match spec:
            case TrainSpec():
                recipe = spec.recipe
                piece_count = (
                    self.estimate_bytes(spec.data) / (2 * BYTES_PER_LINE) * PIECES_PER_LINE
                )
                min_updates = MIN_VALIDATIONS * recipe.validate_every
                update_count = max(EPOCHS * piece_count / recipe.batch_words, min_updates)
                word_count = (
                    min(update_count, recipe.max_updates or MAX_UPDATES) * recipe.batch_words
                )
                if speed := self.get_measured_speed(spec):
                    return word_count / speed
                return (
                    6 * self.count_parameters(spec.directory) * word_count / TRAINING_FLOPS[on_gpu]
                )
            case TranslateSpec(command=CommandSpec()):
                return self.estimate_bytes(spec.directory) / BYTES_PER_LINE * COMMAND_LINE_SECONDS
            case TranslateSpec():
                piece_count = self.estimate_bytes(spec.directory) / BYTES_PER_LINE * PIECES_PER_LINE
                flops = (
                    2 * self.count_parameters(spec.model) * piece_count * (spec.decoding.beam or 1)
                )
                return flops / DECODING_FLOPS[on_gpu]
            case MetricSpec():
                score = self._jobs[spec.system]
                assert isinstance(score, ScoreSpec)
                return len(score.outputs) * METRIC_SECONDS_PER_TEST_SET[on_gpu]
            case LabelBitextSpec():
                slowdown = 4 if spec.monolingual else 1
                return slowdown * self.estimate_bytes(spec.bitext[0].parent) / TEXT_BYTES_PER_SECOND
            case SmokeTestSpec():
                return SMOKE_TEST_SECONDS * len(spec.models) * spec.gpus_per_training
            case VocabularySpec():
                return (
                    min(spec.lines * BYTES_PER_LINE, self.estimate_bytes(spec.texts[0].parent))
                    / 50_000
                )
            case _:
                return self.estimate_bytes(spec.directory) / TEXT_BYTES_PER_SECOND

    def estimate_memory_mb(self, spec: JobSpec) -> int:
        text_mb = self.estimate_bytes(spec.directory) / MB
        match spec:
            case PretrainedSpec() | SnapshotSpec():
                extra = 0.0
            case ConvertSpec():
                extra = 16 * self.count_parameters(spec.directory) / MB
            case TrainSpec() | ModelSpec():
                extra = 40 * self.count_parameters(spec.directory) / MB + min(4000, 10 * text_mb)
            case SmokeTestSpec():
                sizes = (m.recipe.count_parameters(m.vocabulary_size) for m in spec.models)
                extra = 40 * max(sizes, default=0) / MB
            case TranslateSpec() | TagSpec():
                extra = 16 * self.count_parameters(spec.model) / MB + min(2000, 100 * text_mb)
            case VocabularySpec():
                extra = (
                    40
                    * min(spec.lines * BYTES_PER_LINE, self.estimate_bytes(spec.texts[0].parent))
                    / MB
                )
            case MetricSpec():
                extra = METRIC_MEMORY_MB
            case NgramSpec():
                extra = min(10_000, 50 * text_mb)
            case DetectOriginSpec():
                extra = 2000
            case LabelBitextSpec():
                extra = 2000 + self.estimate_bytes(spec.bitext[0].parent) / MB / 4
            case NgramLikelihoodSpec():
                extra = self.estimate_bytes(spec.model.parent) / MB
            case LikelihoodSpec():
                extra = 16 * self.count_parameters(spec.model) / MB
            case _:
                extra = min(4000, 50 * text_mb)
        return ceil(2000 + extra)
