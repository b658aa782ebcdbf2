"""Naive Bayes over word n-grams, which tells native text from text that holds translations."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from backforth.text.languages import UNSPACED_ALPHABETS
from backforth.text.typography import normalize_typography

type Floats = NDArray[np.float64]
type Indices = NDArray[np.signedinteger]

# Other words share one id, so that few names and topic words are features.
VOCABULARY_SIZE = 3000
NGRAM_ORDER = 3
PSEUDOCOUNT = 2
BLOCK_LINES = 20
_HASH_BITS = 22
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_UNSPACED = "".join(rf"\p{{{script}}}" for script in ("Hani", "Hira", "Kana", *UNSPACED_ALPHABETS))
_TOKEN = regex.compile(rf"[^\W{_UNSPACED}]+|[^ ]")
_LINE_END = "\n"


class Ngrams(NamedTuple):
    """The n-grams of a text. All fields but `counts` have an element for each occurrence."""

    hashes: Indices
    lines: Indices
    # The count of the n-gram in its group of lines, and of all n-grams in that group.
    group_counts: Indices
    group_totals: Indices
    # By hash.
    counts: Indices


def group_lines(line_count: int, documents: Indices | None = None) -> Indices:
    """Return each line's group for cross-validation: its document, or else a block of lines."""
    if documents is None or np.bincount(documents).max() > line_count / 2:
        return np.arange(line_count) // BLOCK_LINES
    return documents


def _tokenize(lines: Sequence[str], ids: dict[str, int]) -> Indices:
    """Return token ids, with a line end around each line. New tokens are added to `ids`."""
    blocks = [np.zeros(1, np.int64)]
    for block in batched(lines, 10_000, strict=False):
        text = _LINE_END.join(map(normalize_typography, block)).lower() + _LINE_END
        tokens = _TOKEN.findall(text)
        for token in dict.fromkeys(tokens):
            ids.setdefault(token, len(ids))
        blocks.append(np.fromiter(map(ids.__getitem__, tokens), np.int64))
    return np.concatenate(blocks)


def _hash_ngrams(tokens: Indices, line_groups: Indices) -> Ngrams:
    token_lines = np.cumsum(tokens[:-1] == 0) - 1
    state = np.zeros(len(tokens), np.uint64)
    hashes, lines = [], []
    for offset in range(NGRAM_ORDER):
        state = (
            state[: len(tokens) - offset] + tokens[offset:].astype(np.uint64) + 1
        ) * _HASH_MULTIPLIER
        state ^= state >> 32
        # Only the first and last tokens of an n-gram may be line ends.
        first_lines = token_lines[: len(state)]
        is_valid = first_lines == token_lines[max(offset - 1, 0) :][: len(first_lines)]
        hashes.append((state[: len(first_lines)][is_valid] % (1 << _HASH_BITS)).astype(np.int64))
        lines.append(first_lines[is_valid])
    all_hashes, all_lines = np.concatenate(hashes), np.concatenate(lines)
    groups = line_groups[all_lines]
    _, inverse, counts = np.unique(
        groups << _HASH_BITS | all_hashes, return_inverse=True, return_counts=True
    )
    totals = np.bincount(all_hashes, minlength=1 << _HASH_BITS)
    columns = all_hashes, all_lines, counts[inverse], np.bincount(groups)[groups], totals
    return Ngrams(*(column.astype(np.int32) for column in columns))


def extract_ngrams(texts: list[Sequence[str]], groups: list[Indices]) -> list[Ngrams]:
    """Return the n-grams of each of `texts`, which are in one language."""
    ids = {_LINE_END: 0}
    encoded = [_tokenize(lines, ids) for lines in texts]
    # Pooled counts, since a vocabulary taken from one text would identify that text's lines.
    ranks = np.argsort(np.argsort(-np.bincount(np.concatenate(encoded)), kind="stable"))
    word_ids = np.minimum(ranks, VOCABULARY_SIZE) + 1
    word_ids[0] = 0
    return [
        _hash_ngrams(word_ids[tokens], line_groups)
        for tokens, line_groups in zip(encoded, groups, strict=True)
    ]


class Classifier:
    """Contrasts `native` with `others`. A training text is scored without its own group."""

    def __init__(self, native: Ngrams, others: list[Ngrams]) -> None:
        self._classes = [native], others
        self._counts = native.counts, np.sum([other.counts for other in others], axis=0)
        native_mean, other_mean = (
            np.concatenate(list(map(self._weigh_ngrams, texts))).mean() for texts in self._classes
        )
        # Unequal amounts of text shift all weights, so the threshold is between the two means.
        self._threshold = (native_mean + other_mean) / 2
        self.divergence = float(native_mean - other_mean)

    def _weigh_ngrams(self, ngrams: Ngrams) -> Floats:
        totals = [counts.sum() for counts in self._counts]
        probabilities = []
        for counts, total, texts in zip(self._counts, totals, self._classes, strict=True):
            counts = counts[ngrams.hashes]
            if any(text is ngrams for text in texts):
                counts, total = counts - ngrams.group_counts, total - ngrams.group_totals
            probabilities.append(counts / total + PSEUDOCOUNT / min(totals))
        return np.asarray(np.log(probabilities[0] / probabilities[1]))

    def score_lines(self, ngrams: Ngrams, *, centered: bool) -> Floats:
        """Return each line's log likelihood ratio for native text. `centered` ones sum to 0."""
        weights = self._weigh_ngrams(ngrams)
        threshold = weights.mean() if centered else self._threshold
        return np.asarray(np.bincount(ngrams.lines, weights - threshold))
