"""The jobs that write a system's outputs as plain text, and score each segment."""

import unicodedata
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from backforth.config.metrics import MetricConfig
from backforth.config.runtime import Context
from backforth.data.test_sets import TestSet, load_test_set
from backforth.errors import BackforthError
from backforth.evaluation import metrics
from backforth.evaluation.metrics import Metric, Statistics
from backforth.evaluation.segment_metrics import compute_segment_scores, write_segments
from backforth.specs.evaluation import (
    MetricResult,
    MetricSpec,
    PlainTextSpec,
    ScoreInput,
    ScoreResult,
    ScoreSpec,
)
from backforth.store.records import read_record, read_result
from backforth.text.io import make_length_mismatch_error, read_lines, write_lines
from backforth.text.languages import BleuTokenizer, Portion


def _read_output(scored: ScoreInput, test: TestSet, name: str) -> list[str]:
    output = list(read_lines(scored.output))
    if len(output) != len(test.source):
        raise make_length_mismatch_error(
            [(str(scored.output), len(output)), (name, len(test.source))]
        )
    if scored.unedited is None or scored.only is None:
        return output
    if test.origins is None:
        raise BackforthError(f"`only: {scored.only}` needs the origins of {name}, and it has none.")
    edited = set(test.get_portions().get(scored.only, ()))
    return [
        output[n] if n in edited else line for n, line in enumerate(read_lines(scored.unedited))
    ]


def score_outputs(spec: ScoreSpec, context: Context) -> ScoreResult:
    signatures = {}
    for name, scored in spec.outputs.items():
        test = load_test_set(scored.test_set).orient_from(spec.languages[0])
        output = _read_output(scored, test, name)
        write_lines(spec.directory / f"{name}.txt", output)
        statistics: dict[str, Any] = {}
        for metric in (Metric(kind, spec.tokenize, test.references) for kind in metrics.NAMES):
            statistics[metric.name] = metric.compute_statistics(output)
            signatures[metric.name] = metric.format_signature()
        np.savez(spec.directory / f"{name}.npz", **statistics)
    return {"signatures": signatures}


@dataclass(frozen=True)
class ScoredOutput:
    """The score job's outputs for one test set."""

    test: TestSet
    texts: list[str]
    statistics: dict[str, Statistics]
    metrics: dict[str, Metric]
    signatures: dict[str, str]
    tokenize: BleuTokenizer
    # The portion to which post-editing was limited, if it was.
    only: Portion | None


def load_scored_output(directory: Path, name: str) -> ScoredOutput:
    spec = ScoreSpec(**read_record(directory)["job"])
    test = load_test_set(spec.outputs[name].test_set).orient_from(spec.languages[0])
    texts = list(read_lines(directory / f"{name}.txt"))
    scorers = {kind: Metric(kind, spec.tokenize, test.references) for kind in metrics.NAMES}
    statistics = dict(np.load(directory / f"{name}.npz"))
    signatures = read_result(directory, ScoreResult)["signatures"]
    # Release 0.1.0 counted n-grams without Unicode normalization. Its jobs keep their keys, since
    # those of the raters' pages derive from them.
    if "unicode:nfc" not in signatures["BLEU"]:
        signatures = {kind: f"{text}|unicode:nfc" for kind, text in signatures.items()}
        lines = chain(texts, *test.references)
        if not all(unicodedata.is_normalized("NFC", line) for line in lines):
            statistics = {kind: m.compute_statistics(texts) for kind, m in scorers.items()}
    return ScoredOutput(
        test, texts, statistics, scorers, signatures, spec.tokenize, spec.outputs[name].only
    )


def score_segments(spec: MetricSpec, context: Context) -> MetricResult:
    names = read_record(spec.system)["job"]["outputs"]
    outputs = {name: load_scored_output(spec.system, name) for name in names}
    checkpoint = None if spec.command else spec.checkpoint or spec.files[0].name
    scores = compute_segment_scores(
        MetricConfig(name="metric", checkpoint=checkpoint, command=spec.command or None),
        [line for output in outputs.values() for line in output.test.source],
        [line for output in outputs.values() for line in output.test.reference],
        [[line for output in outputs.values() for line in output.texts]],
        use_gpu=bool(context.gpus),
    )
    ends = np.cumsum([len(output.texts) for output in outputs.values()])
    for name, values in zip(outputs, np.split(scores.values[0], ends[:-1]), strict=True):
        write_lines(spec.directory / f"{name}.scores", map(str, values))
    return {"signature": scores.signature}


def export_test_sets(spec: PlainTextSpec, context: Context) -> None:
    for name, directory in spec.tests.items():
        test = load_test_set(directory).orient_from(spec.source_language)
        files = {"source": test.source, "origin": test.origins, "documents": test.documents}
        files |= {f"reference{n if n > 1 else ''}": r for n, r in enumerate(test.references, 1)}
        for kind, lines in files.items():
            if lines:
                write_segments(spec.directory / f"{name}.{kind}.txt", lines)
