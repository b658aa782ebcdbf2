"""Align an external output with a test set."""

from collections import defaultdict, deque
from collections.abc import Sequence

from backforth.config.runtime import Context
from backforth.data.segments import Segments, read_segments
from backforth.data.test_sets import TestSet, load_test_set
from backforth.errors import BackforthError
from backforth.evaluation.output_checks import check_output
from backforth.specs.data import Source, TextResult
from backforth.specs.evaluation import AlignSpec
from backforth.text.io import write_lines


def align_output(
    output: Segments, file: Source, test: TestSet, source: Segments | None = None
) -> Sequence[str]:
    """Return the checked texts in the test set's order. `source` is the edition translated."""
    if source:
        output = _align_by_source_text(output.align_to(source), source, test)
    is_matched_by_id = bool(output.ids and test.ids)
    output = output.align_to(test.segments)
    check_output(output, file, test, is_matched_by_id=is_matched_by_id)
    return output.texts


def _align_by_source_text(output: Segments, source: Segments, test: TestSet) -> Segments:
    translations: dict[str, deque[str]] = defaultdict(deque)
    for original, translation in zip(source.texts, output.texts, strict=True):
        translations[" ".join(original.split())].append(translation)
    texts = []
    for number, original in enumerate((" ".join(line.split()) for line in test.source), 1):
        if not translations[original]:
            raise BackforthError(
                f"{source.name} ({len(source.texts):,} segments) lacks segment {number} of the "
                f"test set ({len(test.source):,}): {original[:80]!r}."
            )
        texts.append(translations[original].popleft())
    return Segments(output.name, texts)


def align_submission(spec: AlignSpec, context: Context) -> TextResult:
    output, test = read_segments(spec.output, "hyp"), load_test_set(spec.test_set)
    return {"lines": write_lines(spec.text, align_output(output, spec.output, test))}
