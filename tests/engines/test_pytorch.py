"""The PyTorch engine against Marian, and against plain reference implementations."""

# ruff: noqa: E402

import ast
import gzip
import random
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch", reason="needs the `pytorch` extra")

from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from backforth.config.training import Decoding, TrainingConfig
from backforth.engines.base import TrainingTask
from backforth.engines.marian import engine as marian
from backforth.engines.pytorch import corpus, engine, sampling, search, weights
from backforth.engines.pytorch.inference import Predictor
from backforth.engines.pytorch.sequences import Ragged
from backforth.engines.pytorch.settings import build_settings
from backforth.engines.pytorch.trainer import Trainer
from backforth.engines.pytorch.training import train_model
from backforth.engines.validation_log import Validation, get_checkpoint_path
from backforth.errors import BackforthError
from support.jobs import make_context

CPU, SIZE = torch.device("cpu"), 20
RECIPE = TrainingConfig(
    type="transformer",
    embedding=16,
    hidden=24,
    encoder_layers=2,
    decoder_layers=2,
    heads=2,
    pre_norm=False,
    dropout=0,
    label_smoothing=0.1,
    learning_rate=0.01,
    warmup=4,
    batch_words=1000,
    max_pieces=8,
    average_decay=0.3,
    validate_every=12,
    patience=10,
    max_updates=12,
)
ARCHITECTURES = {
    "post-norm": {},
    "pre-norm": {"pre_norm": True},
    "lm": {"type": "lm"},
    "rnn": {"type": "rnn"},
}
rng = random.Random(1)
SOURCES = [rng.choices(range(2, SIZE), k=rng.randint(1, 10)) for _ in range(40)]
TARGETS = [ids[::-1][: rng.randint(1, 10)] for ids in SOURCES]


def write_side(name, lines):
    text = "".join(" ".join(map(str, ids)) + "\n" for ids in lines)
    Path(name).write_bytes(gzip.compress(text.encode()))
    return Path(name)


def make_task(name, start_from=None, **changes):
    recipe = RECIPE.model_copy(update=changes)
    files = [write_side("source.gz", SOURCES), write_side("target.gz", TARGETS)]
    files = files[recipe.type == "lm" :]
    Path(name).mkdir()
    return TrainingTask(recipe, files, files, len(SOURCES), SIZE, 1, Path(name), 0, start_from)


def make_job(task):
    return engine.create_trainer(task, make_context()).job


def train_in_process(task):
    """Return the final dev loss, without the seconds that a new process takes to start."""
    return list(train_model(make_job(task), CPU, threading.Event()))[-1]["dev_loss"]


def create_model(size=SIZE, **changes):
    model = weights.build_model(build_settings(RECIPE.model_dump() | changes, size))
    model.initialize_parameters(1)
    return model


def save_random_model(has_unit_scales=False, **changes):
    """No two vectors are equal, so that a misplaced parameter changes the scores."""
    model, generator = create_model(**changes), torch.Generator().manual_seed(1)
    for name, view in model.get_marian_views().items():
        if not (has_unit_scales and ("_gamma" in name or "_ln_scale" in name)):
            view.detach().add_(0.2 * torch.randn(view.shape, generator=generator))
    weights.save_model(model, Path("random.npz"))
    return Path("random.npz")


def train_with_marian(task):
    events = list(marian.create_trainer(task, make_context()).train())
    return [event for event in events if isinstance(event, Validation)][-1].dev_loss


def score_per_piece(scorer, path, changes):
    sides = [SOURCES, TARGETS][changes.get("type") == "lm" :]
    return np.array(scorer.score(path, SIZE, sides, make_context())) / [len(t) + 1 for t in TARGETS]


def read_weights(task, update=12):
    return dict(np.load(get_checkpoint_path(task.checkpoint_directory, update)))


