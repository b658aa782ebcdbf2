"""Write a model directory, and verify its CTranslate2 copy against the engine's scorer."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from backforth.config.runtime import Context
from backforth.config.training import Engine
from backforth.engines.base import Lines, get_engine
from backforth.engines.ctranslate2.conversion import convert_model, read_tokens
from backforth.engines.ctranslate2.decoder import Transformer
from backforth.engines.model_config import (
    is_language_model,
    is_pre_norm_transformer,
    is_transformer,
    read_vocabulary_sizes,
    select_tokens,
    write_model,
)
from backforth.errors import BackforthError
from backforth.models.model_directory import (
    CTRANSLATE2,
    VOCABULARY,
    WEIGHTS,
    ModelMetadata,
    load_tokenizer,
    write_metadata,
)
from backforth.models.prefixes import find_marian_token
from backforth.specs.models import ExportSpec, ImportSpec, ModelResult, ModelSpec
from backforth.text.io import read_lines
from backforth.text.token_ids import find_mix_files, read_ids
from backforth.text.tokenizer import TARGET_VOCABULARY, TOKENS
from backforth.utils.files import write_json

CHECKED_PAIRS = 32
# Log probability per piece. Rounding gives about 1e-5 on a CPU.
TOLERANCE = 0.005
# Assumed, not measured: Marian's float32 uses tensor cores, which round to 11 bits.
GPU_TOLERANCE = 0.05
IMPORTED_MAX_PIECES = 256
# The engines expect them at these ids.
SPECIAL_TOKENS = ["</s>", "<unk>"]


def export_model(spec: ExportSpec, context: Context) -> ModelResult:
    shutil.copyfile(spec.trained / WEIGHTS, spec.directory / WEIGHTS)
    shutil.copyfile(spec.vocabulary, spec.directory / VOCABULARY)
    if spec.vocabulary.with_name(TOKENS).exists():
        for name in (TOKENS, TARGET_VOCABULARY):
            shutil.copyfile(spec.vocabulary.with_name(name), spec.directory / name)
    dev = [read_ids(side, CHECKED_PAIRS) for side in find_mix_files(spec.dev)]
    prefix = load_tokenizer(spec.directory).get_training_prefix()
    return _complete_directory(spec, spec.max_pieces, prefix, dev, context)


def import_model(spec: ImportSpec, context: Context) -> ModelResult:
    """Write the directory of a model that was trained elsewhere."""
    shutil.copyfile(spec.weights.name, spec.directory / WEIGHTS)
    shutil.copyfile(spec.sentencepiece[0].name, spec.directory / VOCABULARY)
    try:
        if spec.vocabulary:
            shutil.copyfile(spec.sentencepiece[-1].name, spec.directory / TARGET_VOCABULARY)
            write_json(spec.directory / TOKENS, read_tokens(Path(spec.vocabulary.name)))
        tokenizer = load_tokenizer(spec.directory)
        sizes = read_vocabulary_sizes(spec.directory / WEIGHTS)
    except (ValueError, LookupError, RuntimeError) as error:
        raise BackforthError(
            f"{spec.weights.name} and its vocabulary are not a Marian .npz model with "
            f"SentencePiece files: {error}"
        ) from error
    tokens = tokenizer.get_names()
    if set(sizes) != {tokenizer.size} or not set(SPECIAL_TOKENS).issubset(tokens):
        raise BackforthError(
            f"{spec.weights.name} has vocabularies of {sizes} pieces, and the one given has "
            f"{tokenizer.size:,}. It must be the model's own, shared by both languages, and have "
            "</s> and <unk>."
        )
    if tokens[:2] != SPECIAL_TOKENS:
        shutil.copyfile(spec.sentencepiece[-1].name, spec.directory / TARGET_VOCABULARY)
        reorder_tokens(spec.directory, tokens)
        tokenizer = load_tokenizer(spec.directory)
    token = spec.vocabulary and find_marian_token(spec.weights.name, tokens, spec.languages)
    prefix = [tokenizer.get_id(token)] if token else []
    dev = [tokenizer.encode(list(islice(read_lines(side), CHECKED_PAIRS))) for side in spec.dev]
    return _complete_directory(spec, IMPORTED_MAX_PIECES, prefix, dev, context)


def reorder_tokens(directory: Path, tokens: Sequence[str | None]) -> None:
    """Rewrite the model so that SPECIAL_TOKENS come first, and no token is None."""
    first = list(map(tokens.index, SPECIAL_TOKENS))
    ids = first + [
        id_ for id_, token in enumerate(tokens) if token is not None and id_ not in first
    ]
    write_model(directory / WEIGHTS, *select_tokens(directory / WEIGHTS, ids))
    write_json(directory / TOKENS, [tokens[id_] for id_ in ids])


def _complete_directory(
    spec: ModelSpec, max_pieces: int, source_prefix: list[int], dev: list[Lines], context: Context
) -> ModelResult:
    weights, vocabulary_size = spec.directory / WEIGHTS, load_tokenizer(spec.directory).size
    gap = convert_and_verify(weights, vocabulary_size, spec.engine, dev, context)
    decoder = None if is_language_model(weights) else spec.engine
    metadata = ModelMetadata(
        format=1,
        languages=spec.languages,
        decoder=decoder if gap is None else "ctranslate2",
        max_pieces=max_pieces,
        engine=spec.engine,
        source_prefix=source_prefix,
    )
    write_metadata(spec.directory, metadata)
    return {"largest_gap_to_marian": gap}


def convert_and_verify(
    weights: Path, vocabulary_size: int, engine: Engine, dev: list[Lines], context: Context
) -> float | None:
    """Write a CTranslate2 copy beside `weights`, if possible, and return its largest error."""
    if not is_transformer(weights):
        return None
    converted = weights.with_name(CTRANSLATE2)
    try:
        convert_model(weights, vocabulary_size, converted, context.scratch)
    except ValueError as error:  # CTranslate2 lacks one of the model's options.
        if is_pre_norm_transformer(weights):
            raise BackforthError(
                f"Marian decodes pre-norm models wrongly, and CTranslate2 says: {error}"
            ) from error
        return None
    # The check runs on the CPU, except in a user's own Marian build, which may lack CPU support.
    on_gpu = bool(context.gpus and context.runtime.hardware.marian and engine == "marian")
    expected = get_engine(engine).score(
        weights, vocabulary_size, dev, replace(context, gpus=int(on_gpu))
    )
    tolerance = GPU_TOLERANCE if on_gpu else TOLERANCE
    return verify_conversion(converted, dev, expected, engine, context, tolerance)


def verify_conversion(
    converted: Path,
    sides: list[Lines],
    expected: list[float],
    scorer_name: str,
    context: Context,
    tolerance: float = TOLERANCE,
) -> float:
    """Return the largest difference per piece from the `expected` log probabilities."""
    actual = Transformer(converted, replace(context, gpus=0)).score(*sides)
    gaps = [
        abs(total - sum(scores)) / len(scores)
        for total, scores in zip(expected, actual, strict=True)
    ]
    if not all(gap <= tolerance for gap in gaps):
        raise BackforthError(
            f"CTranslate2 and {scorer_name} disagree on {converted} by {max(gaps):.4f} per "
            f"piece (at most {tolerance} is allowed). The trained weights are intact."
        )
    return max(gaps)
