"""Marian as a peer, in float16 on a GPU. `command` runs its wheel, and takes a tool's name."""

import re
import shutil
import subprocess
from statistics import harmonic_mean

REPORT_UPDATES, REPORT_COUNT = 20, 4
# Marian indexes a tensor with 32 bits, which a whole update's logits would overflow.
PASS_COUNT = 4


def run_tool(command, tool, device, flags):
    """Return the log."""
    if device == "cuda":
        flags = flags | {"fp16": [], "workspace": -8000}  # All of the memory but 8 GB.
    else:
        flags = flags | {"cpu-threads": 1, "workspace": 128}
    arguments = [*command, tool]
    for name, value in flags.items():
        arguments += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
    result = subprocess.run(arguments, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise ChildProcessError("\n".join(result.stderr.splitlines()[-30:]))
    return result.stderr


def measure_training_speed(command, job, vocabulary):
    """Return target tokens a second, without the first interval, which has the start-up."""
    directory, options = job.checkpoint_directory / "marian", job.options
    shutil.rmtree(directory, ignore_errors=True)  # Marian would resume.
    directory.mkdir()
    flags = {name: value for name, value in job.settings.items() if value} | {
        "model": directory / "model.npz",
        "train-sets": job.train_files,
        "vocabs": [vocabulary] * 2,
        "tied-embeddings-all": [],
        "transformer-dropout": options.dropout,
        "label-smoothing": options.label_smoothing,
        "exponential-smoothing": 1 - options.average_decay,
        "learn-rate": options.learning_rate,
        "lr-warmup": options.warmup,
        "clip-norm": 0,
        "sync-sgd": [],
        "mini-batch-words": options.batch_words,
        "optimizer-delay": PASS_COUNT,
        "mini-batch": options.batch_words,
        "maxi-batch": 10,
        "max-length": options.max_pieces + 1,
        "shuffle-in-ram": [],
        "disp-freq": REPORT_UPDATES,
        "after": f"{REPORT_UPDATES * REPORT_COUNT}u",
    }
    log = run_tool(command, "train", job.device_type, flags)
    return harmonic_mean(map(float, re.findall(r"([\d.]+) words/s", log)[1:]))


def translate_file(command, device, weights, vocabulary, source, target, beam_size):
    """Sample if `beam_size` is None. Return the seconds spent after loading."""
    search = {"beam-size": beam_size, "normalize": 1}
    flags = (search if beam_size else {"beam-size": 1, "output-sampling": "full"}) | {
        "models": weights,
        "vocabs": [shutil.copy(vocabulary, vocabulary.with_suffix(".spm"))] * 2,
        "input": source,
        "output": target,
        "mini-batch": 256,
        "maxi-batch": 1000,
        "maxi-batch-sort": "src",
        "quiet-translation": [],
    }
    log = run_tool(command, "decode", device, flags)
    return float(re.search(r"Total time: ([\d.]+)s wall", log)[1])
