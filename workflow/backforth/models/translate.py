"""Translate a shard of some texts, and concatenate the shards of a corpus."""

import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from backforth.config.runtime import Context
from backforth.models.command import CommandTranslator
from backforth.models.translator import Translator
from backforth.specs.models import JoinSpec, LineCountResult, TranslateSpec
from backforth.text.io import count_lines, make_length_mismatch_error, read_lines, write_lines
from backforth.utils.progress import tqdm


def get_shard_range(line_count: int, index: int, shard_count: int) -> range:
    return range(line_count * index // shard_count, line_count * (index + 1) // shard_count)


def read_shard(text: Path, index: int, shard_count: int) -> tuple[int, Iterator[str]]:
    """Return the shard's line count and its lines."""
    lines = get_shard_range(count_lines(text), index, shard_count)
    return len(lines), islice(read_lines(text, lines.start), len(lines))


def translate_shard(spec: TranslateSpec, context: Context) -> LineCountResult:
    # The key holds the seed, the model and the shard, so no two jobs share a random stream.
    translator = (
        CommandTranslator(spec.command)
        if spec.command
        else Translator(spec.model, spec.decoding, [int(spec.key, 16)], context, bulk=spec.bulk)
    )
    total = 0
    for index, text in enumerate(spec.texts):
        count, lines = read_shard(text, *spec.shard)
        outputs = translator.translate(lines)
        progress = tqdm(outputs, spec.stage, count, unit=" lines", delay=5, disable=None)
        if (written := write_lines(spec.get_output_path(index), progress)) != count:
            raise make_length_mismatch_error(
                [(str(text), count), (str(spec.get_output_path(index)), written)]
            )
        total += count
    return {"lines": total}


def join_shards(spec: JoinSpec, context: Context) -> LineCountResult:
    with spec.text.open("wb") as output:
        for shard in spec.shards:
            with shard.open("rb") as part:
                shutil.copyfileobj(part, output)  # Zstandard frames can be concatenated.
    counts = [(str(text), count_lines(text)) for text in (spec.original, spec.text)]
    if counts[0][1] != counts[1][1]:
        raise make_length_mismatch_error(counts)
    return {"lines": counts[0][1]}