@pytest.mark.parametrize("changes", ARCHITECTURES.values(), ids=ARCHITECTURES)
def test_training_and_scoring_equal_marians(changes):
    """The corpus is one batch, so the schedule, Adam, smoothing and averaging decide the result.

    Marian's gradient of layer normalisation is exact only while all scales are equal, so they
    start at 1 and the learning rate is small.
    """
    changes = changes | {"learning_rate": 0.002}
    start = save_random_model(has_unit_scales=True, **changes)
    ours, theirs = (make_task(name, start, **changes) for name in ("ours", "theirs"))
    assert train_in_process(ours) == pytest.approx(train_with_marian(theirs), abs=1e-3)
    their_model = get_checkpoint_path(theirs.checkpoint_directory, 12)
    for path in (save_random_model(**changes), their_model):
        actual, expected = (score_per_piece(each, path, changes) for each in (engine, marian))
        assert actual == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["transformer", "rnn"])
def test_initial_parameters_have_marians_distributions(kind):
    """The first update has a learning rate of 0."""
    shape = {"type": kind, "embedding": 64, "hidden": 96}
    task = make_task("marian", max_updates=1, validate_every=1, **shape)
    train_with_marian(task)
    expected = read_weights(task, 1)
    for name, view in create_model(**shape).get_marian_views().items():
        assert view.abs().max().item() == pytest.approx(np.abs(expected[name]).max(), rel=0.05), (
            name
        )


def search_beam_plainly(predictor, source, limit, beam_size):
    beam, finished = [(0.0, [])], []
    while beam:
        candidates = [
            [*ids, piece] for _, ids in beam for piece in range(0 if ids else 2, SIZE) if piece != 1
        ]
        scores = predictor.score([[source] * len(candidates), candidates])
        ranked = sorted(((sum(s[:-1]), c) for s, c in zip(scores, candidates, strict=True)))
        best = ranked[::-1][: beam_size - len(finished)]
        beam = [(score, ids) for score, ids in best if ids[-1] and len(ids) < limit]
        finished += [(score / len(ids), ids) for score, ids in best if (score, ids) not in beam]
    return [piece for piece in max(finished)[1] if piece]


@pytest.mark.parametrize("name", ["post-norm", "pre-norm", "rnn"])
def test_beam_search_equals_a_plain_implementation(name, monkeypatch):
    monkeypatch.setattr("backforth.engines.pytorch.transformer.CACHE_INCREMENT", 1)
    task = make_task("model", max_updates=40, validate_every=40, **ARCHITECTURES[name])
    train_in_process(task)
    predictor = Predictor(get_checkpoint_path(task.checkpoint_directory, 40), CPU)
    sources, limits = SOURCES[:10], [2, 14] * 5
    for beam_size in (1, 3):
        expected = [
            search_beam_plainly(predictor, *c, beam_size) for c in zip(sources, limits, strict=True)
        ]
        assert predictor.decode(sources, limits, beam_size) == expected
        assert len({len(ids) for ids in expected}) > 2
    assert predictor.decode(sources, limits, None, 1) == predictor.decode(sources, limits, 1)


def test_block_search_finds_the_top_k():
    logits = torch.randn(50, 1280, generator=torch.Generator().manual_seed(1))
    for k in (1, 4, 200):
        maxima, _ = sampling.summarize_blocks(logits)
        assert torch.equal(sampling.find_top_k(logits, maxima, k)[1], logits.topk(k).indices)


def test_rejection_sampling_equals_bounded_gumbel_max(monkeypatch):
    """With a large epsilon, both differ from the softmax by far more than the sampling error."""
    epsilon, count, generator = 0.01, 20_000, torch.Generator().manual_seed(1)
    monkeypatch.setattr(sampling, "GUMBEL_EPSILON", epsilon)
    probabilities = torch.full((256,), 0.3 / 252)
    probabilities[[3, 127, 128, 255]] = torch.tensor([0.4, 0.2, 0.08, 0.02])
    logits = probabilities.log().expand(count, -1)
    uniforms = torch.rand(count, 3 * sampling.PROPOSAL_COUNT, generator=generator)
    actual = sampling.sample_softmax(logits, sampling.summarize_blocks(logits)[1], uniforms)[:, 0]
    bounded = torch.rand(logits.shape, generator=generator) * (1 - epsilon)
    expected = (logits - bounded.log().neg().log()).argmax(1)
    shares = [ids.bincount(minlength=256) / count for ids in (actual, expected)]
    torch.testing.assert_close(*shares, rtol=0, atol=0.012)
    assert shares[0][3] > 0.5


