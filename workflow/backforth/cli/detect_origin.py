"""`backforth detect-origin`."""

import os
import sys
from argparse import Namespace
from collections import Counter
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from backforth.cli.input_files import resolve_files
from backforth.config.runtime import Context, HardwareConfig, RuntimeConfig
from backforth.data import checks
from backforth.data.origin_detection import (
    CENTERED_NOTE,
    detect_origins,
    format_labels,
    index_documents,
    pool_documents,
    take_training_lines,
)
from backforth.data.origin_labels import parse_origins
from backforth.data.sources import read_source_lines
from backforth.data.test_sets import TestSet, read_test_set
from backforth.data.translationese import Floats
from backforth.errors import BackforthError
from backforth.specs.data import Source
from backforth.text.formats import detect_format
from backforth.text.io import encode_lines
lazy from backforth.engines.devices import get_visible_gpus
lazy from backforth.models.model_directory import read_metadata
lazy from backforth.models.pretrained import resolve_model
lazy from backforth.models.scorer import score_pairs


def _read_training_text(file: Source, language: str) -> list[str]:
    lines = take_training_lines(read_source_lines(file))
    file_format = detect_format(encode_lines(lines[: checks.SAMPLE_LINES]))
    checks.require_plain_text(file, file_format, "Give a sentence a line.")
    if file.needs_check("language") and (
        mismatch := checks.find_language_mismatch(lines, language)
    ):
        raise checks.make_check_error(file, "language", f"{file.name}: {mismatch[1]}")
    return lines


def _find_model(names: list[str], direction: tuple[str, str], context: Context) -> Path:
    errors = []
    for name in names:
        try:
            return resolve_model(name, direction, context)
        except BackforthError as error:
            errors.append(str(error))
    raise BackforthError("\n".join([f"No --model translates {' to '.join(direction)}.", *errors]))


def _compare_directions(names: list[str], test: TestSet, context: Context) -> Floats:
    """Return log P(reference | source) less log P(source | reference), each per token."""
    assert test.languages
    source, target = test.languages
    sides = list(test.source), list(test.reference)
    directories = (
        _find_model(names, (source, target), context),
        _find_model(names[::-1], (target, source), context),
    )
    forward, backward = (
        score_pairs(directory, inputs, outputs, context)
        for directory, (inputs, outputs) in zip(directories, (sides, sides[::-1]), strict=True)
    )
    return (
        forward.log_probabilities / forward.piece_counts
        - backward.log_probabilities / backward.piece_counts
    )


def _label_text(options: Namespace, context: Context) -> list[str]:
    training_names = options.monolingual or [], options.bitext or []
    names = [options.source, options.reference, options.documents, *chain(*training_names)]
    files = resolve_files(list(filter(None, names)), options.skip_check)
    languages = options.languages
    if options.model and not languages:
        languages = read_metadata(resolve_model(options.model[0], None, context)).languages
    test = read_test_set(
        files[options.source],
        files[options.reference],
        languages,
        documents=files.get(options.documents),
        check=True,
    )
    if not test.languages:
        raise BackforthError("Give the two languages, as in --languages fr-en.")
    if options.by == "document" and not test.documents:
        raise BackforthError("--by document needs --documents FILE, with an id a line.")
    monolingual, bitext = (
        [
            _read_training_text(files[name], code)
            for name, code in zip(pair, test.languages, strict=False)
        ]
        for pair in training_names
    )
    documents = index_documents(test.documents)
    log_odds, is_centered = detect_origins(
        (test.source, test.reference),
        documents,
        monolingual,
        bitext,
        _compare_directions(options.model, test, context) if options.model else None,
    )
    if is_centered:
        print(CENTERED_NOTE, file=sys.stderr)
    pooled = pool_documents(log_odds, None if options.by == "sentence" else documents)
    return format_labels(pooled, test.languages)


def main(options: Namespace) -> None:
    if not options.monolingual and (options.bitext or not options.model):
        raise BackforthError(
            "Give native text of both languages, as in --monolingual news.fr news.en, or else "
            "only a --model for each direction."
        )
    if len(options.model) > 2:
        raise BackforthError(f"Give --model at most twice, not {len(options.model)} times.")
    threads = options.threads or os.process_cpu_count() or 1
    gpus = int(bool(options.model and get_visible_gpus()))
    with TemporaryDirectory() as scratch:
        runtime = RuntimeConfig(hardware=HardwareConfig())
        labels = _label_text(options, Context(runtime, Path(scratch), threads, gpus))
    sys.stdout.buffer.write(encode_lines(labels))
    counts = Counter(parse_origins(labels)[0])
    summary = ", ".join(f"{count:,} {language}" for language, count in counts.most_common())
    print(f"Model-labelled segments: {summary}.", file=sys.stderr)
