"""Score given translations with a model directory."""

from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backforth.config.runtime import Context
from backforth.engines.base import Lines, get_engine
from backforth.engines.ctranslate2.decoder import Transformer
from backforth.errors import BackforthError
from backforth.models.model_directory import CTRANSLATE2, WEIGHTS, load_tokenizer, read_metadata
from backforth.text.io import collapse_whitespace


class PairScores(NamedTuple):
    """Both include the end-of-sentence token, and neither includes a language token."""

    log_probabilities: NDArray[np.float64]
    piece_counts: NDArray[np.int64]


def score_pairs(
    directory: Path, sources: list[str], targets: list[str], context: Context
) -> PairScores:
    """Return log P(target | source). A pair too long for the model is scored in equal parts."""
    metadata, tokenizer = read_metadata(directory), load_tokenizer(directory, context.threads)
    if metadata.decoder not in ("ctranslate2", metadata.engine):
        raise BackforthError(f"{directory} is not a translation model that can score pairs.")
    pairs = zip(
        tokenizer.encode(list(map(collapse_whitespace, sources))),
        tokenizer.encode_targets(list(map(collapse_whitespace, targets))),
        strict=True,
    )
    indices: list[int] = []
    sides: list[Lines] = [[], []]
    for index, (source, target) in enumerate(pairs):
        prefix, source = tokenizer.split_prefix(source, metadata.source_prefix)
        part_count = ceil(max(len(source), len(target), 1) / (2 * metadata.max_pieces))
        indices += [index] * part_count
        sides[0] += (prefix + ids for ids in _split_evenly(source, part_count))
        sides[1] += _split_evenly(target, part_count)
    if metadata.decoder == "ctranslate2":
        model = Transformer(
            directory / CTRANSLATE2, context, exact=True, target_prefix=metadata.target_prefix
        )
        totals = list(map(sum, model.score(*sides)))
    else:
        engine = get_engine(metadata.engine)
        totals = engine.score(directory / WEIGHTS, tokenizer.size, sides, context)
    rows = np.array(indices, np.int64)
    counts = np.bincount(rows, [len(ids) + 1 for ids in sides[1]])
    return PairScores(np.bincount(rows, totals).astype(np.float64), counts.astype(np.int64))


def _split_evenly(ids: list[int], part_count: int) -> Lines:
    bounds = (len(ids) * index // part_count for index in range(part_count + 1))
    return [ids[start:end] for start, end in pairwise(bounds)]
