"""Check the PyTorch engine on a GPU against the CPU, and time it beside its peers.

    PYTHONPATH=workflow python benchmarks/gpu/run.py SOURCE TARGET OUTPUT_DIRECTORY

SOURCE and TARGET are a real bitext of at least 200,000 lines. The rows go to
OUTPUT_DIRECTORY/gpu.tsv. It needs Python 3.12, PyTorch 2.11, NumPy, PyYAML, SentencePiece and
sacreBLEU. A ratio is against the fastest peer that runs (Marian, transformers, CTranslate2), and
is empty if none does. Any other failure gives exit status 1, after the remaining parts have run.
"""

import argparse
import csv
import gzip
import json
import os
import pickle
import shlex
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from statistics import harmonic_mean

import numpy as np
import peer_marian
import sacrebleu
import torch
from correctness import CHECKS
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from backforth.engines.pytorch.settings import Hyperparameters, TrainingJob, build_settings
from backforth.engines.pytorch.weights import load_model

SCRIPTS = Path(__file__).parent
DEV_LINES = 2000
LAYERS = {"type": "transformer", "encoder_layers": 6, "decoder_layers": 6, "pre_norm": False}
# Shape, vocabulary size, learning rate and updates: enough for outputs of realistic lengths.
MODELS = {
    "base": (LAYERS | {"embedding": 512, "hidden": 2048, "heads": 8}, 88_000, 0.0007, 1500),
    "big": (LAYERS | {"embedding": 1024, "hidden": 4096, "heads": 16}, 32_000, 0.0004, 1000),
}
# Model, beam size, our line count and the peers'.
DECODINGS = {
    "gpu-sample": ("base", None, 1_000_000, 100_000),
    "gpu-beam": ("big", 4, 200_000, 50_000),
}
CTRANSLATE2_FLAGS = ["--batch-tokens=128000", "--workers=2"]
BATCH_WORDS = 25_000
COLUMNS = ["name", "model", "unit", "ours", "peer", "peer_speed", "ratio", "notes"]


def run_python(*arguments):
    """Return the process's stdout and its wall-clock seconds."""
    start_time = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    # A training exits when its stdin is closed.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        output = process.stdout.read().decode()
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, command)
    return output, time.perf_counter() - start_time


def prepare_data(files, size, directory):
    """Write the vocabulary, and training and dev files of ids."""
    directory.mkdir(parents=True, exist_ok=True)
    if not (directory / "vocabulary.model").exists():
        SentencePieceTrainer.train(
            input=files,
            model_prefix=directory / "vocabulary",
            vocab_size=size,
            model_type="bpe",
            eos_id=0,
            unk_id=1,
            bos_id=-1,
            minloglevel=2,
        )
    tokenizer = SentencePieceProcessor(str(directory / "vocabulary.model"))
    names = ["</s>", "<unk>", *map(str, range(2, size))]
    write_lines(directory / "ids.yml", (f"{name}: {index}" for index, name in enumerate(names)))
    for side, path in enumerate(files):
        lines = [" ".join(map(str, ids)) + "\n" for ids in tokenizer.encode(read_lines(path))]
        for name, part in (("train", lines[:-DEV_LINES]), ("dev", lines[-DEV_LINES:])):
            (directory / f"{name}{side}.gz").write_bytes(gzip.compress("".join(part).encode(), 1))


def read_lines(path):
    return path.read_text().removesuffix("\n").split("\n")


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))


def measure_matrix_rate(device):
    """Floating-point operations a second in bfloat16, on random data."""
    size, repeats = (8192, 200) if device == "cuda" else (64, 2)
    left, right = torch.randn(2, size, size, device=device, dtype=torch.bfloat16)
    for _ in range(2):
        start_time = time.perf_counter()
        for _ in range(repeats):
            product = left @ right
        product[0, 0].item()  # Waits for the device.
    return 2 * size**3 * repeats / (time.perf_counter() - start_time)


def build_job(name, directory, device="cuda"):
    shape, size, learning_rate, updates = MODELS[name]
    options = Hyperparameters(
        0.1, 0.1, learning_rate, updates // 2, BATCH_WORDS, 256, 0.99, updates, updates, 1
    )
    train, dev = ([directory / f"{part}{n}.gz" for n in (0, 1)] for part in ("train", "dev"))
    settings = build_settings(shape, size)
    return TrainingJob(
        settings, options, train, dev, directory, None, 0, device, use_compiler=device == "cuda"
    )


