"""The training process: `python -m backforth.engines.pytorch.training JOB_FILE`, or torchrun's.

JOB_FILE is a pickled TrainingJob. Rank 0 prints its progress as JSON lines. A line with `dev_loss`
follows each validation, once its checkpoint is complete; a line with `error` follows a failure.
SIGTERM makes all ranks save a checkpoint and stop. The end of stdin makes them exit at once.
"""

import json
import logging
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from backforth.engines.pytorch.corpus import Corpus, Position
from backforth.engines.pytorch.settings import STATE_SUFFIX, TrainingJob
from backforth.engines.pytorch.trainer import Trainer
from backforth.engines.pytorch.weights import build_model, load_weights, open_atomically, save_model

# Marian crops dev lines to this many tokens.
MAX_DEV_LENGTH = 1000
REPORTS_PER_VALIDATION = 5
# The other ranks wait for rank 0 while it converts the corpus.
COLLECTIVE_TIMEOUT = timedelta(hours=6)

log = logging.getLogger(__name__)


def train_model(
    job: TrainingJob, device: torch.device, stop_request: threading.Event
) -> Iterator[dict[str, Any]]:
    """Train until `max_updates` or `stop_request`, and yield reports of progress."""
    options, model = job.options, build_model(job.settings)
    if job.initial_weights:
        load_weights(model, job.initial_weights)
    elif not job.resume_update:
        model.initialize_parameters(options.seed)
    model.compiler.enabled = job.use_compiler
    trainer = Trainer(model, options, device, job.words_per_pass)
    corpus, dev_corpus = (
        Corpus(files, job.checkpoint_directory / f"ids-{name}", len(model.embedding))
        for name, files in (("train", job.train_files), ("dev", job.dev_files))
    )
    if trainer.rank == 0:
        corpus.convert_files()
        dev_corpus.convert_files()
    is_requested_anywhere(False)  # A barrier.
    dev = dev_corpus.read_all(MAX_DEV_LENGTH)
    position = Position()
    if job.resume_update:
        position = Position(*trainer.load_state(get_state_path(job, job.resume_update))["position"])

    def save_checkpoint() -> None:
        if trainer.rank == 0:
            with trainer.use_averages():
                save_model(model, job.get_checkpoint_path(trainer.update_count))
            with open_atomically(get_state_path(job, trainer.update_count)) as file:
                torch.save(trainer.get_state() | {"position": tuple(position)}, file)

    batches = corpus.iterate_batches(
        options.batch_words, options.max_pieces + 1, options.seed, position
    )
    report_interval = max(1, options.validate_every // REPORTS_PER_VALIDATION)
    loss, token_count, start_time = torch.zeros((), device=device), 0, time.perf_counter()
    while trainer.update_count != options.max_updates:
        if is_requested_anywhere(stop_request.is_set()):
            if trainer.update_count > job.resume_update:
                save_checkpoint()
            return
        batch, position = next(batches)
        loss += trainer.run_update(batch)
        token_count += len(batch[-1].ids)
        update = trainer.update_count
        is_due = update % options.validate_every == 0 or update == options.max_updates
        if update % report_interval and not is_due:
            continue
        report = {
            "update": update,
            "training_loss": trainer.sum_over_processes(loss) / token_count,
            "words_per_second": token_count / (time.perf_counter() - start_time),
        }
        yield report
        if is_due:
            dev_loss = trainer.validate(dev)
            save_checkpoint()
            yield report | {"dev_loss": dev_loss}
        loss, token_count, start_time = loss.zero_(), 0, time.perf_counter()


def get_state_path(job: TrainingJob, update: int) -> Path:
    return Path(f"{job.get_checkpoint_path(update)}{STATE_SUFFIX}")


def is_requested_anywhere(is_requested: bool) -> bool:
    """Reduce on the CPU, which does not wait for the GPU's queue."""
    flag = torch.tensor(int(is_requested))
    if distributed.is_initialized():
        distributed.all_reduce(flag)
    return bool(flag)


def print_event(event: dict[str, Any]) -> None:
    """One write, as all ranks share stdout."""
    os.write(sys.stdout.fileno(), f"{json.dumps(event)}\n".encode())


def exit_at_end_of_stdin() -> None:
    """torchrun's workers have their own sessions, and would outlive a killed parent."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def run_job(job: TrainingJob) -> None:
    torch.set_num_threads(job.thread_count)
    rank, device, backend = int(os.environ.get("LOCAL_RANK", "0")), torch.device("cpu"), "gloo"
    if job.process_count == 1:
        rank = 0  # The variable may come from the user's own launcher.
    if job.device_type == "cuda":
        device, backend = torch.device("cuda", rank), "cpu:gloo,cuda:nccl"
        torch.cuda.set_device(device)
    if job.process_count > 1:
        distributed.init_process_group(backend, timeout=COLLECTIVE_TIMEOUT)
    stop_request = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop_request.set())
    for event in train_model(job, device, stop_request):
        if rank == 0:
            print_event(event)
    if job.process_count > 1:
        is_requested_anywhere(False)  # Rank 0 may still be saving.
        distributed.destroy_process_group()


def main() -> None:
    threading.Thread(target=exit_at_end_of_stdin, daemon=True).start()
    logging.basicConfig(format="%(message)s")
    try:
        run_job(pickle.loads(Path(sys.argv[1]).read_bytes()))
    except Exception as error:
        log.exception("Training failed")
        print_event({"error": f"{type(error).__name__}: {error}"[:2000]})
        sys.exit(1)


if __name__ == "__main__":
    main()
