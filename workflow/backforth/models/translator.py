"""Translate text with a model directory. Any input line gives exactly one output line."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import batched, chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from backforth.config.runtime import Context
from backforth.config.training import Decoding
from backforth.engines.base import Decoder, Lines, get_engine
from backforth.errors import BackforthError
from backforth.models.fastest_decoder import FastestDecoder
from backforth.models.model_directory import (
    CTRANSLATE2,
    WEIGHTS,
    ModelMetadata,
    load_tokenizer,
    read_metadata,
)
from backforth.text.io import collapse_whitespace
lazy from backforth.engines.ctranslate2.decoder import Transformer

# Lines that are sorted by length together.
WINDOW_LINES, GPU_WINDOW_LINES = 100_000, 500_000


class _Window(NamedTuple):
    # For each input line, its index in `chunks`.
    indices: list[int]
    chunks: list[Lines]


def load_decoder(
    directory: Path,
    metadata: ModelMetadata,
    vocabulary_size: int,
    decoding: Decoding,
    context: Context,
    *,
    bulk: bool = False,
) -> Decoder:
    """Return CTranslate2 for a transformer, unless its own engine is faster."""
    is_sampling = decoding.beam is None

    def load_converted() -> Decoder:
        path, prefix = directory / CTRANSLATE2, metadata.target_prefix
        return Transformer(path, context, exact=is_sampling, bulk=bulk, target_prefix=prefix)

    def load_native() -> Decoder:
        engine = get_engine(metadata.engine)
        return engine.load_decoder(directory / WEIGHTS, vocabulary_size, context, bulk=bulk)

    if metadata.pretrained:
        return load_converted()
    if metadata.decoder != "ctranslate2":
        return load_native()
    if bulk and metadata.engine == "pytorch" and find_spec("torch"):
        if context.gpus:
            return FastestDecoder(load_native, load_converted)
        if decoding.needs_bounded_noise(vocabulary_size):  # CTranslate2 restarts at each rejection.
            return load_native()
    return load_native() if context.gpus and is_sampling else load_converted()


class Translator:
    def __init__(
        self,
        directory: Path,
        decoding: Decoding,
        seed: list[int],
        context: Context,
        *,
        bulk: bool = False,
    ) -> None:
        self.metadata = read_metadata(directory)
        if self.metadata.decoder is None:
            raise BackforthError(f"{directory} is a language model, and cannot translate.")
        if self.metadata.decoder == "command":
            raise BackforthError(f"{directory} stands for a study's command. Run that directly.")
        self._directory, self._decoding = directory, decoding
        self._tokenizer = load_tokenizer(directory, context.threads)
        self._window_lines = GPU_WINDOW_LINES if context.gpus else WINDOW_LINES
        self._rng = np.random.default_rng(seed)
        self._decoder = load_decoder(
            directory, self.metadata, self._tokenizer.size, decoding, context, bulk=bulk
        )

    def translate(self, lines: Iterable[str]) -> Iterator[str]:
        """While one window is decoded, threads encode the next and detokenize the previous one."""
        windows = batched(lines, self._window_lines, strict=False)
        with ThreadPoolExecutor(2) as pool:
            decoded = (
                (window, self._decode(list(chain.from_iterable(window.chunks))))
                for window in pool.map(self._encode_window, windows, buffersize=1)
            )
            for texts in pool.map(lambda pair: self._detokenize(*pair), decoded, buffersize=1):
                yield from texts

    def _encode_window(self, lines: Iterable[str]) -> _Window:
        texts = list(map(collapse_whitespace, lines))
        indices = list(range(len(texts)))
        if self._decoding.beam:  # In sampling, each repeat of a line is a new sample.
            distinct: dict[str, int] = {}
            indices = [distinct.setdefault(text, len(distinct)) for text in texts]
            texts = list(distinct)
        return _Window(indices, list(map(self._split_chunks, self._tokenizer.encode(texts))))

    def _detokenize(self, window: _Window, outputs: Lines) -> list[str]:
        parts = iter(self._tokenizer.decode_lines(outputs))
        texts = [" ".join(islice(parts, len(chunks))).strip() for chunks in window.chunks]
        return [texts[index] for index in window.indices]

    def _split_chunks(self, ids: list[int]) -> Lines:
        """Split a line between words into chunks of at most `max_pieces`. A blank one has none."""
        prefix, ids = self._tokenizer.split_prefix(ids, self.metadata.source_prefix)
        limit, chunks, start = self.metadata.max_pieces, [], 0
        while len(ids) - start > limit:
            indices = range(start + limit, start, -1)
            end = next((n for n in indices if self._tokenizer.starts_word[ids[n]]), start + limit)
            chunks.append(prefix + ids[start:end])
            start = end
        return [*chunks, prefix + ids[start:]] if ids else []

    def _decode(self, lines: Lines) -> Lines:
        if not lines:
            return []
        outputs = self._decoder.decode(lines, self._decoding, int(self._rng.integers(1, 2**31)))
        if len(outputs) != len(lines):
            raise BackforthError(
                f"{self._directory} gave {len(outputs):,} translations for {len(lines):,} inputs."
            )
        # The engines limit length by batch, and a line's output must not depend on its batch.
        get_limit = self._decoding.get_max_output_length
        limits = (get_limit(len(line) - len(self.metadata.source_prefix)) for line in lines)
        return [output[:limit] for output, limit in zip(outputs, limits, strict=True)]