def count_operations(name, directory):
    """Matrix operations of a training step for each target token, without those of attention."""
    shape, size, *_ = MODELS[name]
    width, hidden = shape["embedding"], shape["hidden"]
    source_count, target_count = (
        np.fromfile(directory / f"ids-train-{side}.offsets", np.int64)[-1] for side in (0, 1)
    )
    # On each side, a layer has six square matrices and a feed-forward network.
    layers = shape["decoder_layers"] * width * (6 * width + 2 * hidden)
    return 6 * (layers * (1 + source_count / target_count) + width * size)


def time_training(name, directory, matrix_rate, device, marian):
    job, job_file = build_job(name, directory, device), directory / "job.pickle"
    job_file.write_bytes(pickle.dumps(job))
    output, seconds = run_python("-m", "backforth.engines.pytorch.training", job_file)
    events = [json.loads(line) for line in output.splitlines()]
    speeds = [event["words_per_second"] for event in events if "dev_loss" not in event]
    speed = harmonic_mean(speeds[1:])  # The first interval includes compilation.
    share = speed * count_operations(name, directory) / matrix_rate
    row_name = "gpu-train" if name == "base" else f"gpu-train-{name}"
    row = {"name": row_name, "model": name, "unit": "target tokens/s", "ours": speed}
    row["notes"] = (
        f"{share:.1%} of the matrix rate; {job.options.max_updates} updates in a process of "
        f"{seconds:.0f} s; dev loss {events[-1]['dev_loss']:.2f}"
    )

    def time_transformers():
        return float(run_python(SCRIPTS / "peer_training.py", job_file)[0]), ""

    def time_marian():
        return peer_marian.measure_training_speed(marian, job, directory / "ids.yml"), ""

    peers = {"transformers, bfloat16": time_transformers, "Marian, float16": marian and time_marian}
    return add_fastest_peer(row, peers)


def add_fastest_peer(row, peers):
    """Each value of `peers` is None, or a function that returns a speed and a description."""
    speeds, notes = {}, [row["notes"]]
    for peer in filter(peers.get, peers):
        try:
            speeds[peer], description = peers[peer]()
            notes.append(f"{peer}: {speeds[peer]:.0f} {row['unit']}{description}")
        except (subprocess.CalledProcessError, ChildProcessError, ImportError) as error:
            print(f"{peer} did not run: {error}", file=sys.stderr)
            notes.append(f"{peer} did not run")
    if peer := max(speeds, key=speeds.get, default=None):
        row = row | {"peer": peer, "peer_speed": speeds[peer], "ratio": row["ours"] / speeds[peer]}
    return row | {"notes": "; ".join(notes)}


def convert_to_ctranslate2(weights, directory):
    from ctranslate2.converters import MarianConverter

    tokenizer = SentencePieceProcessor(str(directory / "vocabulary.model"))
    converted, copy = directory / "ctranslate2", directory / "with-positions.npz"
    np.savez(copy, **np.load(weights), Wpos=load_model(weights).position_encodings.numpy())
    MarianConverter(str(copy), [str(directory / "ids.yml")]).convert(str(converted), force=True)
    pieces = tokenizer.id_to_piece(list(range(len(tokenizer))))
    (converted / "shared_vocabulary.json").write_text(json.dumps(pieces))
    return converted