@pytest.mark.parametrize("kind", ["transformer", "rnn"])
def test_replaying_a_recorded_step_equals_running_it(kind, monkeypatch):
    """Like a CUDA graph, the replay repeats the recorded operators on the recorded tensors."""
    calls = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            assert operator != torch.ops.aten._local_scalar_dense.default
            is_write = operator._schema.is_mutable
            result = args[0] if is_write else operator(*args, **kwargs)
            calls.append((operator, args, kwargs, None if is_write or operator.is_view else result))
            return result

    def replay_calls():
        for operator, args, kwargs, recorded in calls:
            result = operator(*args, **kwargs)
            if recorded is not None:
                for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                    old.copy_(new)

    def capture_graph(function):
        calls.clear()
        with Recorder():
            function()
        return replay_calls

    monkeypatch.setattr(search, "STEPS_PER_GRAPH", 7)
    predictor = Predictor(save_random_model(type=kind), CPU)
    predictor.search_model.bias[0] -= 2
    graphs = predictor.search_model.graphs
    graphs._capture_graph = capture_graph
    for beam_size in (None, 3):
        # One line, so that both schedules draw the same uniforms.
        graphs.enabled = False
        expected = predictor.decode(SOURCES[: beam_size or 1], [20, 9, 3], beam_size, seed=2)
        graphs.enabled = True
        assert (
            predictor.decode(SOURCES[: beam_size or 1], [20, 9, 3], beam_size, seed=2) == expected
        )
        assert graphs.enabled
        assert len(expected[0]) > 7


def test_sampling_draws_marians_distribution():
    """An exact sampler would draw a tenth of its pieces from the label-smoothing floor."""
    size, count = 88_000, 2000
    model = create_model(size)
    model.embedding.data.zero_()
    model.output_bias.data.fill_(0.1 / size)[2:5] = torch.tensor([0.6, 0.2, 0.1])
    model.output_bias.data.log_()
    weights.save_model(model, Path("model.npz"))
    predictor = Predictor(Path("model.npz"), CPU)
    predictor.batch_tokens = 1000

    def sample(seed, top_k=None, line_count=count):
        return np.ravel(predictor.decode([[2]] * line_count, [1] * line_count, None, top_k, seed))

    shares = np.bincount(sample(1))[2:5] / count
    assert shares.sum() > 0.997
    assert shares == pytest.approx([6 / 9, 2 / 9, 1 / 9], abs=0.03)
    assert set(sample(1, 2, 100)) == {2, 3}
    assert list(sample(1, None, 50)) == list(sample(1, None, 50)) != list(sample(2, None, 50))


@given(
    st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12)), min_size=1, max_size=60),
    st.integers(1, 40),
)
def test_batches_hold_each_pair_once_and_end_just_over_batch_words(pairs, batch_words):
    lengths = np.array(pairs).T
    batches = corpus.cut_batches(lengths, batch_words, 10)
    assert sorted(i for b in batches for i in b) == [i for i, p in enumerate(pairs) if max(p) <= 10]
    for batch in batches[:-1]:
        assert lengths[0, batch[:-1]].sum() <= batch_words < lengths[0, batch].sum()


