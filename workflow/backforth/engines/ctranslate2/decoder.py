"""Decoding and scoring with CTranslate2."""

import random
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain, repeat
from multiprocessing import active_children, get_context
from pathlib import Path

import ctranslate2

from backforth.config.runtime import Context
from backforth.config.training import Decoding
from backforth.engines.base import Lines
from backforth.engines.ctranslate2.conversion import (
    get_int8_directory,
    overflows_float16,
    read_vocabulary_size,
)
from backforth.engines.ctranslate2.cublas import load_cublas
from backforth.engines.ctranslate2.sampling import format_tokens, sample_with_bounded_noise
from backforth.errors import BackforthError
from backforth.utils.process import exit_with_parent

Loader = Callable[..., ctranslate2.Translator]

GPU_WORKERS, GPU_BATCH_TOKENS = 1, 32_000
# On a CPU, a short text is cut into this many batches, so that every core has work.
MIN_BATCH_COUNT = 16
# Each process holds a copy of the model.
MAX_PROCESSES = 8


class Transformer:
    """On a GPU it decodes in float16. On a CPU, a large model decodes `bulk` text in int8."""

    def __init__(
        self,
        directory: Path,
        context: Context,
        *,
        exact: bool = False,
        bulk: bool = False,
        target_prefix: Sequence[int] = (),
    ) -> None:
        """`target_prefix` starts each target, and is in no output or score."""
        self._target_prefix = list(target_prefix)
        self._on_gpu, is_large = bool(context.gpus), get_int8_directory(directory).exists()
        device, precision = "cuda" if self._on_gpu else "cpu", "float32"
        if self._on_gpu:
            load_cublas()
            has_float16 = "float16" in ctranslate2.get_supported_compute_types(device)
            if has_float16 and not (exact or overflows_float16(directory)):
                precision = "float16"
        elif bulk and is_large:
            directory, precision = get_int8_directory(directory), "default"
        self._is_float16 = precision == "float16"
        self._vocabulary_size = read_vocabulary_size(directory)
        self._load = partial(ctranslate2.Translator, str(directory), device, compute_type=precision)
        self._batch_tokens = GPU_BATCH_TOKENS if self._on_gpu else 3000 if is_large else 1000
        # Workers scale better than the threads of one.
        self._worker_count = GPU_WORKERS if self._on_gpu else context.threads

    @cached_property
    def _translator(self) -> ctranslate2.Translator:
        return self._load(inter_threads=self._worker_count, intra_threads=1)

    def decode(self, lines: Lines, decoding: Decoding, seed: int) -> Lines:
        """Each batch has its own seed, so the samples do not depend on the number of cores."""
        if decoding.beam is None and self._is_float16:
            # Its sampler returns the last id when the rounded probabilities sum to less than 1.
            raise ValueError("CTranslate2 must not sample in float16.")
        # Longest first, so that an out-of-memory error comes early.
        order = sorted(range(len(lines)), key=lambda index: -len(lines[index]))
        batches = list(self._make_batches([lines[index] for index in order], decoding))
        pool, decode_batch = self._create_pool(decoding, len(batches))
        try:
            decoded = pool.map(
                decode_batch, batches, repeat(decoding), _derive_seeds(seed, len(batches))
            )
            outputs = dict(zip(order, chain.from_iterable(decoded), strict=True))
        except BrokenExecutor as error:
            raise BackforthError(
                "A sampling process was killed, perhaps for lack of memory. Try fewer cores."
            ) from error
        except BaseException:
            # A second Ctrl-C while they finish their batches would leave the pool hanging.
            for process in active_children():
                process.kill()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        return [outputs[index] for index in range(len(lines))]

    def _make_batches(self, longest_first: Lines, decoding: Decoding) -> Iterator[Lines]:
        start, count = 0, len(longest_first)
        max_size = count if self._on_gpu else max(8, count // MIN_BATCH_COUNT)
        while start < count:
            size = self._batch_tokens // (decoding.beam or 1) // (len(longest_first[start]) + 1)
            yield (batch := longest_first[start : start + max(1, min(size, max_size))])
            start += len(batch)

    def _create_pool(
        self, decoding: Decoding, batch_count: int
    ) -> tuple[Executor, Callable[..., Lines]]:
        """The seed is global to a process, so each process samples one batch at a time."""
        process_count = 1 if self._on_gpu else min(self._worker_count, MAX_PROCESSES, batch_count)
        if decoding.beam or process_count <= 1:
            pool: Executor = ThreadPoolExecutor(self._worker_count if decoding.beam else 1)
            return pool, _BatchDecoder(
                self._translator, self._vocabulary_size, self._target_prefix
            ).decode
        load = partial(self._load, intra_threads=self._worker_count // process_count)
        arguments = load, self._vocabulary_size, self._target_prefix
        pool = ProcessPoolExecutor(
            process_count, get_context("spawn"), _initialize_worker, arguments
        )
        return pool, _decode_in_worker

    def score(self, sources: Lines, targets: Lines) -> list[list[float]]:
        """Return the log probability of each target piece, end-of-sentence included."""
        results = self._translator.score_batch(
            format_tokens(sources),
            format_tokens([self._target_prefix + ids for ids in targets]),
            max_batch_size=1000,
            batch_type="tokens",
            max_input_length=0,
        )
        return [result.log_probs[len(self._target_prefix) :] for result in results]


class _BatchDecoder:
    """Decodes a batch, in halves if one of its size has run out of memory."""

    def __init__(
        self, translator: ctranslate2.Translator, vocabulary_size: int, target_prefix: list[int]
    ) -> None:
        self._vocabulary_size, self._target_prefix = vocabulary_size, target_prefix
        self._translator, self._token_limit = translator, float("inf")

    def decode(self, lines: Lines, decoding: Decoding, seed: int) -> Lines:
        max_length = max(map(len, lines))
        if len(lines) == 1 or len(lines) * max_length < self._token_limit:
            try:
                return self._decode(lines, decoding, seed, max_length)
            except RuntimeError as error:
                if "out of memory" not in str(error) or len(lines) == 1:
                    raise
                self._token_limit = 0.75 * len(lines) * max_length
        halves = lines[: len(lines) // 2], lines[len(lines) // 2 :]
        return list(chain(*map(self.decode, halves, repeat(decoding), _derive_seeds(seed, 2))))

    def _decode(self, lines: Lines, decoding: Decoding, seed: int, max_length: int) -> Lines:
        prefix = self._target_prefix
        translate = partial(
            self._translator.translate_batch,
            beam_size=decoding.beam or 1,
            sampling_topk=1 if decoding.beam else decoding.top_k or 0,
            length_penalty=1,
            disable_unk=True,
            max_input_length=0,
            min_decoding_length=len(prefix) + 1,
            max_decoding_length=len(prefix) + decoding.get_max_output_length(max_length),
        )
        if decoding.needs_bounded_noise(self._vocabulary_size):
            outputs = sample_with_bounded_noise(translate, lines, seed, prefix)
        else:
            ctranslate2.set_random_seed(seed)
            prefixes = format_tokens([prefix] * len(lines)) if prefix else None
            results = translate(format_tokens(lines), target_prefix=prefixes)
            outputs = [list(map(int, result.hypotheses[0])) for result in results]
        return [ids[len(prefix) :] for ids in outputs]


_worker_decoder: _BatchDecoder


def _initialize_worker(load: Loader, vocabulary_size: int, target_prefix: list[int]) -> None:
    global _worker_decoder
    exit_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback.
    _worker_decoder = _BatchDecoder(load(), vocabulary_size, target_prefix)


def _decode_in_worker(lines: Lines, decoding: Decoding, seed: int) -> Lines:
    return _worker_decoder.decode(lines, decoding, seed)


def _derive_seeds(seed: int, count: int) -> list[int]:
    return random.Random(seed).sample(range(2**32 - 1), count)  # 2**32 - 1 means "no seed".
