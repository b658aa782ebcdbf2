"""`backforth score`."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from backforth.cli.input_files import resolve_files
from backforth.config.metrics import MetricConfig
from backforth.config.tables import Resampling
from backforth.data.checks import sample_text
from backforth.data.segments import read_segments, read_translations
from backforth.data.test_sets import TestSet, read_labels, read_test_set
from backforth.errors import BackforthError
from backforth.evaluation import metrics
from backforth.evaluation.align import align_output
from backforth.evaluation.comparison import Split, compare_outputs, split_by_label, split_by_origin
from backforth.evaluation.scorers import CommandScorer, FileScorer, Output, SacrebleuScorer, Scorer
from backforth.report.comparison.grids import format_as_latex, format_as_text
from backforth.report.comparison.records import format_as_json, format_as_tsv
from backforth.specs.data import Source
from backforth.text.languages import get_default_tokenizer
from backforth.utils.files import write_text
lazy from backforth.report.comparison.page import format_as_html

FORMATTERS = {
    "text": format_as_text,
    "tsv": format_as_tsv,
    "json": format_as_json,
    "latex": format_as_latex,
}
# 1 is an error that leaves no scores, and 2 is argparse's.
REJECTED_OUTPUT_STATUS = 3
NO_ORIGINS = (
    "This test set does not say which language each segment was first written in, so only `all` "
    "is scored. To split it, give --origin FILE, with a language code a line, and --languages. "
    "`backforth detect-origin` writes such a file."
)


def _resolve_files(options: Namespace) -> dict[str, Source]:
    """Return a `Source` for each file argument, with its skipped checks."""
    names = [options.source, *options.reference, *options.outputs]
    names += filter(None, (options.origin, options.documents, options.output_source))
    names += [options.split_by] * (options.split_by not in (None, "domain"))
    skipped: list[Any] = [
        *options.skip_check,
        *(("alignment", n) for n in options.outputs if options.trust_order),
    ]
    return resolve_files(names, skipped)


def _read_outputs(
    options: Namespace, files: dict[str, Source], test: TestSet
) -> Iterator[Output | BackforthError]:
    """Yield each system's output, or the error for which it is rejected."""
    edition = options.output_source
    source = read_segments(files[edition], "src", test.languages) if edition else None
    names = [Path(path).name for path in options.outputs]
    names = names if len(set(names)) == len(names) else options.outputs
    for path, name in zip(options.outputs, names, strict=True):
        files[path].path.stat()  # A mistyped path is an error, not a rejected system.
        try:
            systems = read_translations(files[path], "hyp")
        except BackforthError as error:
            yield error
            continue
        for system, segments in systems.items():
            try:
                yield Output(system or name, align_output(segments, files[path], test, source))
            except BackforthError as error:
                yield error


def _make_split(options: Namespace, files: dict[str, Source], test: TestSet) -> Split:
    settings = Resampling(samples=options.samples, seed=options.seed)
    if not options.split_by:
        return split_by_origin(test, settings)
    if options.split_by != "domain":
        labels = read_labels(files[options.split_by], test.segments)
        return split_by_label(test, labels, options.split_by, settings)
    if not test.domains:
        raise BackforthError(
            f"--split-by domain: {options.source} states no domains. Give a file with a label a "
            "line instead, as in --split-by ./domain."
        )
    return split_by_label(test, test.domains, options.source, settings)


def _make_scorers(options: Namespace, test: TestSet) -> list[Scorer]:
    target = test.languages[1] if test.languages else None
    tokenize = options.tokenize or get_default_tokenizer(target, sample_text(test.reference))
    scorers: list[Scorer] = [
        SacrebleuScorer(metrics.Metric(name, tokenize, test.references)) for name in metrics.NAMES
    ]
    settings = [{"name": name, "command": command} for name, command in options.metric_command]
    if options.comet or options.comet_checkpoint:
        settings.insert(0, {"name": "COMET", "checkpoint": options.comet_checkpoint})
    for fields in settings:
        try:
            config = MetricConfig(
                **fields, lower_is_better=fields["name"] in options.lower_is_better
            )
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise BackforthError(f"--metric-command {fields['name']}: {cause}.") from None
        scorers.append(CommandScorer(config, test))
    if options.scores and options.output_source:
        raise BackforthError(
            "With --output-source, --scores could be in either edition's order. Use --comet or "
            "--metric-command, which score the aligned outputs."
        )
    scorers += (
        FileScorer(name, path, test, lower_is_better=name in options.lower_is_better)
        for name, path in options.scores
    )
    names = [scorer.name for scorer in scorers]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise BackforthError(f"Two metrics are named {name}.")
    for name in set(options.lower_is_better) - set(names[len(metrics.NAMES) :]):
        raise BackforthError(f"--lower-is-better: no --scores or --metric-command is named {name}.")
    return scorers


def main(options: Namespace) -> None:
    files = _resolve_files(options)
    reference, *more_references = (files[name] for name in options.reference)
    labels = files.get(options.origin), files.get(options.documents)
    test = read_test_set(
        files[options.source], reference, options.languages, *labels, more_references, check=True
    )
    split, scorers = _make_split(options, files, test), _make_scorers(options, test)
    outputs: Iterable[Output | BackforthError] = _read_outputs(options, files, test)
    # Only the report needs the texts after they are scored.
    outputs = list(outputs) if options.report else outputs
    comparison = compare_outputs(outputs, scorers, split)
    notes = [f"Not scored: {rejection}" for rejection in comparison.rejections]
    notes += [f"The baseline is {comparison.systems[0]}."] * bool(notes)
    if test.layouts:
        count = len(test.layouts[0]) - len(test.source)
        notes.append(f"Segments left out, in test suites or without a reference: {count:,}.")
    notes += [NO_ORIGINS] * (test.origins is None and not options.split_by)
    for note in notes:
        print(note, file=sys.stderr)
    sys.stdout.buffer.write(FORMATTERS[options.format](comparison).encode(errors="replace"))
    if options.report:
        texts = [output.texts for output in outputs if isinstance(output, Output)]
        write_text(options.report, format_as_html(comparison, test, texts))
    if comparison.rejections:
        sys.exit(REJECTED_OUTPUT_STATUS)
