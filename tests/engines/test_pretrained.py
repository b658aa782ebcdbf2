"""Hugging Face models. `transformers` is the oracle."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

import numpy as np
import pytest

from backforth.config.training import Decoding
from backforth.engines.base import get_engine
from backforth.engines.ctranslate2 import conversion
from backforth.engines.ctranslate2.conversion import compute_marian_positions
from backforth.engines.ctranslate2.decoder import Transformer
from backforth.errors import BackforthError
from backforth.models import hub
from backforth.models.model_directory import load_tokenizer, read_metadata
from backforth.models.prefixes import LANGUAGE_TOKEN
from backforth.models.pretrained import resolve_model
from backforth.models.scorer import score_pairs
from backforth.models.translator import Translator
from backforth.specs.models import ConvertSpec, InitialModelSpec
from backforth.store.user_files import hash_user_file
from support.checkpoints import (
    BUILDERS,
    add_text_prefix,
    score_with_transformers,
    torch,
    write_checkpoint,
)
from support.jobs import execute_job, make_context
from support.project import generate_sentences

PAIRS = generate_sentences("de", 4, "unseen")
SOURCES, TARGETS = [pair.fr for pair in PAIRS], [pair.en for pair in PAIRS]
FR_EN, GREEDY = ("fr", "en"), Decoding(beam=1)


@pytest.fixture(scope="module", autouse=True)
def _use_temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        directory = tmp_path_factory.mktemp("cache")
        patch.setattr("backforth.models.pretrained.get_tool_directory", directory.joinpath)
        yield


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkpoints")
    return {name: (root / name, *write_checkpoint(name, root / name)) for name in BUILDERS}


def open_model(checkpoint, direction=FR_EN):
    return resolve_model(f"hf:{checkpoint}", direction, make_context())


def translate_lines(model, lines, decoding=GREEDY, seed=1):
    return list(Translator(model, decoding, [seed], make_context()).translate(lines))


def measure_int8_error(model, sources, targets):
    """Return the mean absolute change of a piece's log probability."""
    tokenizer, metadata = load_tokenizer(model), read_metadata(model)
    sides = (
        [metadata.source_prefix + ids for ids in tokenizer.encode(sources)],
        tokenizer.encode(targets),
    )
    exact, rounded = (
        np.concatenate(Transformer(model / "ctranslate2", make_context(), bulk=bulk).score(*sides))
        for bulk in (False, True)
    )
    return np.abs(exact - rounded).mean()


@pytest.mark.parametrize("family", BUILDERS)
def test_scores_equal_those_of_transformers(checkpoints, family):
    directory, tokenizer, model = checkpoints[family]
    expected = [score_with_transformers(family, tokenizer, model, pair) for pair in PAIRS]
    scores = score_pairs(open_model(directory), SOURCES, TARGETS, make_context())
    assert list(scores.piece_counts) == list(map(len, expected))
    assert list(scores.log_probabilities) == pytest.approx(list(map(sum, expected)), abs=0.01)


@pytest.mark.parametrize("family", BUILDERS)
def test_greedy_output_equals_that_of_transformers(checkpoints, family):
    directory, tokenizer, model = checkpoints[family]
    converted, expected = open_model(directory), []
    target_prefix = tokenizer(text_target="")["input_ids"][:-1]
    banned = [tokenizer.unk_token_id, *[tokenizer.pad_token_id] * family.startswith("opus-mt")]
    for source, ids in zip(SOURCES[:2], load_tokenizer(converted).encode(SOURCES), strict=False):
        (output,) = model.generate(
            **tokenizer(add_text_prefix(family, source), return_tensors="pt"),
            forced_bos_token_id=next(iter(target_prefix), None),
            suppress_tokens=banned,
            min_new_tokens=len(target_prefix) + 1,
            max_new_tokens=len(target_prefix) + GREEDY.get_max_output_length(len(ids)),
        )
        tokens = zip(output.tolist(), tokenizer.convert_ids_to_tokens(output), strict=True)
        kept = [id_ for id_, token in tokens if not LANGUAGE_TOKEN.fullmatch(token or "")]
        expected.append(tokenizer.decode(kept, skip_special_tokens=True).split())
    assert all(expected)
    assert [line.split() for line in translate_lines(converted, SOURCES[:2])] == expected


def test_rescaling_for_int8_leaves_a_layer_norm_models_function_unchanged(monkeypatch):
    monkeypatch.setattr(conversion, "LARGE_MODEL_WEIGHTS", 0)
    monkeypatch.setattr(conversion, "_quantize_layer", lambda *arguments: None)
    _, model = write_checkpoint("m2m100", Path("model"))
    model.model.decoder.layer_norm.bias.normal_()
    model.save_pretrained("model")
    assert measure_int8_error(open_model("./model"), SOURCES, TARGETS) < 1e-4


def test_sampling_is_seeded_and_keeps_the_language_token(checkpoints, monkeypatch):
    monkeypatch.setattr("backforth.config.training.MAX_EXACT_CANDIDATES", 0)
    model, lines = open_model(checkpoints["m2m100"][0]), SOURCES[:2]
    first, again, other = (translate_lines(model, lines, Decoding(beam=None), n) for n in (1, 1, 2))
    assert first == again != other
    assert translate_lines(model, lines, Decoding(beam=None, top_k=1)) == translate_lines(
        model, lines
    )


