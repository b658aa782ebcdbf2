"""Prepare a transformer that was trained elsewhere, such as OPUS-MT's, as a training's start."""

import shutil
from collections.abc import Mapping
from typing import Any

from backforth.config.runtime import Context
from backforth.engines.model_config import select_tokens, write_model
from backforth.errors import BackforthError
from backforth.models.model_directory import VOCABULARY, WEIGHTS, load_tokenizer
from backforth.models.prefixes import find_marian_token
from backforth.specs.models import InitialModelSpec, VocabularyResult
from backforth.text.tokenizer import RESERVED, TARGET_LANGUAGE, TARGET_VOCABULARY, TOKENS, UNKNOWN
from backforth.utils.files import write_json

# An added token starts as a copy of <unk>, with a logit that is lower by this.
ADDED_TOKEN_PENALTY = 20
# By key of an architecture: Marian's option, and the entry of a Hugging Face config.json.
_SHAPE = {
    "embedding": ("dim-emb", "d_model"),
    "hidden": ("transformer-dim-ffn", "encoder_ffn_dim"),
    "encoder_layers": ("enc-depth", "encoder_layers"),
    "decoder_layers": ("dec-depth", "decoder_layers"),
    "heads": ("transformer-heads", "encoder_attention_heads"),
    "activation": ("transformer-ffn-activation", "activation_function"),
}
# Marian's options that no architecture has a key for, as every training here sets them.
_FIXED_OPTIONS = {
    "type": "transformer",
    "tied-embeddings-all": True,
    "transformer-decoder-autoreg": "self-attention",
    "transformer-ffn-depth": 2,
    "transformer-no-projection": False,
    "transformer-postprocess-emb": "d",
    "transformer-tied-layers": [],
    "transformer-train-position-embeddings": False,
    "right-left": False,
}
# By `pre_norm`.
_NORM_OPTIONS = {
    pre_norm: {
        "transformer-preprocess": "n" * pre_norm,
        "transformer-postprocess": "da" if pre_norm else "dan",
        "transformer-postprocess-top": "n" * pre_norm,
    }
    for pre_norm in (False, True)
}


def build_marian_settings(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return Marian's options for the Hugging Face `settings`."""
    if settings["model_type"] != "marian":
        raise BackforthError(f"{name} is not an OPUS-MT model, so it cannot be fine-tuned.")
    options = {option: settings[key] for option, key in _SHAPE.values()}
    options |= {"dim-vocabs": [settings["vocab_size"]] * 2}
    return (
        options
        | _FIXED_OPTIONS
        | _NORM_OPTIONS[False]
        | {"transformer-guided-alignment-layer": "last"}
    )


def get_shape(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the architecture's keys that Marian's `options` decide, or raise if there are none."""
    pre_norm = options.get("transformer-preprocess") == "n"
    for option, expected in (_FIXED_OPTIONS | _NORM_OPTIONS[pre_norm]).items():
        if options.get(option, expected) != expected:
            raise BackforthError(
                f"To fine-tune {name}, its {option} must be {expected!r}, not {options[option]!r}."
            )
    shape = {key: options[option] for key, (option, _) in _SHAPE.items()}
    return shape | {"type": "transformer", "pre_norm": pre_norm}


def prepare_initial_model(spec: InitialModelSpec, context: Context) -> VocabularyResult:
    tokens = load_tokenizer(spec.model).get_names()
    language_token = find_marian_token(str(spec.model), tokens, spec.languages)
    added = [token for token in RESERVED if token not in tokens]
    ids = [*range(len(tokens)), *[UNKNOWN] * len(added)]
    arrays, settings = select_tokens(spec.model / WEIGHTS, ids)
    arrays["decoder_ff_logit_out_b"][:, len(tokens) :] -= ADDED_TOKEN_PENALTY
    write_model(spec.directory / WEIGHTS, arrays, settings)
    if language_token:
        tokens[tokens.index(language_token)] = TARGET_LANGUAGE
    write_json(spec.directory / TOKENS, tokens + added)
    target = TARGET_VOCABULARY if (spec.model / TARGET_VOCABULARY).exists() else VOCABULARY
    shutil.copyfile(spec.model / VOCABULARY, spec.file)
    shutil.copyfile(spec.model / target, spec.directory / TARGET_VOCABULARY)
    return {"pieces": len(ids)}
