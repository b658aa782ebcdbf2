"""The settings and token rows of a `model.npz`, the format that all engines read and write."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

SETTINGS = "special:model.yml"
# The arrays with a row, and those with a column, for each token.
_TOKEN_ROWS = re.compile(r"(\w+_)?Wemb|decoder_ff_logit_(out|l2)_Wt")
_TOKEN_COLUMNS = re.compile(r"decoder_ff_logit_(out|l2)_[Wb]")


def read_model_config(model: Path) -> dict[str, Any]:
    return dict(yaml.safe_load(np.load(model)[SETTINGS].tobytes().rstrip(b"\0")))


def write_model(model: Path, arrays: dict[str, Any], settings: dict[str, Any]) -> None:
    text = yaml.safe_dump(settings).encode() + b"\0"
    arrays = {**arrays, SETTINGS: np.frombuffer(text, np.int8)}
    np.savez(model, **arrays)


def select_tokens(model: Path, ids: list[int]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the arrays and settings of a model whose token `n` is `model`'s token `ids[n]`."""
    arrays = dict(np.load(model))
    for name, array in arrays.items():
        for axis, pattern in enumerate((_TOKEN_ROWS, _TOKEN_COLUMNS)):
            if pattern.fullmatch(name):
                arrays[name] = array.take(ids, axis)
    return arrays, read_model_config(model) | {"dim-vocabs": [len(ids)] * 2}


def read_vocabulary_sizes(model: Path) -> list[int]:
    return list(read_model_config(model)["dim-vocabs"])


def is_language_model(model: Path) -> bool:
    return str(read_model_config(model)["type"]).startswith("lm")


def is_transformer(model: Path) -> bool:
    return bool(read_model_config(model)["type"] == "transformer")


def is_pre_norm_transformer(model: Path) -> bool:
    return is_transformer(model) and "n" in read_model_config(model)["transformer-preprocess"]
