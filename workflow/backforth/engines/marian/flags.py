"""Marian's command-line flags."""

from math import ceil

from backforth.config.runtime import Context
from backforth.config.training import TrainingConfig
from backforth.engines.base import TrainingTask
from backforth.engines.devices import has_tensor_cores

Flags = dict[str, object]

# Up to this size Marian holds the corpus in memory and reshuffles it for each epoch.
MAX_LINES_IN_MEMORY = 2_000_000


def build_device_flags(context: Context) -> Flags:
    if context.gpus:
        workspace = context.runtime.hardware.workspace_mb
        return {"devices": list(range(context.gpus)), "workspace": workspace}
    return {"cpu-threads": context.threads, "workspace": 128}


def _build_architecture_flags(recipe: TrainingConfig) -> Flags:
    flags: Flags = {
        "dim-emb": recipe.embedding,
        "enc-depth": recipe.encoder_layers,
        "dec-depth": recipe.decoder_layers,
        "tied-embeddings-all": True,
    }
    if recipe.type == "rnn":
        return flags | {
            "type": "s2s",
            "dim-rnn": recipe.hidden,
            "layer-normalization": True,
            "dropout-rnn": recipe.dropout,
        }
    flags |= {
        "type": "lm-transformer" if recipe.type == "lm" else "transformer",
        "transformer-dim-ffn": recipe.hidden,
        "transformer-heads": recipe.heads,
        "transformer-ffn-activation": recipe.activation,
        "transformer-dropout": recipe.dropout,
    }
    if recipe.pre_norm:
        flags |= {
            "transformer-preprocess": "n",
            "transformer-postprocess": "da",
            "transformer-postprocess-top": "n",
        }
    return flags


def build_training_flags(task: TrainingTask, context: Context) -> Flags:
    recipe, fits_in_memory = task.recipe, task.line_count <= MAX_LINES_IN_MEMORY
    flags = _build_architecture_flags(recipe) | build_device_flags(context)
    # Marian reads one batch of mini-batch-words and splits it over devices and passes, so the
    # update is the same on any number of GPUs of any size.
    words_per_round = context.runtime.hardware.words_per_pass * (context.gpus or context.threads)
    flags |= {
        "train-sets": task.data,
        "valid-sets": task.dev,
        "sync-sgd": True,
        "mini-batch-words": recipe.batch_words,
        "optimizer-delay": ceil(recipe.batch_words / words_per_round),
        # Their product is the number of sentences that are sorted by length together.
        "mini-batch": recipe.batch_words,
        "maxi-batch": 10,
        "max-length": recipe.max_pieces + 1,
        "shuffle": "data" if fits_in_memory else "batches",
        "shuffle-in-ram": fits_in_memory,
        "data-threads": max(1, context.threads - context.gpus),
        "seed": task.seed,
        "pretrained-model": task.start_from or False,
        "cost-type": "ce-mean-words",
        "label-smoothing": recipe.label_smoothing,
        "learn-rate": recipe.learning_rate,
        "lr-warmup": recipe.warmup,
        "lr-decay-inv-sqrt": recipe.warmup,
        "optimizer-params": [0.9, 0.98, 1e-9],
        "clip-norm": 0,
        "exponential-smoothing": round(1 - recipe.average_decay, 10) if recipe.average_decay else 0,
        # Never BLEU: Marian's decoder is wrong for pre-norm models.
        "valid-metrics": "ce-mean-words",
        "valid-mini-batch": 16,
        "valid-freq": recipe.validate_every,
        "early-stopping": 0,  # models/train.py decides, for every engine and metric.
        "after": f"{recipe.max_updates or 0}u",
        "disp-freq": max(1, recipe.validate_every // 5),
        # Each validation gets a complete, numbered checkpoint that is never overwritten.
        "save-freq": recipe.validate_every,
        "overwrite-checkpoint": "false",
    }
    if context.gpus and recipe.type != "rnn" and has_tensor_cores():
        flags["fp16"] = True
    return flags | {
        name: "false" if value is False else value for name, value in recipe.marian.items()
    }
