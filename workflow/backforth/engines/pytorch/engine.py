"""The engine protocol for PyTorch. Importing this module does not import PyTorch."""

import json
import logging
import os
import pickle
import subprocess
import sys
import weakref
import zipfile
from collections import deque
from collections.abc import Generator
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from backforth.config.runtime import Context, HardwareConfig
from backforth.config.training import Decoding, TrainingConfig
from backforth.engines.base import Lines, OutOfMemoryError, TrainingTask
from backforth.engines.pytorch.settings import (
    ATTENTION_DROPOUT,
    STATE_SUFFIX,
    Hyperparameters,
    TrainingJob,
    UnsupportedModelError,
    build_settings,
)
from backforth.engines.validation_log import Progress, Validation
from backforth.errors import BackforthError
from backforth.utils.process import exit_with_parent

if TYPE_CHECKING:
    from backforth.engines.pytorch.inference import Predictor

# Smaller updates are limited by kernel launches, so compilation would not repay its time.
MIN_COMPILED_BATCH_WORDS = 8000
DEFAULT_ENVIRONMENT = {
    # Batches differ in shape, which fragments memory segments of a fixed size.
    "PYTORCH_ALLOC_CONF": "expandable_segments:True",
    # By default glibc unmaps freed tensors, so each update page-faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    # All processes are on one machine.
    "GLOO_SOCKET_IFNAME": "lo",
    # The seconds for which torchrun lets workers save a checkpoint after SIGTERM.
    "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": "600",
    # Keeps the study's directory off sys.path, in torchrun's workers too.
    "PYTHONSAFEPATH": "1",
}

log = logging.getLogger(__name__)


def check_environment(hardware: HardwareConfig, *, is_local: bool) -> None:
    if is_local and not find_spec("torch"):
        raise BackforthError(
            "engine: pytorch needs PyTorch. Run `uv sync --inexact --extra pytorch` in "
            "backforth's directory, or use the conda environment in envs/pytorch.yaml."
        )


def check_recipe(recipe: TrainingConfig, vocabulary_size: int) -> None:
    if names := [name for name in recipe.marian if name != ATTENTION_DROPOUT]:
        raise BackforthError(
            f"engine: pytorch does not implement the `marian` flags {', '.join(names)}. "
            "Remove them, or set `engine: marian` in this architecture."
        )
    rate = recipe.marian.get(ATTENTION_DROPOUT, 0)
    if not (isinstance(rate, int | float) and 0 <= rate < 1):
        raise BackforthError(f"{ATTENTION_DROPOUT} must be at least 0 and below 1, not {rate!r}.")


def is_checkpoint_complete(weights: Path) -> bool:
    try:
        for path in (weights, f"{weights}{STATE_SUFFIX}"):
            with zipfile.ZipFile(path) as archive:
                if archive.testzip() is not None:
                    return False
    except (OSError, zipfile.BadZipFile):
        return False
    return True


def create_trainer(task: TrainingTask, context: Context) -> "TrainingProcesses":
    check_recipe(task.recipe, task.vocabulary_size)
    values = task.recipe.model_dump() | {"seed": task.seed}
    job = TrainingJob(
        settings=build_settings(values, task.vocabulary_size),
        options=Hyperparameters(**{f.name: values[f.name] for f in fields(Hyperparameters)}),
        train_files=task.data,
        dev_files=task.dev,
        checkpoint_directory=task.checkpoint_directory,
        initial_weights=None if task.resume_step else task.start_from,
        resume_update=task.resume_step,
        device_type="cuda" if context.gpus else "cpu",
        process_count=context.gpus or 1,
        thread_count=1 if context.gpus else context.threads,
        use_compiler=context.gpus > 0 and task.recipe.batch_words >= MIN_COMPILED_BATCH_WORDS,
        words_per_pass=context.runtime.hardware.words_per_pass,
    )
    return TrainingProcesses(job, context.scratch)


class TrainingProcesses:
    """A child process, or torchrun with one for each device. All end when this process ends."""

    def __init__(self, job: TrainingJob, scratch: Path) -> None:
        self.job, self._job_file = job, scratch / "training-job.pickle"
        self._process: subprocess.Popen[bytes] | None = None
        self._is_stopping = False

    def request_stop(self) -> None:
        self._is_stopping = True
        if self._process:
            self._process.terminate()

    def train(self) -> Generator[Progress | Validation, None, None]:
        messages: deque[str] = deque(maxlen=5)
        with self._start_process() as process:
            assert process.stdin
            assert process.stdout
            try:
                self._process = process
                if self._is_stopping:
                    return
                for data in process.stdout:
                    log.info("%s", line := data.decode(errors="replace").rstrip())
                    if line.startswith('{"update"'):
                        report = json.loads(line)
                        yield Validation(**report) if "dev_loss" in report else Progress(**report)
                    elif line.startswith('{"error"'):
                        self._raise_failure(json.loads(line)["error"])
                    else:
                        messages.append(line)
                if (status := process.wait()) and not self._is_stopping:
                    self._raise_failure("\n".join([f"exit status {status}", *messages]))
            finally:
                process.kill()
                process.stdin.close()
                process.stdout.read()  # It ends when the last of torchrun's workers has exited.

    @staticmethod
    def _raise_failure(cause: str) -> None:
        error_type = OutOfMemoryError if "out of memory" in cause else BackforthError
        raise error_type(f"PyTorch training failed: {cause}")

    def _start_process(self) -> subprocess.Popen[bytes]:
        self._job_file.write_bytes(pickle.dumps(self.job))
        launcher = []
        if (count := self.job.process_count) > 1:
            launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
            launcher.append(f"--nproc-per-node={count}")
        return subprocess.Popen(
            [sys.executable, *launcher, "-m", f"{__package__}.training", self._job_file],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=DEFAULT_ENVIRONMENT | dict(os.environ),
            preexec_fn=exit_with_parent,
        )


def _load_predictor(model: Path, context: Context, *, exact: bool) -> "Predictor":
    check_environment(context.runtime.hardware, is_local=True)
    import torch

    from backforth.engines.pytorch.inference import Predictor

    torch.set_num_threads(context.threads)
    try:
        predictor = Predictor(model, torch.device("cuda" if context.gpus else "cpu"), exact=exact)
    except UnsupportedModelError as error:
        raise BackforthError(f"{model}: {error}. Use `engine: marian` for it.") from error
    # PyTorch would otherwise keep the memory from any other library in this process.
    weakref.finalize(predictor, torch.cuda.empty_cache).atexit = False
    return predictor


class Decoder:
    def __init__(self, predictor: "Predictor") -> None:
        self._predictor = predictor

    def decode(self, lines: Lines, decoding: Decoding, seed: int) -> Lines:
        limits = [decoding.get_max_output_length(len(ids)) for ids in lines]
        return self._predictor.decode(lines, limits, decoding.beam, decoding.top_k, seed)


def load_decoder(
    model: Path, vocabulary_size: int, context: Context, *, bulk: bool = False
) -> Decoder:
    return Decoder(_load_predictor(model, context, exact=not bulk))


def score(model: Path, vocabulary_size: int, sides: list[Lines], context: Context) -> list[float]:
    return list(map(sum, _load_predictor(model, context, exact=True).score(sides)))
