"""Detect the original language of parallel text, without labelled examples.

The constants were chosen on the dev days of Europarl: see docs/origins.md.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from math import ceil
from typing import NamedTuple

import numpy as np

from backforth.data.origin_labels import format_model_label
from backforth.data.translationese import Classifier, Floats, Indices, extract_ngrams, group_lines
from backforth.errors import BackforthError

# The lines of the source language, and those of the target language.
type Sides = Sequence[Sequence[str]]

MIN_LINES, MAX_LINES = 100, 100_000
# In nats per n-gram from native text: translations reach 0.12, and another domain starts at 0.25.
MAX_DIVERGENCE = 0.2
# From a score to a sentence's log odds. All but the first multiply a standardized score.
NGRAM_WEIGHT, CENTERED_NGRAM_WEIGHT, LENGTH_WEIGHT, MODEL_WEIGHT = 0.18, 0.3, 0.65, 0.17
# Sentences are correlated, so the sum of their log odds is divided by this power of their count.
DOCUMENT_EXPONENT = 0.25
CENTERED_NOTE = (
    "With no monolingual text from this text's domain, the labels are relative to its mean. "
    "They are wrong for a text that has mostly one origin."
)


class Detection(NamedTuple):
    # For each line, that the source side is the original.
    log_odds: Floats
    # The threshold is the text's own mean, which assumes that both origins are common in it.
    is_centered: bool


def take_training_lines(lines: Iterable[str]) -> list[str]:
    return list(islice(filter(str.strip, lines), MAX_LINES))


def standardize(scores: Floats) -> Floats:
    return np.asarray((scores - scores.mean()) / max(scores.std(), 1e-6))


def index_documents(documents: Sequence[str] | None) -> Indices | None:
    indices: dict[str, int] = {}
    if documents is None:
        return None
    return np.array([indices.setdefault(document, len(indices)) for document in documents])


def score_lengths(text: Sides) -> Floats:
    """Return each target's standardized excess length. Translations tend to be longer."""
    source, target = (np.array([len(line) + 1 for line in side]) for side in text)
    excess = target / target.sum() - source / source.sum()
    return standardize(excess * (source + target).sum() / np.sqrt(source + target))


def _score_shard(text: Sides, groups: Indices, monolingual: Sides, bitext: Sides) -> Detection:
    # By side: the n-grams of the monolingual text, the text and the bitext.
    sides = [
        extract_ngrams(
            [native, lines, other], [group_lines(len(native)), groups, group_lines(len(other))]
        )
        for native, lines, other in zip(monolingual, text, bitext, strict=True)
    ]

    def fit_classifiers(indices: list[int]) -> list[Classifier]:
        return [Classifier(side[0], [side[index] for index in indices]) for side in sides]

    candidates = {
        index: fit_classifiers([index])
        for index, pairs in ((1, text), (2, bitext))
        if min(map(len, pairs)) >= MIN_LINES
    }
    in_domain = [
        index
        for index, classifiers in candidates.items()
        if max(classifier.divergence for classifier in classifiers) < MAX_DIVERGENCE
    ]
    if not in_domain and 1 not in candidates:
        raise BackforthError(
            f"Detecting origins needs at least {MIN_LINES} lines, not {len(groups)}, or else a "
            "bitext from the domain of the monolingual text."
        )
    is_centered = 1 in candidates and 1 not in in_domain
    classifiers = (
        fit_classifiers(in_domain) if len(in_domain) > 1 else candidates[[*in_domain, 1][0]]
    )
    source, target = (
        classifier.score_lines(side[1], centered=is_centered)
        for classifier, side in zip(classifiers, sides, strict=True)
    )
    if is_centered:
        log_odds = CENTERED_NGRAM_WEIGHT * standardize(source - target)
        return Detection(log_odds + LENGTH_WEIGHT * score_lengths(text), True)
    return Detection(NGRAM_WEIGHT * (source - target), False)


def detect_origins(
    text: Sides,
    documents: Indices | None,
    monolingual: Sides,
    bitext: Sides = (),
    model_scores: Floats | None = None,
) -> Detection:
    """`model_scores` are log P(target | source) less log P(source | target), each per token."""
    line_count = len(text[0])
    log_odds = (
        np.zeros(line_count) if model_scores is None else MODEL_WEIGHT * standardize(model_scores)
    )
    if not monolingual:
        return Detection(log_odds + LENGTH_WEIGHT * score_lengths(text), True)
    if (count := min(map(len, monolingual))) < MIN_LINES:
        raise BackforthError(
            f"Detecting origins needs at least {MIN_LINES} monolingual lines in each language, "
            f"not {count}."
        )
    # Shards bound the memory. They interleave, so that each is a sample of the text.
    groups, is_centered = group_lines(line_count, documents), False
    shards = groups % ceil(line_count / MAX_LINES)
    for shard in np.unique(shards):
        rows = np.flatnonzero(shards == shard)
        pairs = [[side[row] for row in rows.tolist()] for side in text]
        detection = _score_shard(pairs, groups[rows], monolingual, bitext or ([], []))
        log_odds[rows] += detection.log_odds
        is_centered |= detection.is_centered
    return Detection(log_odds, is_centered)


def pool_documents(log_odds: Floats, documents: Indices | None) -> Floats:
    """Return for each line the log odds of its document."""
    if documents is None:
        return log_odds
    sizes = np.bincount(documents)[documents]
    return np.asarray(np.bincount(documents, log_odds)[documents] / sizes**DOCUMENT_EXPONENT)


def format_labels(log_odds: Floats, languages: Sequence[str]) -> list[str]:
    confidences = 1 / (1 + np.exp(-np.abs(log_odds)))
    return [
        format_model_label(languages[is_reverse], confidence)
        for is_reverse, confidence in zip(
            (log_odds < 0).tolist(), confidences.tolist(), strict=True
        )
    ]