@pytest.mark.parametrize("max_shuffled_lines", [0, 100])
def test_an_epoch_has_every_pair_and_resumes_at_any_batch(max_shuffled_lines, monkeypatch):
    monkeypatch.setattr(corpus, "MAX_SHUFFLED_LINES", max_shuffled_lines)
    monkeypatch.setattr(corpus, "READ_BYTES", 50)
    data = corpus.Corpus(make_task("unused").data, Path("ids"), SIZE)
    data.convert_files()

    def read_epochs(start):
        for batch, position in data.iterate_batches(1, 99, 1, start):
            if position.epoch == 2:
                return
            yield [side.ids[:-1].tolist() for side in batch], position

    pairs, positions = zip(*read_epochs(corpus.Position()), strict=True)
    assert sorted(pairs[:40]) == sorted(map(list, zip(SOURCES, TARGETS, strict=True)))
    assert pairs[:40] != pairs[40:]
    for index in (0, 9, 39, 55):
        assert [pair for pair, _ in read_epochs(positions[index])] == list(pairs[index + 1 :])


def test_a_stopped_training_resumes_to_the_same_bits():
    changes = {"dropout": 0.1, "batch_words": 50, "validate_every": 5, "max_updates": 40}
    whole, parts = (make_task(name, **changes) for name in ("whole", "parts"))
    train_in_process(whole)
    trainer = engine.create_trainer(parts, make_context())
    for _ in trainer.train():
        trainer.request_stop()
    last = max(parts.checkpoint_directory.glob("*.npz"), key=lambda path: path.stat().st_mtime_ns)
    step = int(last.stem.removeprefix("model.iter"))
    assert step < 40
    assert engine.is_checkpoint_complete(last)
    train_in_process(replace(parts, resume_step=step))
    np.testing.assert_equal(read_weights(parts, 40), read_weights(whole, 40))
    state = Path(f"{last}.state.pt")
    state.write_bytes(state.read_bytes()[:-100])
    assert not engine.is_checkpoint_complete(last)


def test_two_processes_make_the_updates_of_one_and_stop_together():
    """Batches have one to several lines, so a process gets from none to several passes."""
    changes = {"dropout": 0.1, "batch_words": 7}
    expected = train_in_process(make_task("one", **changes))
    task = make_task("two", max_updates=None, **changes)
    job = replace(make_job(task), process_count=2, words_per_pass=4)
    trainer, losses = engine.TrainingProcesses(job, Path()), []
    for event in trainer.train():
        if isinstance(event, Validation):
            losses.append(event.dev_loss)
        elif event.update == 14:
            trainer.request_stop()
    assert losses[0] == pytest.approx(expected, abs=1e-4)
    checkpoints = list(task.checkpoint_directory.glob("*.npz"))
    assert len(checkpoints) > 1
    assert all(map(engine.is_checkpoint_complete, checkpoints))
    assert not psutil.Process().children(recursive=True)


def test_attention_dropout_is_seeded_and_applies_only_to_training():
    flags = {"transformer-dropout-attention": 0.5}
    plain, first, second = (
        train_in_process(make_task(name, marian=value))
        for name, value in (("plain", {}), ("first", flags), ("second", flags))
    )
    assert plain != first == second
    scores = [score_per_piece(engine, save_random_model(marian=each), {}) for each in ({}, flags)]
    np.testing.assert_equal(*scores)


def compute_gradient(trainer):
    trainer.run_update([Ragged.from_lines(side) for side in (SOURCES, TARGETS)])
    return torch.cat([parameter.grad.flatten() for parameter in trainer.model.parameters()])


@pytest.mark.parametrize("kind", ["transformer", "rnn"])
def test_out_of_memory_gives_smaller_passes_and_the_same_update(kind):
    options = make_job(make_task("job", dropout=0.1, batch_words=9000, max_pieces=10)).options
    roomy, limited = (Trainer(create_model(type=kind), options, CPU) for _ in range(2))

    def limit_memory(_, arguments):
        if len(arguments[0][0].ids) > 50:
            raise torch.OutOfMemoryError

    limited.model.register_forward_pre_hook(limit_memory)
    torch.testing.assert_close(
        compute_gradient(limited), compute_gradient(roomy), rtol=0, atol=1e-3
    )
    assert limited.pass_tokens < 200


