"""`decoding: sample` draws Marian's distribution, whichever decoder runs it."""

from itertools import chain
from pathlib import Path

import numpy as np
import pytest

from backforth.config.architectures import BUILT_IN_ARCHITECTURES
from backforth.config.training import MAX_EXACT_CANDIDATES, Decoding, TrainingConfig
from backforth.engines.base import TrainingTask, get_engine
from backforth.engines.ctranslate2 import sampling
from backforth.engines.ctranslate2.conversion import convert_model
from backforth.engines.ctranslate2.decoder import Transformer
from backforth.models.train import run_training
from backforth.text.token_ids import find_mix_files, read_ids, write_ids
from support.jobs import execute_job, make_context
from support.project import TINY

VOCABULARY_SIZE = 88_000
SAMPLE = Decoding(beam=None)
# The first id, the size and the total probability of each group of pieces: three frequent
# pieces, a band at Marian's threshold, and the floor that label smoothing leaves.
GROUPS = np.array([(2, 1, 0.5), (3, 1, 0.2), (4, 1, 0.1), (5, 10_000, 0.1), (10_005, 77_995, 0.1)])
FIRST_IDS, SIZES, MASSES = GROUPS.T


def compute_marian_shares(sizes, masses):
    """Integrate, for each group, the probability that it holds the largest noisy score."""
    scores = np.linspace(-4, 12, 200_001)[:, None]
    uniforms = np.exp(-np.exp(np.log(masses / sizes) - scores))
    log_cdfs = sizes * np.log(np.clip((uniforms - 1e-5) / (1 - 2e-5), 1e-300, 1))
    others = np.exp(log_cdfs.sum(axis=1, keepdims=True) - log_cdfs)
    return (np.diff(np.exp(log_cdfs), axis=0) * others[1:]).sum(axis=0)


def write_constant_model(pre_norm):
    """Return a transformer that predicts GROUPS at every step, and never ends a line."""
    changes = {"embedding": 4, "max_updates": 1, "pre_norm": pre_norm}
    recipe = TrainingConfig(**BUILT_IN_ARCHITECTURES["transformer-base"] | TINY | changes)
    text, weights = [write_ids(Path("text"), [[2, 3]])] * 2, Path("model.npz")
    task = TrainingTask(recipe, text, text, 1, VOCABULARY_SIZE, 1, Path("checkpoints"))
    run_training(task, weights, make_context())
    arrays = dict(np.load(weights))
    arrays["Wemb"][:] = 0
    logits = np.repeat(np.log(MASSES / SIZES), SIZES.astype(int))
    arrays["decoder_ff_logit_out_b"][0] = [-100, -100, *logits]
    np.savez(weights, **arrays)
    return weights


def assert_shares(outputs, expected):
    groups = np.searchsorted(FIRST_IDS, list(chain(*outputs)), "right") - 1
    counts, total = np.bincount(groups, minlength=len(expected)), len(groups)
    assert total > 1500
    deviations = np.sqrt(total * expected * (1 - expected))
    assert (np.abs(counts - total * expected) <= 4 * deviations + 1).all(), counts / total


@pytest.mark.parametrize(
    ("decoder_name", "pre_norm"),
    [("marian", False), ("marian", True), ("ctranslate2", False), ("pytorch", True)],
)
def test_tail_share_and_head_frequencies_at_88000_pieces(decoder_name, pre_norm):
    if decoder_name == "pytorch":
        pytest.importorskip("torch")
    weights, context = write_constant_model(pre_norm), make_context()
    if decoder_name == "ctranslate2":
        convert_model(weights, VOCABULARY_SIZE, Path("converted"), Path())
        decoder = Transformer(Path("converted"), context)
    else:
        decoder = get_engine(decoder_name).load_decoder(weights, VOCABULARY_SIZE, context)
    expected = compute_marian_shares(SIZES, MASSES)
    assert expected[-1] < 0.001 < 0.04 < expected[-2] < 0.06
    lines = [[2]] * (300 if (decoder_name, pre_norm) == ("marian", False) else 100)
    assert_shares(decoder.decode(lines, SAMPLE, 1), expected)
    top_3 = decoder.decode(lines, Decoding(beam=None, top_k=3), 1)
    assert_shares(top_3, np.array([5, 2, 1, 0, 0]) / 8)


@pytest.mark.parametrize("tail_mass", [0.001, 0.01, 0.1, 0.9])
def test_few_candidates_make_the_exact_softmax_marians_distribution(tail_mass):
    masses = np.array([1 - tail_mass, tail_mass])
    shares = compute_marian_shares(np.array([1, MAX_EXACT_CANDIDATES - 1]), masses)
    assert np.abs(shares - masses).max() < 0.01


def test_a_line_restarts_from_its_prefix_after_a_rejection(make_train_spec, monkeypatch):
    """With a large epsilon most samples are rejected, and the likeliest piece mostly wins."""
    spec = make_train_spec(max_updates=100)
    execute_job(spec)
    convert_model(spec.directory / "model.npz", 500, Path("converted"), Path())
    decoder = Transformer(Path("converted"), make_context())
    sources = read_ids(find_mix_files(spec.dev)[0], 4)
    greedy = decoder.decode(sources, Decoding(beam=1), 1)
    assert not any(map(list.__eq__, decoder.decode(sources, SAMPLE, 1), greedy, strict=True))
    monkeypatch.setattr(Decoding, "needs_bounded_noise", lambda *_: True)
    monkeypatch.setattr(sampling, "SAMPLING_EPSILON", 20)
    assert sum(map(list.__eq__, decoder.decode(sources, SAMPLE, 1), greedy, strict=True)) >= 2