def time_decoding(row_name, files, output_directory, device, marian):
    name, beam_size, line_count, peer_line_count = DECODINGS[row_name]
    flags = [f"--beam={beam_size}"] if beam_size else []
    directory, (sources, references) = output_directory / name, map(read_lines, files)
    weights = directory / f"model.iter{MODELS[name][-1]}.npz"
    input_file, output_file = directory / "input.txt", directory / "output.txt"
    paths = directory / "vocabulary.model", input_file, output_file

    def translate(engine, model, lines, *more_flags):
        write_lines(input_file, lines)
        command = [SCRIPTS / "translate.py", engine, model, *paths, f"--device={device}"]
        output, seconds = run_python(*command, *flags, *more_flags)
        return read_lines(output_file), float(output), seconds

    def describe(outputs):
        """The dev lines come first in each input."""
        bleu = sacrebleu.corpus_bleu(outputs[:DEV_LINES], [references[-DEV_LINES:]]).score
        return f"BLEU {bleu:.2f}, {np.mean([len(line.split()) for line in outputs]):.1f} words/line"

    lines = list(islice(cycle(sources[-DEV_LINES:] + sources[:-DEV_LINES]), line_count))
    outputs, _, seconds = translate("ours", weights, lines)
    assert len(outputs) == line_count
    row = {"name": row_name, "model": name, "unit": "lines/s", "ours": line_count / seconds}
    notes = [f"{line_count} lines in a process of {seconds:.1f} s, {describe(outputs)}"]
    if flags:
        notes += [
            f"float32: {describe(translate('ours', weights, lines[:DEV_LINES], '--exact')[0])}"
        ]

    def summarize_peer(seconds):
        description = f" on {peer_line_count} lines, {describe(read_lines(output_file))}"
        return peer_line_count / seconds, description

    def time_ctranslate2():
        model = convert_to_ctranslate2(weights, directory)
        _, seconds, _ = translate("ctranslate2", model, lines[:peer_line_count], *CTRANSLATE2_FLAGS)
        return summarize_peer(seconds)

    def time_marian():
        write_lines(input_file, lines[:peer_line_count])
        seconds = peer_marian.translate_file(marian, device, weights, *paths, beam_size)
        return summarize_peer(seconds)

    peers = {"CTranslate2, float16": time_ctranslate2, "Marian, float16": marian and time_marian}
    return add_fastest_peer(row | {"notes": "; ".join(notes)}, peers)


def shrink_work():
    """Make the work small enough to test this script on a CPU."""
    global BATCH_WORDS, DEV_LINES
    BATCH_WORDS, DEV_LINES = 200, 20
    os.environ["OMP_NUM_THREADS"] = "1"  # On a busy CPU, threads slow tiny operations.
    shape = LAYERS | {"embedding": 16, "hidden": 32, "heads": 2}
    MODELS.update(dict.fromkeys(MODELS, (shape, 300, 0.01, 10)))
    for name, (model, beam_size, *_) in DECODINGS.items():
        DECODINGS[name] = (model, beam_size, 40, 20)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "target", "output_directory"):
        parser.add_argument(name, type=Path)
    parts = ["correctness", "gpu-train", *DECODINGS]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--device", default="cuda", help="`cpu` tests this script at a tiny size")
    parser.add_argument("--marian", type=shlex.split, help="a command, such as `pymarian`")
    arguments = parser.parse_args()
    files, directory = [arguments.source, arguments.target], arguments.output_directory
    device, marian, failures = arguments.device, arguments.marian, []
    if device == "cpu":
        shrink_work()

    def run_part(function, *arguments):
        try:
            return function(*arguments)
        except Exception as error:
            traceback.print_exc()
            failures.append(error)

    def check_correctness(name):
        subprocess.run([sys.executable, SCRIPTS / "correctness.py", device, name], check=True)

    with ThreadPoolExecutor(8 if device == "cuda" else 1) as pool:
        for name, (_, size, *_) in MODELS.items():
            pool.submit(run_part, prepare_data, files, size, directory / name)
        for name in CHECKS if "correctness" in arguments.only else []:
            pool.submit(run_part, check_correctness, name)
    matrix_rate = measure_matrix_rate(device)
    device_name = torch.cuda.get_device_name() if device == "cuda" else device
    print(f"{device_name}: {matrix_rate / 1e12:.0f} TFLOP/s", flush=True)
    with (directory / "gpu.tsv").open("w", buffering=1) as file:
        writer = csv.DictWriter(file, COLUMNS, delimiter="\t", lineterminator="\n")
        writer.writeheader()

        def write_row(measure, *arguments):
            row = measure(*arguments, device, marian)
            row = {k: round(float(v), 2) if isinstance(v, float) else v for k, v in row.items()}
            writer.writerow(row)
            print(row, flush=True)

        # A decoding row needs the model that its training row leaves.
        for row_name, (name, *_) in DECODINGS.items():
            if {"gpu-train", row_name} & set(arguments.only):
                run_part(write_row, time_training, name, directory / name, matrix_rate)
            if row_name in arguments.only:
                run_part(write_row, time_decoding, row_name, files, directory)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