def test_a_line_over_the_position_limit_is_translated_and_scored_whole(checkpoints):
    model = open_model(checkpoints["opus-mt-multilingual"][0])
    tokenizer, limit = load_tokenizer(model), read_metadata(model).max_pieces
    word = next(word for word in " ".join(SOURCES).split() if len(tokenizer.encode([word])[0]) == 1)
    chunk = " ".join([word] * limit)
    long_line = " ".join([chunk] * 4)
    whole, part = translate_lines(model, [long_line, chunk])
    assert whole == " ".join([part] * 4)
    scores = score_pairs(model, [long_line, ""], [long_line, ""], make_context())
    assert scores.piece_counts[0] > 4 * limit > 256
    assert scores.piece_counts[1] == 1


@pytest.mark.parametrize(
    ("family", "direction", "message"),
    [
        ("opus-mt", ("en", "fr"), "its source language is fr"),
        ("opus-mt-multilingual", ("fr", "nl"), "no token for nl"),
        ("m2m100", ("eo", "en"), "no token for eo"),
        ("madlad", ("fr", "zh"), r"no token for zh \(name one of zh_Hant\)"),
        ("nllb", None, "Give --languages"),
    ],
)
def test_another_direction_is_refused(checkpoints, family, direction, message):
    with pytest.raises(BackforthError, match=message):
        open_model(checkpoints[family][0], direction)


def test_no_code_of_a_repository_runs_and_no_weight_is_left_random(checkpoints):
    original, _, model = checkpoints["opus-mt"]
    directory = Path(shutil.copytree(original, "model")).absolute()
    (directory / "custom.py").write_text(f"open({str(directory / 'ran')!r}, 'w')")
    config = json.loads((directory / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "custom.Config", "AutoTokenizer": ["custom.T", None]}
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "model.safetensors").unlink()
    weights = model.state_dict()
    torch.save(weights, directory / "pytorch_model.bin")
    assert read_metadata(open_model(directory, None)).languages == FR_EN
    assert not (directory / "ran").exists()

    torch.save({**weights, "object": Decoding(beam=1)}, directory / "pytorch_model.bin")
    with pytest.raises(BackforthError, match="cannot load"):
        open_model(directory)
    del weights["model.encoder.layers.0.fc1.weight"]
    torch.save(weights, directory / "pytorch_model.bin")
    with pytest.raises(BackforthError, match="lacks 1 weights"):
        open_model(directory)


@pytest.mark.parametrize(
    ("family", "engine"), [("opus-mt", "marian"), ("opus-mt-multilingual", "pytorch")]
)
def test_fine_tuning_starts_from_the_scores_of_transformers(family, engine):
    """Both engines use the position encodings with which Marian trained OPUS-MT."""
    tokenizer, model = write_checkpoint(family, Path("model"))
    for stack in (model.model.encoder, model.model.decoder):
        stack.embed_positions.weight.copy_(torch.from_numpy(compute_marian_positions(32)[:256]))
    files = [hash_user_file(str(file)) for file in hub.list_local_files(Path("model"))]
    convert = ConvertSpec(model_name=family, files=files, format="marian")
    initial = InitialModelSpec(model=convert.directory, languages=FR_EN, size=0)
    assert execute_job(convert)["largest_gap_to_transformers"] < 1e-4
    size = execute_job(initial)["pieces"]

    ours = load_tokenizer(initial.directory)
    sources = [ours.get_training_prefix() + ids for ids in ours.encode(SOURCES)]
    sides, weights = [sources, ours.encode_targets(TARGETS)], initial.directory / "model.npz"
    expected = [sum(score_with_transformers(family, tokenizer, model, pair)) for pair in PAIRS]
    actual = get_engine(engine).score(weights, size, sides, make_context())
    assert actual == pytest.approx(expected, abs=0.01)


@pytest.fixture(scope="module")
def t5():
    try:
        hub.resolve_revision("google-t5/t5-small", "main")
    except hub.HubUnreachableError:
        pytest.skip("needs to download google-t5/t5-small")
    with TemporaryDirectory() as scratch:
        context = replace(make_context(), scratch=Path(scratch))
        return resolve_model("hf:google-t5/t5-small", ("en", "de"), context)


def test_int8_stays_close_to_the_real_t5(t5):
    """The error is 0.044. Without the output layer's rescaling it is 0.095."""
    sources = [
        "The committee will meet again next week to discuss the budget.",
        "Thousands of people took to the streets of the capital on Sunday.",
    ]
    targets = [
        "Der Ausschuss wird nächste Woche erneut tagen, um den Haushalt zu beraten.",
        "Tausende Menschen gingen am Sonntag in der Hauptstadt auf die Straße.",
    ]
    assert measure_int8_error(t5, sources, targets) < 0.07


def test_the_real_t5_answers_each_line_at_once_without_pytorch(t5):
    assert read_metadata(t5).pretrained.startswith("hf:google-t5/t5-small@")
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None, huggingface_hub=None); "
        "from backforth.cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "translate", "--model", t5, "--threads", "1"]
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, bufsize=1, env=environment) as process:
        watchdog = Timer(120, process.kill)
        watchdog.start()
        answers = []
        for line in ("The house is wonderful.", "", "Thank you."):
            print(line, file=process.stdin)
            answers.append(process.stdout.readline())
        watchdog.cancel()
    assert answers == ["Das Haus ist wunderbar.\n", "\n", "Vielen Dank.\n"]
    assert process.returncode == 0
    with pytest.raises(BackforthError, match="its directions are en to de, en to fr, en to ro"):
        resolve_model("hf:google-t5/t5-small", ("de", "en"), make_context())
