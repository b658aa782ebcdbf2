"""A column of text as piece ids, with each distinct word encoded once."""

from itertools import chain

import numpy as np
import polars as pl

from backforth.data.ragged import compute_offsets, gather_ranges, to_list_series
from backforth.text.tokenizer import SPACE_MARK, UNKNOWN, OpusMtTokenizer, Tokenizer


def encode_column(lines: pl.Series, tokenizer: Tokenizer, *, is_target: bool = False) -> pl.Series:
    """Equivalent to `tokenizer.encode`, since no piece of our vocabularies spans a space."""
    if isinstance(tokenizer, OpusMtTokenizer):  # Its normalization may join or remove words.
        encoded = (tokenizer.encode_targets if is_target else tokenizer.encode)(lines.to_list())
        return pl.Series([ids or [UNKNOWN] for ids in encoded], dtype=pl.List(pl.Int32))
    words, categories = lines.str.split(" "), pl.Categories.random()
    categorical = words.explode().cast(pl.Categorical(categories))
    # The empty word, between two spaces, is encoded as SPACE_MARK.
    space = [tokenizer.get_id(SPACE_MARK)]
    word_ids = [
        ids or space for ids in tokenizer.encode(categories.to_series().fill_null("").to_list())
    ]
    sizes = np.fromiter(map(len, word_ids), np.int64)
    codes = categorical.to_physical().to_numpy()
    word_sizes = sizes[codes]
    ids = gather_ranges(
        np.fromiter(chain(*word_ids), np.int32), compute_offsets(sizes)[codes], word_sizes
    )
    first_words = compute_offsets(words.list.len().to_numpy().astype(np.int64))
    by_line = to_list_series(ids, np.add.reduceat(word_sizes, first_words))
    return by_line.zip_with(lines != "", pl.Series([[]], dtype=by_line.dtype))
