"""What a training process is told, and what it reports. This module does not import PyTorch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The contents of `special:model.yml` in a model.npz, under Marian's option names.
Settings = Mapping[str, Any]

# Appended to the name of a checkpoint's weights, for the file with the rest of its state.
STATE_SUFFIX = ".state.pt"
DEFAULT_WORDS_PER_PASS = 4000
# The one flag of an architecture's `marian` key that this engine implements.
ATTENTION_DROPOUT = "transformer-dropout-attention"


class UnsupportedModelError(ValueError):
    """A model.npz has settings or parameters that this engine does not implement."""


def build_settings(recipe: Mapping[str, Any], vocabulary_size: int) -> Settings:
    """Translate the keys of an architecture in the config to Marian's."""
    kind = recipe["type"]
    settings = {
        "type": {"transformer": "transformer", "lm": "lm-transformer", "rnn": "s2s"}[kind],
        "dim-vocabs": [vocabulary_size] * (1 if kind == "lm" else 2),
        "dim-emb": recipe["embedding"],
        "enc-depth": recipe["encoder_layers"],
        "dec-depth": recipe["decoder_layers"],
    }
    if kind == "rnn":
        return settings | {"dim-rnn": recipe["hidden"]}
    norm = "n" if recipe["pre_norm"] else ""
    return settings | {
        "transformer-dim-ffn": recipe["hidden"],
        "transformer-heads": recipe["heads"],
        "transformer-ffn-activation": recipe.get("activation", "relu"),
        "transformer-preprocess": norm,
        "transformer-postprocess-top": norm,
        ATTENTION_DROPOUT: float(recipe.get("marian", {}).get(ATTENTION_DROPOUT, 0)),
    }


@dataclass(frozen=True)
class Hyperparameters:
    """The fields have the names and meanings of an architecture's keys in the config."""

    dropout: float
    label_smoothing: float
    learning_rate: float
    warmup: int
    batch_words: int
    max_pieces: int
    average_decay: float
    validate_every: int
    max_updates: int | None
    seed: int

    def get_learning_rate(self, completed_updates: int) -> float:
        progress = completed_updates / self.warmup
        return self.learning_rate * (progress if progress <= 1 else 1 / math.sqrt(progress))

    def get_average_weight(self, completed_updates: int) -> float:
        """The weight of the new parameters in the exponential average; it is larger early on."""
        return max(1 - self.average_decay, 9 / (completed_updates + 10))


@dataclass(frozen=True)
class TrainingJob:
    settings: Settings
    options: Hyperparameters
    # Lines of ids: a source and a target file, or one file for a language model.
    train_files: list[Path]
    dev_files: list[Path]
    checkpoint_directory: Path
    initial_weights: Path | None = None
    resume_update: int = 0
    device_type: str = "cpu"
    process_count: int = 1
    thread_count: int = 1
    use_compiler: bool = False
    words_per_pass: int = DEFAULT_WORDS_PER_PASS

    def get_checkpoint_path(self, update: int) -> Path:
        return self.checkpoint_directory / f"model.iter{update}.npz"
