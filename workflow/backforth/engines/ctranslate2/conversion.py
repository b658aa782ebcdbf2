"""Converting transformers to CTranslate2's format. Its converters import PyTorch, hence `lazy`."""

import json
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from ctranslate2.converters import MarianConverter
lazy from ctranslate2.converters.marian import load_vocab
lazy from ctranslate2.specs.model_spec import visit_spec

from backforth.engines.model_config import read_model_config, write_model
from backforth.errors import BackforthError
from backforth.text.io import read_lines, write_lines
from backforth.text.token_ids import get_token_names

POSITIONS = 4096
# Below about this size, int8 saves little time.
LARGE_MODEL_WEIGHTS = 10_000_000
# Without VNNI, a CPU adds two products of a weight and an input of up to 255 in 16 bits. The
# converter's own limit of 127 overflows them, which can cost half a point of BLEU.
MAX_INT8_WEIGHT = 64


def compute_marian_positions(width: int) -> NDArray[np.float32]:
    """Return Marian's position encodings. The converter's own have other timescales."""
    half = width // 2
    angles = np.outer(np.arange(POSITIONS), 10000.0 ** -(np.arange(half) / (half - 1)))
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)


def get_int8_directory(directory: Path) -> Path:
    """Only a large model has an int8 copy."""
    return directory.with_name(f"{directory.name}-int8")


def convert_model(marian_model: Path, vocabulary_size: int, directory: Path, scratch: Path) -> None:
    arrays: dict[str, Any] = dict(np.load(marian_model))
    weight_count = sum(array.size for array in arrays.values())
    settings = read_model_config(marian_model)
    arrays.setdefault("Wpos", compute_marian_positions(settings["dim-emb"]))
    patched_model, vocabulary = scratch / "patched.npz", scratch / "tokens.yml"
    # Marian pads its settings with several NULs, and the converter strips only one.
    write_model(patched_model, arrays, settings)
    write_lines(
        vocabulary, (f"{name}: {id_}" for id_, name in enumerate(get_token_names(vocabulary_size)))
    )
    save_model(
        MarianConverter(str(patched_model), [str(vocabulary)])._load, weight_count, directory
    )


def save_model(
    build_spec: Callable[[], Any],
    weight_count: int,
    directory: Path,
    prepare_int8: Callable[[Any], None] = lambda spec: None,
) -> None:
    """Save the model in float32, and a large one in int8 too."""
    is_large = weight_count > LARGE_MODEL_WEIGHTS
    for path in [directory, get_int8_directory(directory)][: 1 + is_large]:
        spec = build_spec()
        if path != directory:
            prepare_int8(spec)
            visit_spec(spec, _quantize_layer)
        spec.validate()
        spec.optimize()
        path.mkdir(parents=True, exist_ok=True)
        spec.save(str(path))


def check_converter() -> None:
    if not (find_spec("transformers") and find_spec("torch")):
        raise BackforthError(
            "Converting a Hugging Face model needs transformers and PyTorch. Install backforth's "
            "`pretrained` extra (`make setup PRETRAINED=1` in a checkout)."
        )


def _quantize_layer(layer: Any, name: str, weights: Any) -> None:
    if name.endswith("/weight") and hasattr(layer, "weight_scale"):
        largest = np.abs(weights).max(axis=1)
        layer.weight_scale = MAX_INT8_WEIGHT / np.maximum(largest, 1e-20)
        layer.weight = np.rint(weights * layer.weight_scale[:, None]).astype(np.int8)


def read_vocabulary_size(directory: Path) -> int:
    return len(json.loads((directory / "shared_vocabulary.json").read_bytes()))


def overflows_float16(directory: Path) -> bool:
    """T5's activations do."""
    config = json.loads((directory / "config.json").read_bytes())
    return bool(config.get("requires_float32_activations"))


def read_tokens(marian_vocabulary: Path) -> list[str]:
    """Return the tokens by id, from YAML or from plain text with a token on each line."""
    lines = list(read_lines(marian_vocabulary))
    # YAML parsers drop some tokens.
    return list(load_vocab(marian_vocabulary)) if re.search(r": \d+$", lines[0]) else lines
