"""Tiny models with random weights, which `transformers` writes in each family's layout."""

import json
import warnings
from functools import cache
from io import BytesIO

import pytest
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from support.project import generate_sentences

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")

_SHAPE = {"d_model": 32, "max_position_embeddings": 256, "init_std": 0.3, "scale_embedding": True}
for _side in ("encoder", "decoder"):
    _SHAPE |= {f"{_side}_layers": 1, f"{_side}_attention_heads": 2, f"{_side}_ffn_dim": 48}


@cache
def _train_sentencepiece(*sides):
    """Return the model file's contents, and its pieces with their scores."""
    pairs, file = generate_sentences("de", 300, "pieces"), BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=(pair[side] for pair in pairs for side in sides),
        model_writer=file,
        vocab_size=90,
        character_coverage=1,
        num_threads=1,
        minloglevel=2,
    )
    processor = SentencePieceProcessor(model_proto=file.getvalue())
    scores = {processor.id_to_piece(n): processor.get_score(n) for n in range(3, 90)}
    return file.getvalue(), scores


def _write_vocabulary(directory, tokens):
    (directory / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(tokens)}))
    return str(directory / "vocab.json")


def _build_opus_mt(directory, language_tokens=()):
    """With language tokens, </s> and <unk> are not first, as in the Tatoeba models."""
    files, pieces = [directory / "source.spm", directory / "target.spm"], {}
    for side, file in enumerate(files):
        file.write_bytes(_train_sentencepiece(side)[0])
        pieces |= _train_sentencepiece(side)[1]
    tokens = [*language_tokens, "</s>", "<unk>", *pieces, "<pad>"]
    tokenizer = transformers.MarianTokenizer(
        *map(str, files),
        _write_vocabulary(directory, tokens),
        source_lang="fr",
        target_lang="gem" if language_tokens else "en",
    )
    pad = len(tokens) - 1
    config = transformers.MarianConfig(
        vocab_size=len(tokens),
        decoder_vocab_size=len(tokens),
        pad_token_id=pad,
        decoder_start_token_id=pad,
        eos_token_id=tokens.index("</s>"),
        forced_eos_token_id=None,
        activation_function="swish",
        **_SHAPE,
    )
    model = transformers.MarianMTModel(config)
    model.final_logits_bias.normal_()
    return tokenizer, model


def _build_m2m100(directory):
    content, pieces = _train_sentencepiece(0, 1)
    (directory / "sentencepiece.bpe.model").write_bytes(content)
    vocabulary = _write_vocabulary(directory, ["<s>", "<pad>", "</s>", "<unk>", *pieces])
    tokenizer = transformers.M2M100Tokenizer(vocabulary, str(directory / "sentencepiece.bpe.model"))
    config = transformers.M2M100Config(vocab_size=len(pieces) + 4 + 108, **_SHAPE)
    return tokenizer, transformers.M2M100ForConditionalGeneration(config)


def _build_nllb(directory):
    letters = sorted({letter for piece in _train_sentencepiece(0, 1)[1] for letter in piece})
    merges = [("▁", letter) for letter in letters if letter != "▁"]
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *letters, *map("".join, merges)]
    tokenizer = transformers.NllbTokenizer({token: n for n, token in enumerate(tokens)}, merges)
    config = transformers.M2M100Config(vocab_size=len(tokenizer) + 2, **_SHAPE)
    return tokenizer, transformers.M2M100ForConditionalGeneration(config)


def _build_madlad(directory):
    special = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>", "<2en>", "<2fr>", "<2zh_Hant>")]
    vocabulary = [*special, *_train_sentencepiece(0, 1)[1].items()]
    config = transformers.T5Config(
        vocab_size=len(vocabulary),
        d_model=32,
        d_kv=16,
        d_ff=48,
        num_layers=1,
        num_heads=2,
        feed_forward_proj="gated-gelu",
        tie_word_embeddings=False,
        decoder_start_token_id=0,
    )
    tokenizer = transformers.T5Tokenizer(vocabulary, extra_ids=0)
    return tokenizer, transformers.T5ForConditionalGeneration(config)


BUILDERS = {
    "opus-mt": _build_opus_mt,
    "opus-mt-multilingual": lambda directory: _build_opus_mt(directory, [">>deu<<", ">>eng<<"]),
    "m2m100": _build_m2m100,
    "nllb": _build_nllb,
    "madlad": _build_madlad,
}


def write_checkpoint(family, directory):
    """Return the tokenizer and the model, which translate French to English."""
    directory.mkdir(parents=True)
    torch.manual_seed(1)
    tokenizer, model = BUILDERS[family](directory)
    for name, weights in model.named_parameters():
        if name.endswith("norm.weight"):  # Otherwise tied embeddings repeat the input token.
            weights.data.normal_()
    tokenizer.save_pretrained(directory)
    model.save_pretrained(directory)
    if codes := {"m2m100": ("fr", "en"), "nllb": ("fra_Latn", "eng_Latn")}.get(family):
        tokenizer.src_lang, tokenizer.tgt_lang = codes
    return tokenizer, model.eval().requires_grad_(False)


def add_text_prefix(family, source):
    return {"opus-mt-multilingual": ">>eng<< ", "madlad": "<2en> "}.get(family, "") + source


def score_with_transformers(family, tokenizer, model, pair):
    """Return the log probability of each target token after the language token."""
    inputs = tokenizer(add_text_prefix(family, pair.fr), text_target=pair.en, return_tensors="pt")
    logits = model(**inputs).logits[0]
    if family.startswith("opus-mt"):
        logits[:, tokenizer.pad_token_id] = -torch.inf
    scores = logits.log_softmax(-1).gather(1, inputs["labels"].T)[:, 0].tolist()
    return scores[family in ("m2m100", "nllb") :]
