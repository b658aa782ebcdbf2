"""Check the compiled engine on a device against eager float32 on the CPU.

Usage: python correctness.py cuda|cpu post-norm|pre-norm|lm|rnn|float16|distributed|sampling
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from backforth.engines.pytorch import trainer as trainer_module
from backforth.engines.pytorch.inference import Predictor
from backforth.engines.pytorch.sequences import Ragged
from backforth.engines.pytorch.settings import Hyperparameters, build_settings
from backforth.engines.pytorch.trainer import Trainer
from backforth.engines.pytorch.weights import build_model, load_model, save_model

CPU = torch.device("cpu")
VOCABULARY_SIZE = 100
SHAPE = {"embedding": 64, "hidden": 128, "encoder_layers": 1, "decoder_layers": 2, "heads": 2}
ARCHITECTURES = {
    "post-norm": {"type": "transformer", "pre_norm": False},
    "pre-norm": {"type": "transformer", "pre_norm": True},
    "lm": {"type": "lm", "pre_norm": False},
    "rnn": {"type": "rnn", "decoder_layers": 1},
    # As on a GPU before Ampere: loss scaling and padded attention.
    "float16": {"type": "transformer", "pre_norm": False},
    # DistributedDataParallel and NCCL, with one process.
    "distributed": {"type": "transformer", "pre_norm": False},
}
CHECKS = [*ARCHITECTURES, "sampling"]
OPTIONS = Hyperparameters(0.1, 0.1, 0.01, 30, 2000, 16, 0.9, 1000, None, 1)
failures = []


def report(name, value, limit):
    print(f"{name}: {value:.2g} (at most {limit})", flush=True)
    if not value <= limit:
        failures.append(name)


def draw_lines(rng, count):
    return [rng.integers(2, VOCABULARY_SIZE, rng.integers(1, 9)).tolist() for _ in range(count)]


def compute_gradient(trainer, batch):
    trainer.run_update(batch)
    return torch.cat([each.grad.flatten() for each in trainer.model.parameters()]).cpu()


def check_architecture(name, device, path):
    """Train a copy task on `device`, then compare scores, gradients and beam search."""
    if name == "float16":
        trainer_module.has_flash_attention = lambda _: False
    if name == "distributed":
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        torch.distributed.init_process_group(backend, f"file://{path}.store", world_size=1, rank=0)
    rng, side_count = np.random.default_rng(1), 1 if name == "lm" else 2
    model = build_model(build_settings(SHAPE | ARCHITECTURES[name], VOCABULARY_SIZE))
    model.initialize_parameters(1)
    model.compiler.enabled = True
    trainer = Trainer(model, OPTIONS, device)
    for _ in range(200):
        trainer.run_update([Ragged.from_lines(draw_lines(rng, 200))] * side_count)
    report(f"{name}: compilation failures", not model.compiler.enabled, 0)
    report(f"{name}: gradient error against plain kernels", trainer.kernel_error or 0, 0.1)
    save_model(model, path)

    # Unrelated sides give large gradients and scores that depend on every weight.
    sides = [draw_lines(rng, 200) for _ in range(side_count)]
    batch, reference = list(map(Ragged.from_lines, sides)), Trainer(load_model(path), OPTIONS, CPU)
    masks, rows = trainer.draw_masks(200)
    reference.draw_masks = lambda _: (masks.cpu(), rows)
    actual, expected = (compute_gradient(each, batch) for each in (trainer, reference))
    report(f"{name}: relative gradient error", (actual - expected).norm() / expected.norm(), 0.1)

    on_cpu = Predictor(path, CPU)
    actual, expected = (
        np.concatenate(each.score(sides)) for each in (Predictor(path, device, exact=True), on_cpu)
    )
    report(f"{name}: log probability error", np.abs(actual - expected).max(), 0.001)
    if name != "lm":
        predictor = Predictor(path, device)
        predictor.model.compiler.enabled = True
        actual, expected = (each.decode(sides[0], [30] * 200, 4) for each in (predictor, on_cpu))
        share = np.mean([a != b for a, b in zip(actual, expected, strict=True)])
        report(f"{name}: share of different beam outputs", share, 0.03)
        has_fallen_back = predictor.search_model.graphs.enabled != (device.type == "cuda")
        report(f"{name}: CUDA graph failures", has_fallen_back, 0)


def check_sampling(device, path, size=88_000, count=50_000):
    """Sample from (0.6, 0.2, 0.1) and a floor of 0.1. Marian draws about 0.02% from the floor."""
    model = build_model(build_settings(SHAPE | ARCHITECTURES["post-norm"], size))
    model.initialize_parameters(1)
    with torch.no_grad():
        model.embedding.zero_()
        model.output_bias.fill_(0.1 / size)[2:5] = torch.tensor([0.6, 0.2, 0.1])
        model.output_bias.log_()
    save_model(model, path)
    count = count if device.type == "cuda" else 2000
    ids = np.concatenate(Predictor(path, device).decode([[2]] * count, [1] * count, None))
    shares = np.bincount(ids, minlength=5)[2:5] / count
    report("sampling: share of the floor", 1 - shares.sum(), 0.001)
    error = np.abs(shares - np.array([6, 2, 1]) / 9).max()
    report("sampling: error in the head", error, round(2 / count**0.5, 3))


if __name__ == "__main__":
    device_name, check_name = sys.argv[1:]
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as directory:
        if check_name == "sampling":
            check_sampling(torch.device(device_name), Path(directory, "model.npz"))
        else:
            check_architecture(check_name, torch.device(device_name), Path(directory, "model.npz"))
    sys.exit(f"Over the limit: {'; '.join(failures)}" if failures else 0)
