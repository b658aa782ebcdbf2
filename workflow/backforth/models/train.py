"""The training loop, for any engine: resuming, stopping, divergence and out-of-memory errors."""

import logging
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from math import isfinite
from pathlib import Path

from backforth.config.runtime import Context
from backforth.engines.base import OutOfMemoryError, Trainer, TrainingTask, get_engine
from backforth.engines.slurm import get_seconds_until_checkpoint
from backforth.engines.validation_log import PROGRESS, Progress, Validation, find_best_validation
from backforth.errors import BackforthError
from backforth.models.checkpoints import Checkpoints
from backforth.models.model_directory import WEIGHTS
from backforth.models.tensorboard import EventLog
from backforth.specs.data import MixResult
from backforth.specs.models import TrainResult, TrainSpec
from backforth.store.records import RECORD, read_result
from backforth.text.io import count_lines
from backforth.text.token_ids import find_mix_files
from backforth.text.tokenizer import open_tokenizer
from backforth.utils.files import write_atomically, write_json
from backforth.utils.progress import tqdm
lazy from backforth.models.dev_score import compute_dev_score

Scorer = Callable[[Path], float | None]

# Training has diverged when its loss exceeds its minimum by this many nats per piece.
DIVERGENCE_THRESHOLD = 2.0
MIN_WORDS_PER_PASS = 100

log = logging.getLogger(__name__)


def has_diverged(point: Validation, earlier: list[Validation]) -> bool:
    loss = point.training_loss
    if not isfinite(point.dev_loss) or not isfinite(loss or 0):
        return True
    losses = [past.training_loss for past in earlier if past.training_loss is not None]
    return loss is not None and loss > min(losses, default=loss) + DIVERGENCE_THRESHOLD


def train_model(spec: TrainSpec, context: Context) -> TrainResult:
    data, has_record = find_mix_files(spec.data), (spec.data / RECORD).exists()
    task = TrainingTask(
        recipe=spec.recipe,
        data=data,
        dev=find_mix_files(spec.dev),
        line_count=read_result(spec.data, MixResult)["lines"]
        if has_record
        else count_lines(data[0]),
        vocabulary_size=open_tokenizer(spec.vocabulary).size,
        seed=spec.seed,
        checkpoint_directory=context.job_directory / spec.checkpoints.name,
        start_from=spec.start_from,
    )

    def score_checkpoint(weights: Path) -> float | None:
        return None if spec.recipe.stop_on == "loss" else compute_dev_score(spec, weights, context)

    return run_training(task, spec.directory / WEIGHTS, context, score_checkpoint)


def run_training(
    task: TrainingTask, output: Path, context: Context, score_checkpoint: Scorer = lambda _: None
) -> TrainResult:
    """Train from the last complete checkpoint, and write the best weights to `output`."""
    checkpoints = Checkpoints(task.checkpoint_directory, task.recipe)
    resumed_at = step = checkpoints.restore()
    # Later attempts start with the passes that fitted, until the config's value changes.
    halvings_file = checkpoints.directory / f"halvings-{context.runtime.hardware.words_per_pass}"
    halving_count = int(halvings_file.read_text()) if halvings_file.exists() else 0
    events_directory = task.checkpoint_directory.with_name("tensorboard")
    engine = get_engine(task.recipe.engine)
    while not checkpoints.is_finished:
        log.info("Starting from update %d", step)
        reduced = _reduce_memory_use(context, halving_count)
        try:
            trainer = engine.create_trainer(replace(task, resume_step=step), reduced)
            with closing(EventLog(events_directory, step)) as writer:
                _monitor_training(trainer, checkpoints, score_checkpoint, writer)
        except OutOfMemoryError as error:
            if reduced.runtime.hardware.words_per_pass // 2 < MIN_WORDS_PER_PASS:
                raise
            log.warning("%s\nHalving words_per_pass. The update size stays the same.", error)
            halving_count += 1
            write_json(halvings_file, halving_count)
            step = checkpoints.restore()
    best = find_best_validation(checkpoints.curve)
    assert best
    with write_atomically(output) as temporary:
        shutil.copyfile(checkpoints.get_path(best.update), temporary)
    return {
        "best_update": best.update,
        "dev_loss": best.dev_loss,
        "updates": checkpoints.curve[-1].update,
        "resumed_at": resumed_at,
        "validations": [asdict(point) for point in checkpoints.curve],
    }


def _reduce_memory_use(context: Context, halving_count: int) -> Context:
    hardware = context.runtime.hardware
    hardware = hardware.copy_with(
        words_per_pass=hardware.words_per_pass >> halving_count,
        workspace_mb=max(1, hardware.workspace_mb >> halving_count),
    )
    return replace(context, runtime=context.runtime.copy_with(hardware=hardware))


@contextmanager
def _stop_on_preemption(trainer: Trainer) -> Iterator[None]:
    """Request a stop on SIGTERM, and shortly before SLURM's time limit."""
    handlers = {
        number: signal.signal(number, lambda *_: trainer.request_stop())
        for number in (signal.SIGTERM, signal.SIGALRM)
    }
    signal.alarm(int(get_seconds_until_checkpoint() or 0))
    try:
        yield
    finally:
        signal.alarm(0)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _monitor_training(
    trainer: Trainer, checkpoints: Checkpoints, score_checkpoint: Scorer, writer: EventLog
) -> None:
    """Record the trainer's events until `checkpoints.is_finished`. Raise if it stops earlier."""
    bar = tqdm(total=checkpoints.recipe.max_updates, unit=" updates", disable=None)
    with _stop_on_preemption(trainer), bar, closing(trainer.train()) as events:
        for event in events:
            bar.update(event.update - bar.n)
            if isinstance(event, Progress):
                write_json(checkpoints.directory / PROGRESS, asdict(event))
                writer.add_scalar("train/loss", event.training_loss, event.update)
                writer.add_scalar("train/words_per_second", event.words_per_second, event.update)
                continue
            if has_diverged(event, checkpoints.curve):
                raise BackforthError(
                    f"Training diverged by update {event.update} (training loss "
                    f"{event.training_loss}, dev loss {event.dev_loss}). Lower learning_rate, or "
                    "lengthen warmup."
                )
            checkpoints.check_complete(event.update)
            writer.add_scalar("dev/loss", event.dev_loss, event.update)
            if (dev_score := score_checkpoint(checkpoints.get_path(event.update))) is not None:
                log.info("Update %d: dev score %.2f", event.update, dev_score)
                writer.add_scalar(f"dev/{checkpoints.recipe.stop_on}", dev_score, event.update)
            checkpoints.record(replace(event, dev_score=dev_score))
            if checkpoints.is_finished:
                return
    raise BackforthError("Training was stopped. The same command resumes from its checkpoint.")
