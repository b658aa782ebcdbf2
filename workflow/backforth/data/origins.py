"""The stages that label a test set or a bitext with origins, and select pairs by them."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntFlag
from itertools import batched
from math import ceil
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from backforth.config.runtime import Context
from backforth.data.clean import hash_rows, read_normalized
from backforth.data.frames import read_frames, write_frames
from backforth.data.origin_detection import (
    CENTERED_NOTE,
    MAX_LINES,
    detect_origins,
    format_labels,
    index_documents,
    pool_documents,
    take_training_lines,
)
from backforth.data.origin_labels import check_origin, parse_origins
from backforth.data.sources import MALFORMED
from backforth.data.test_sets import load_test_set
from backforth.errors import BackforthError
from backforth.specs.data import (
    DetectOriginSpec,
    LabelBitextSpec,
    LabelledCorpus,
    OriginsResult,
    SelectOriginSpec,
    Source,
    TextResult,
)
from backforth.text.io import count_lines, read_lines, write_lines
from backforth.text.languages import find_language

UNKNOWN = "und"
_SIDES = ["source", "target"]


class _Label(IntFlag):
    """A pair that occurs several times has the union of its labels."""

    SOURCE = 1
    TARGET = 2
    THIRD_LANGUAGE = 4
    TO_DETECT = 8


def _read_training_lines(paths: Sequence[Path]) -> list[list[str]]:
    return [take_training_lines(read_lines(path)) for path in paths]


def label_test_set(spec: DetectOriginSpec, context: Context) -> OriginsResult:
    test = load_test_set(spec.test_set)
    assert test.languages
    documents = index_documents(test.documents)
    monolingual, bitext = map(_read_training_lines, (spec.monolingual, spec.bitext))
    detection = detect_origins((test.source, test.reference), documents, monolingual, bitext)
    if detection.is_centered:
        print(CENTERED_NOTE, file=sys.stderr)
    labels = format_labels(pool_documents(detection.log_odds, documents), test.languages)
    write_lines(spec.labels, labels)
    counts = dict(Counter(parse_origins(labels)[0]))
    return {"lines": len(labels), "origins": counts, "is_model_labelled": True}


class _LabelIndex:
    """The labels of raw pairs, by the hash of their cleaned form. It takes 8 bytes a pair."""

    def __init__(self, spec: LabelBitextSpec) -> None:
        self._spec, self.is_model_labelled = spec, False
        blocks: dict[_Label, list[NDArray[np.uint64]]] = {label: [] for label in _Label}
        for corpus in spec.corpora:
            for hashes, labels in self._read_corpus(corpus):
                for label in _Label:
                    blocks[label].append(hashes[labels == label])
        self._hashes = {label: np.concatenate(blocks.pop(label)) for label in _Label}
        for hashes in self._hashes.values():
            hashes.sort()

    def _read_corpus(
        self, corpus: LabelledCorpus
    ) -> Iterator[tuple[NDArray[np.uint64], NDArray[np.int64]]]:
        languages, file = self._spec.languages, corpus.origins
        sources = dict(zip(_SIDES, corpus.sides, strict=True)) | ({"origin": file} if file else {})
        replacements = [*(self._spec.replace.get(language, {}) for language in languages), {}]
        line_count, seen = 0, 0
        for frame in read_normalized(sources, replacements[: len(sources)]):
            labels = np.full(frame.height, _Label.TO_DETECT)
            if file:
                labels = self._parse_labels(file, frame["origin"].to_list(), line_count)
            line_count, seen = line_count + frame.height, seen | np.bitwise_or.reduce(labels)
            yield frame.select(hash_rows(_SIDES, 0)).to_series().to_numpy(), labels
        if file and not seen & (_Label.SOURCE | _Label.TARGET):
            raise BackforthError(f"{file.name}: no origin is {' or '.join(languages)}.")

    def _parse_labels(self, file: Source, lines: list[str], start: int) -> NDArray[np.int64]:
        origins, confidences = parse_origins(lines)
        self.is_model_labelled |= confidences is not None
        labels = dict.fromkeys(("", "\0", UNKNOWN, MALFORMED), 0)
        for origin in dict.fromkeys(origins):
            if origin not in labels:
                location = file.format_location(start + origins.index(origin))
                check_origin(origin, self._spec.languages, location)
                side = find_language(origin, self._spec.languages)
                labels[origin] = _Label.THIRD_LANGUAGE if side is None else 1 << side
        return np.array([labels[origin] for origin in origins])

    def find_labels(self, pairs: pl.DataFrame) -> NDArray[np.int64]:
        hashes = pairs.select(hash_rows(_SIDES, 0)).to_series().to_numpy()
        labels = np.zeros(len(hashes), np.int64)
        for label, known in self._hashes.items():
            labels |= label * (known.searchsorted(hashes, "right") > known.searchsorted(hashes))
        return labels


def label_bitext(spec: LabelBitextSpec, context: Context) -> OriginsResult:
    """A given label overrides detection, and a pair with two different ones is unknown."""
    index, monolingual = _LabelIndex(spec), _read_training_lines(spec.monolingual)
    counts: Counter[str] = Counter()
    names: dict[int, str] = dict(zip((_Label.SOURCE, _Label.TARGET), spec.languages, strict=True))
    # A cleaned bitext is shuffled, so each block is a sample of it. No block may be tiny.
    line_count = count_lines(spec.bitext[0])
    block_size = ceil(line_count / ceil(line_count / MAX_LINES))

    def generate_labels() -> Iterator[str]:
        blocks = (batched(read_lines(path), block_size, strict=False) for path in spec.bitext)
        for pairs in zip(*blocks, strict=True):
            labels = index.find_labels(pl.DataFrame(dict(zip(_SIDES, pairs, strict=True))))
            if (is_detected := labels == _Label.TO_DETECT).any():
                log_odds = detect_origins(pairs, None, monolingual).log_odds[is_detected]
                labels[is_detected] = np.where(log_odds < 0, _Label.TARGET, _Label.SOURCE)
                index.is_model_labelled = True
            origins = [names.get(label, UNKNOWN) for label in (labels % _Label.TO_DETECT).tolist()]
            counts.update(origins)
            yield from origins

    write_lines(spec.labels, generate_labels())
    return {
        "lines": line_count,
        "origins": dict(counts),
        "is_model_labelled": index.is_model_labelled,
    }


def select_origin(spec: SelectOriginSpec, context: Context) -> TextResult:
    files = dict(zip([*_SIDES, "origin"], (*spec.bitext, spec.labels), strict=True))

    def generate_pairs() -> Iterator[pl.DataFrame]:
        start = 0
        for frame in read_frames({name: Source(file=path) for name, path in files.items()}):
            if spec.lines and start >= spec.lines:
                return
            head = frame.head(spec.lines - start) if spec.lines else frame
            yield head.filter((pl.col("origin") == spec.origin) != spec.inverted)
            start += frame.height

    outputs = dict(zip(_SIDES, map(spec.get_text_path, spec.languages), strict=True))
    if not (line_count := write_frames(generate_pairs(), outputs)):
        raise BackforthError(
            f"{'Every' if spec.inverted else 'No'} pair of the cleaned bitext has the origin "
            f"{spec.origin}. {spec.labels.parent}/record.json counts the labels."
        )
    return {"lines": line_count}
