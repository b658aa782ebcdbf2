"""Models that were trained elsewhere."""

import json
from pathlib import Path

import pytest
from sentencepiece import SentencePieceProcessor

from backforth.config.training import Decoding
from backforth.engines.model_config import select_tokens, write_model
from backforth.errors import BackforthError
from backforth.models.model_directory import load_tokenizer, read_metadata
from backforth.models.translator import Translator
from backforth.specs.models import ImportSpec
from backforth.store.user_files import hash_user_file
from support.jobs import execute_job, make_context, write_file
from support.project import generate_sentences

PAIRS = generate_sentences("de", 20, "unseen")


def make_import_spec(weights, *sentencepiece, vocabulary=None):
    return ImportSpec(
        languages=("fr", "en"),
        weights=hash_user_file(str(weights)),
        sentencepiece=[hash_user_file(str(file)) for file in sentencepiece],
        vocabulary=vocabulary and hash_user_file(str(vocabulary)),
        dev=[write_file(f"dev{side}", [pair[side] for pair in PAIRS]) for side in (0, 1)],
    )


def translate_pairs(model):
    translator = Translator(model, Decoding(beam=4), [1], make_context())
    return list(translator.translate(pair.fr for pair in PAIRS))


def test_two_sentencepiece_files_and_a_list_of_tokens(finished_study):
    model = finished_study / "results/fr-en/models/baseline"
    spm = model / "vocabulary.spm"
    tokens = SentencePieceProcessor(str(spm)).id_to_piece(list(range(500)))
    lines = [f"{json.dumps(token, ensure_ascii=False)}: {n}" for n, token in enumerate(tokens)]
    spec = make_import_spec(
        model / "model.npz", spm, spm, vocabulary=write_file("vocab.yml", lines)
    )
    assert execute_job(spec)["largest_gap_to_marian"] < 1e-4
    assert translate_pairs(spec.directory) == translate_pairs(model)


def test_a_plain_text_vocabulary_in_any_order_with_language_tokens(finished_study):
    model = finished_study / "results/fr-en/models/baseline"
    spm = model / "vocabulary.spm"
    tokens = SentencePieceProcessor(str(spm)).id_to_piece(list(range(500)))
    ids = [1, *range(499, 1, -1), 0]
    write_model(Path("reversed.npz"), *select_tokens(model / "model.npz", ids))
    vocabulary = write_file("plain.vocab", [tokens[id_] for id_ in ids])
    spec = make_import_spec("reversed.npz", spm, spm, vocabulary=vocabulary)
    execute_job(spec)
    assert translate_pairs(spec.directory) == translate_pairs(model)

    renamed = {"<spare0>": ">>eng<<", "<spare1>": ">>deu<<"}
    vocabulary = write_file("tagged.vocab", [renamed.get(token, token) for token in tokens])
    spec = make_import_spec(model / "model.npz", spm, spm, vocabulary=vocabulary)
    execute_job(spec)
    english, german = map(tokens.index, renamed)
    assert read_metadata(spec.directory).source_prefix == [english]
    tokenizer = load_tokenizer(spec.directory)
    tagged, plain = tokenizer.encode([f">>deu<< {PAIRS[0].fr}", PAIRS[0].fr])
    assert tokenizer.split_prefix(tagged, [english]) == ([german], plain)
    assert tokenizer.split_prefix(plain, [english]) == ([english], plain)


def test_another_models_vocabulary_or_no_model_is_refused(finished_study, demo):
    model, other = (
        finished_study / "results/fr-en/models/baseline",
        demo / "results/demo/fr-en/models/baseline",
    )
    with pytest.raises(BackforthError, match="must be the model's own"):
        execute_job(make_import_spec(model / "model.npz", other / "vocabulary.spm"))
    with pytest.raises(BackforthError, match="are not a Marian"):
        execute_job(make_import_spec(write_file("model.npz", "text"), model / "vocabulary.spm"))
