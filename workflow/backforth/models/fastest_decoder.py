"""Choose between equivalent decoders by timing them on the job's own device and text."""

import gc
import logging
from collections.abc import Callable
from time import perf_counter

from backforth.config.training import Decoding
from backforth.engines.base import Decoder, Lines
from backforth.errors import BackforthError

Loader = Callable[[], Decoder]

# A shorter input would not repay the timing.
MIN_LINES = 200_000
WARM_UP_LINES, TIMED_LINES = 100, 10_000
# Keeps timing noise from giving the shards of a corpus different decoders.
MIN_SPEEDUP = 1.5

log = logging.getLogger(__name__)


class FastestDecoder:
    """Uses `default`, unless `alternative` is MIN_SPEEDUP times as fast on the first input.

    Only one decoder is loaded at a time, since each may fill the GPU's memory.
    """

    def __init__(self, default: Loader, alternative: Loader) -> None:
        self._default, self._alternative = default, alternative
        self._decoder: Decoder | None = None

    def decode(self, lines: Lines, decoding: Decoding, seed: int) -> Lines:
        if self._decoder is None:
            self._decoder = self._choose_loader(lines, decoding)()
        return self._decoder.decode(lines, decoding, seed)

    def _choose_loader(self, lines: Lines, decoding: Decoding) -> Loader:
        if len(lines) < MIN_LINES:
            return self._default
        # Lines of the median length fill their batches, as those of a long input do.
        sample = sorted(lines, key=len)[len(lines) // 2 :][:TIMED_LINES]
        try:
            alternative_seconds = _time_decoder(self._alternative, sample, decoding)
        except (BackforthError, RuntimeError, ValueError) as error:
            log.warning("The alternative decoder failed, so the default is used: %s", error)
            return self._default
        default_seconds = _time_decoder(self._default, sample, decoding)
        is_faster = default_seconds >= MIN_SPEEDUP * alternative_seconds
        log.info(
            "The default decoder took %.1f s and the alternative %.1f s, so the %s is used.",
            default_seconds,
            alternative_seconds,
            "alternative" if is_faster else "default",
        )
        return self._alternative if is_faster else self._default


def _time_decoder(load: Loader, lines: Lines, decoding: Decoding) -> float:
    decoder = load()
    decoder.decode(lines[:WARM_UP_LINES], decoding, 1)
    start_time = perf_counter()
    decoder.decode(lines, decoding, 1)
    seconds = perf_counter() - start_time
    del decoder
    gc.collect()  # Frees the decoder's GPU memory.
    return seconds
