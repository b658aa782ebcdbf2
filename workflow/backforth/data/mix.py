"""Build training data: pairs from several texts, encoded as token ids and shuffled."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from backforth.config.corpora import Filters
from backforth.config.runtime import Context
from backforth.config.training import MAX_PIECES
from backforth.data.encode import encode_column
from backforth.data.filters import build_length_filters, count_rejections, get_rejection_reason
from backforth.data.frames import prefetch_frames, read_frames, write_frames
from backforth.data.noise import add_noise
from backforth.data.shuffle import sort_externally
from backforth.errors import BackforthError
from backforth.specs.data import MixComponent, MixResult, MixSpec, Source
from backforth.text.token_ids import get_mix_file
from backforth.text.tokenizer import FILLER, Tokenizer, open_tokenizer
from backforth.text.typography import normalize_typography

# Past this share, `max_pieces` would decide what the model learns from.
MAX_SHARE_TOO_LONG = 0.25
TOO_LONG = "too many pieces"


def _get_paths(part: MixComponent) -> dict[str, Path]:
    return ({"source": part.source} if part.source else {}) | {"target": part.target}


def _filter_pairs(
    part: MixComponent, tokenizer: Tokenizer, max_pieces: int, counts: Counter[str]
) -> Iterator[pl.DataFrame]:
    """Yield the part's pairs as lists of ids. Training drops none, so `counts` is final."""
    texts = {side: Source(file=path) for side, path in _get_paths(part).items()}
    ids = {f"{side}_ids": side for side in texts}
    too_long = {TOO_LONG: pl.max_horizontal(pl.col(list(ids)).list.len()) > max_pieces}
    accepted_count = 0
    for text in read_frames(texts):
        if part.plain_typography:
            text = pl.DataFrame(
                {side: list(map(normalize_typography, text[side])) for side in texts}
            )
        frame = text.with_columns(
            encode_column(text[side], tokenizer, is_target=side == "target").alias(name)
            for name, side in ids.items()
        )
        reasons = get_rejection_reason(
            frame, build_length_filters(text, part.filters or Filters()) | too_long
        )
        accepted = reasons.is_null().arg_true()
        rows = accepted[max(part.skip - accepted_count, 0) :]
        if part.lines is not None and len(rows) >= (missing := part.lines - counts["kept"]):
            rows = rows[:missing]
            reasons = reasons[: rows[-1] + 1]
        accepted_count += len(accepted)
        counts.update({"read": len(reasons), "kept": len(rows), **count_rejections(reasons)})
        if len(rows):
            yield frame[rows].select(list(ids)).rename(ids)
        if counts["kept"] == part.lines:
            break
    can_be_raised = max_pieces + 1 < MAX_PIECES
    is_too_low = can_be_raised and counts[TOO_LONG] > MAX_SHARE_TOO_LONG * counts["read"]
    if counts["kept"] < (part.lines or 1) or is_too_low:
        raise BackforthError(
            f"Too few lines of {' and '.join(text.name for text in texts.values())} are usable"
            f"{f' ({part.lines:,} are asked for)' if part.lines else ''}: {dict(counts)}. "
            f"Check the texts, the filters and max_pieces ({max_pieces})."
        )


def _format_tokens(
    frame: pl.DataFrame, part: MixComponent, tokenizer: Tokenizer, rng: np.random.Generator
) -> pl.DataFrame:
    if part.noise:
        source = add_noise(
            frame["source"], part.noise, tokenizer.starts_word, tokenizer.get_id(FILLER), rng
        )
        frame = frame.with_columns(source=source)
    frame = frame.select(pl.all().cast(pl.List(pl.String)).list.join(" "))
    return frame.with_columns(
        pl.format(" ".join([*map(str, ids), "{}"]), side).alias(side)
        for side, ids in _get_prefixes(part, tokenizer).items()
        if ids
    )


def _get_prefixes(part: MixComponent, tokenizer: Tokenizer) -> dict[str, list[int]]:
    source, target = (
        [tokenizer.get_id(tag)] if tag else [] for tag in (part.source_tag, part.target_tag)
    )
    return {"source": tokenizer.get_training_prefix() + source, "target": target}


def mix_corpora(spec: MixSpec, context: Context) -> MixResult:
    tokenizer = open_tokenizer(spec.vocabulary, context.threads)
    rng = np.random.default_rng(spec.seed)
    counts: list[Counter[str]] = [Counter() for _ in spec.parts]

    def generate_keyed_pairs() -> Iterator[pl.DataFrame]:
        for part, count in zip(spec.parts, counts, strict=True):
            max_length = spec.max_pieces - max(map(len, _get_prefixes(part, tokenizer).values()))
            for frame in _filter_pairs(part, tokenizer, max_length, count):
                lines = _format_tokens(frame, part, tokenizer, rng)
                for _ in range(part.repeats):
                    keys = rng.integers(2**64, size=lines.height, dtype=np.uint64)
                    yield lines.with_columns(key=keys)

    files = {side: get_mix_file(spec.directory, side) for side in _get_paths(spec.parts[0])}
    lines = write_frames(
        sort_externally(prefetch_frames(generate_keyed_pairs()), context.scratch), files
    )
    return {"lines": lines, "parts": [dict(count) for count in counts]}
