"""`backforth translate`."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from select import select
from tempfile import TemporaryDirectory
from typing import IO

from backforth.config.runtime import Context, HardwareConfig, RuntimeConfig
from backforth.config.training import Decoding
from backforth.engines.devices import get_visible_gpus
from backforth.errors import BackforthError
from backforth.models.pretrained import resolve_model
from backforth.models.translator import Translator
from backforth.text.io import Chunk, split_chunks
from backforth.text.languages import get_base_code
from backforth.utils.progress import tqdm

# The input is idle after this long without data: after a single line, and after several.
LINE_TIMEOUT_SECONDS, BATCH_TIMEOUT_SECONDS = 0.01, 0.5


def _read_batches(stream: IO[bytes]) -> Iterator[Iterator[str]]:
    """Yield the lines up to each idle period of the unbuffered `stream`. A file is never idle."""
    chunks = split_chunks(stream, "standard input")

    def read_batch(chunk: Chunk | None, start: int) -> Iterator[str]:
        while chunk:
            yield from chunk.lines()
            is_single = chunk.indices.stop == start + 1
            timeout = LINE_TIMEOUT_SECONDS if is_single else BATCH_TIMEOUT_SECONDS
            chunk = next(chunks, None) if select([stream], [], [], timeout)[0] else None

    return (read_batch(chunk, chunk.indices.start) for chunk in chunks)


def _load_translators(options: Namespace, decoding: Decoding, context: Context) -> list[Translator]:
    names, directions = options.model, options.languages or []
    if directions and len(directions) != len(names):
        raise BackforthError("Give --languages once for each --model, or not at all.")
    translators: list[Translator] = []
    for position, (name, direction) in enumerate(zip_longest(names, directions)):
        directory, seed = resolve_model(name, direction, context), [options.seed, position]
        translator = Translator(directory, decoding, seed, context, bulk=not options.no_int8)
        source = translator.metadata.languages[0]
        previous = translators[-1].metadata.languages[1] if translators else source
        if previous != source and get_base_code(previous) != get_base_code(source):
            raise BackforthError(f"{name} takes {source}, but the one before gives {previous}.")
        translators.append(translator)
    return translators


def main(options: Namespace) -> None:
    gpus = int(options.device != "cpu" and bool(get_visible_gpus()))
    if options.device == "gpu" and not gpus:
        raise BackforthError("--device gpu: no GPU is visible.")
    decoding = Decoding(
        beam=None if options.sample or options.top_k else options.beam, top_k=options.top_k
    )
    runtime = RuntimeConfig(hardware=HardwareConfig(marian=options.marian))
    core_count = os.process_cpu_count() or 1
    with TemporaryDirectory() as scratch:
        context = Context(runtime, Path(scratch), options.threads or core_count, gpus)
        translators = _load_translators(options, decoding, context)
        with (
            open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stream,
            tqdm(unit=" lines", delay=2, disable=sys.stdout.isatty() or None) as progress,
        ):
            for lines in _read_batches(stream):
                for translator in translators:
                    lines = translator.translate(lines)
                for line in lines:
                    sys.stdout.buffer.write(f"{line}\n".encode())
                    progress.update()
                sys.stdout.buffer.flush()