def test_out_of_memory_gives_smaller_batches_and_the_same_translations(monkeypatch):
    predictor = Predictor(save_random_model(), CPU)
    expected = predictor.decode(SOURCES, [5] * 40, 2)

    def limit_memory(model, source, limits, beam_size):
        if len(limits) > 6:
            raise torch.OutOfMemoryError
        return search.BeamSearch(model, source, limits, beam_size)

    monkeypatch.setattr("backforth.engines.pytorch.inference.BeamSearch", limit_memory)
    assert predictor.decode(SOURCES, [5] * 40, 2) == expected


@pytest.mark.parametrize("is_broken", [False, True])
def test_compilation_or_its_failure_leaves_the_update_unchanged(is_broken, monkeypatch, caplog):
    def compile_graph(graph, inputs):
        if is_broken:
            raise RuntimeError("no C compiler")
        return graph

    original = torch.compile
    monkeypatch.setattr(torch, "compile", lambda f, **k: original(f, backend=compile_graph, **k))
    options = make_job(make_task("job", dropout=0.1, max_pieces=10)).options
    eager, compiled = (Trainer(create_model(), options, CPU) for _ in range(2))
    compiled.model.compiler.enabled = True
    torch.testing.assert_close(
        compute_gradient(compiled), compute_gradient(eager), rtol=0, atol=1e-3
    )
    assert ("torch.compile failed" in caplog.text) == is_broken


@pytest.mark.parametrize("is_wrong", [False, True])
def test_kernels_that_give_another_gradient_are_turned_off(is_wrong, monkeypatch, caplog):
    def compile_function(function, **_):
        return lambda *arguments: function(*arguments) * (1.5 if is_wrong else 1)

    monkeypatch.setattr(torch, "compile", compile_function)
    options = make_job(make_task("job", dropout=0.1, max_pieces=10)).options
    eager, checked = (Trainer(create_model(), options, CPU) for _ in range(2))
    checked.model.compiler.enabled = True
    assert torch.equal(compute_gradient(checked), compute_gradient(eager))
    assert ("plain kernels" in caplog.text) == is_wrong != checked.model.compiler.enabled


def test_a_graph_that_gives_other_translations_is_turned_off(caplog):
    predictor = Predictor(save_random_model(), CPU)
    expected = predictor.decode(SOURCES, [9] * 40, 2)
    predictor.search_model.graphs.enabled = True
    predictor.search_model.graphs._capture_graph = lambda _: lambda: None
    assert predictor.decode(SOURCES, [9] * 40, 2) == expected
    assert "CUDA graphs failed" in caplog.text


def test_unsupported_flags_and_models_are_refused_by_name():
    with pytest.raises(BackforthError, match="clip-norm"):
        engine.create_trainer(make_task("job", marian={"clip-norm": 1}), make_context())
    model = create_model()
    model.settings = {**model.settings, "transformer-decoder-autoreg": "rnn"}
    weights.save_model(model, Path("model.npz"))
    with pytest.raises(BackforthError, match=r"model\.npz: transformer-decoder-autoreg"):
        engine.load_decoder(Path("model.npz"), SIZE, make_context())


def test_the_decoder_limits_each_output_by_its_own_source():
    model = create_model()
    model.output_bias.data[0] = -100
    weights.save_model(model, Path("model.npz"))
    decoder = engine.load_decoder(Path("model.npz"), SIZE, make_context())
    for beam_size in (None, 2):
        outputs = decoder.decode([[2], [2] * 5], Decoding(beam=beam_size), 1)
        assert list(map(len, outputs)) == [16, 28]


def test_the_core_needs_only_python_312_torch_numpy_and_yaml():
    for path in set(Path(engine.__file__).parent.glob("*.py")) - {Path(engine.__file__)}:
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 12))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = getattr(node, "module", node.names[0].name)
                allowed = {*sys.stdlib_module_names, "torch", "numpy", "yaml"}
                assert name.split(".")[0] in allowed or name.startswith(engine.__package__), path
