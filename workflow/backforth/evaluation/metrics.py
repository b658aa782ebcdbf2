"""sacreBLEU's metrics, as statistics that add up over segments."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from backforth.errors import BackforthError
from backforth.evaluation.ngrams import References, Symbols, count_ngrams
from backforth.text.languages import BleuTokenizer, find_missing_extra

Statistics = NDArray[np.signedinteger[Any]]
NAMES = ("BLEU", "chrF")
# Counting n-grams takes about 200 bytes for each character of a block of references.
_BLOCK_CHARACTERS = 100_000


class _BleuCounter:
    def __init__(self, bleu: Any, references: list[list[str]]) -> None:
        self._bleu = bleu
        self._ids: dict[str, int] = defaultdict(count().__next__)
        self._references = References(list(map(self._encode, references)), bleu.max_ngram_order)

    def _encode(self, lines: list[str]) -> Symbols:
        words = [self._bleu._preprocess_segment(line).split() for line in lines]
        ids = np.fromiter(map(self._ids.__getitem__, chain.from_iterable(words)), np.int64)
        return ids, np.fromiter(map(len, words), np.int64)

    def __call__(self, output: list[str]) -> Statistics:
        _, lengths = words = self._encode(output)
        # Of two references that are equally near in length, the shorter counts.
        choices = np.sort(self._references.lengths, axis=0)
        nearest = choices[np.abs(choices - lengths).argmin(axis=0), np.arange(len(lengths))]
        matches = self._references.count_matches(words)
        return np.column_stack([lengths, nearest, matches, count_ngrams(lengths, matches.shape[1])])


def _encode_chars(lines: list[str]) -> Symbols:
    packed = ["".join(line.split()) for line in lines]
    codes = np.frombuffer("".join(packed).encode("utf-32-le"), "<u4").astype(np.int64)
    return codes, np.fromiter(map(len, packed), np.int64)


class _ChrfCounter:
    def __init__(self, chrf: Any, references: list[list[str]]) -> None:
        self._chrf = chrf
        self._references = [References([_encode_chars(item)], chrf.order) for item in references]

    def _compare_to(self, reference: References, output: Symbols) -> Statistics:
        own, other = (count_ngrams(n, self._chrf.order) for n in (output[1], *reference.lengths))
        columns = [own * (other > 0), other, reference.count_matches(output)]
        return np.stack(columns, axis=2).reshape(len(own), -1)

    def __call__(self, output: list[str]) -> Statistics:
        characters = _encode_chars(output)
        item = np.array([self._compare_to(reference, characters) for reference in self._references])
        if len(item) == 1:
            return np.asarray(item[0])
        scores = [list(map(self._chrf._compute_f_score, rows)) for rows in item.tolist()]
        return np.asarray(item[np.argmax(scores, axis=0), np.arange(len(output))])


def _compute_bleu(totals: Statistics) -> NDArray[np.float64]:
    matches, counts = np.hsplit(totals[:, 2:], 2)
    # Exponential smoothing: the k-th order without a match counts 1 / 2**k matches.
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=1))
    log_precision = np.log(smoothed / np.maximum(counts, 1)).mean(axis=1)
    log_brevity_penalty = np.minimum(1 - totals[:, 1] / np.maximum(totals[:, 0], 1), 0)
    is_defined = matches.any(axis=1) & counts.all(axis=1)
    return np.asarray(np.where(is_defined, 100 * np.exp(log_precision + log_brevity_penalty), 0))


def _compute_chrf(totals: Statistics) -> NDArray[np.float64]:
    output, reference, matches = (totals[:, start::3] for start in range(3))
    order_count = np.maximum(((output > 0) & (reference > 0)).sum(axis=1), 1)
    precision, recall = (
        (matches / np.maximum(counts, 1)).sum(axis=1) / order_count
        for counts in (output, reference)
    )
    denominator = CHRF.BETA**2 * precision + recall
    numerator = 100 * (1 + CHRF.BETA**2) * precision * recall
    return np.asarray(numerator / np.where(denominator > 0, denominator, 1))


def _normalize(lines: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", line) for line in lines]


class Metric:
    """sacreBLEU tokenises and scores. We count its statistics in blocks, on NFC text."""

    def __init__(
        self, name: str, tokenize: BleuTokenizer, references: Sequence[Sequence[str]] = ()
    ) -> None:
        if cause := find_missing_extra(tokenize):
            raise BackforthError(cause)
        self.name = name
        self._metric: Any = BLEU(tokenize=tokenize) if name == "BLEU" else CHRF()
        self._references = references
        self._metric.num_refs = len(references)

    def compute_statistics(self, output: Sequence[str]) -> Statistics:
        """Return a row for each segment."""
        return self.compute_batch_statistics([output])[0]

    def compute_batch_statistics(self, outputs: Sequence[Sequence[str]]) -> list[Statistics]:
        counter_type = _BleuCounter if self.name == "BLEU" else _ChrfCounter
        sizes = np.cumsum(np.fromiter(map(len, self._references[0]), np.int64) + 1)
        starts = np.flatnonzero(np.diff(sizes // _BLOCK_CHARACTERS, prepend=-1)).tolist()
        results: list[Statistics] = []
        for start, stop in pairwise([*starts, len(sizes)]):
            references = [_normalize(lines[start:stop]) for lines in self._references]
            count_matches = counter_type(self._metric, references)
            for index, output in enumerate(outputs):
                block = count_matches(_normalize(output[start:stop]))
                if not start:
                    results.append(np.empty((len(sizes), block.shape[1]), np.int32))
                results[index][start:stop] = block
        return results

    def compute_details(self, totals: Statistics) -> Any:
        return self._metric._compute_score_from_stats(totals.tolist())

    def compute_scores(self, totals: Statistics) -> NDArray[np.float64]:
        """Return a score for each row of summed statistics, equal to sacreBLEU's up to rounding.

        The first, which is the observed score in a bootstrap, is sacreBLEU's own.
        """
        scores = _compute_bleu(totals) if self.name == "BLEU" else _compute_chrf(totals)
        scores[(totals == totals[0]).all(axis=1)] = self.compute_details(totals[0]).score
        return scores

    @property
    def signature(self) -> str:
        return str(self._metric.get_signature())

    def format_signature(self) -> str:
        """Return sacreBLEU's signature, extended by our Unicode normalization."""
        return f"{self.signature}|unicode:nfc"
