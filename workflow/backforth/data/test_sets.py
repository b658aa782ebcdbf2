"""Test sets with their original languages: WMT's formats, or plain text with label files."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from backforth.config.runtime import Context
from backforth.data import checks
from backforth.data.origin_labels import check_origin, parse_origins
from backforth.data.segments import UNKNOWN_LANGUAGES, Segments, read_segments, read_translations
from backforth.data.sources import read_source_lines
from backforth.errors import BackforthError
from backforth.specs.data import Source, TestSetResult, TestSetSpec
from backforth.text.io import make_length_mismatch_error, write_lines
from backforth.text.languages import (
    Portion,
    detect_script,
    find_language,
    get_base_code,
    lacks_spaces,
)
from backforth.utils.files import write_json

FILE = "test-set.json"
MODEL_LABELLED_NOTE = (
    "Original languages are model-labelled. Wrong labels can shrink or inflate a difference "
    "between the portions."
)


@dataclass(frozen=True)
class TestSet:
    source: Sequence[str]
    reference: Sequence[str]
    languages: tuple[str, str] | None
    ids: list[str] | None
    documents: list[str] | None
    origins: list[str] | None
    more_references: list[Sequence[str]] = field(default_factory=list)
    # As in `Segments`, if the file has segments that are not scored.
    layouts: list[list[str]] = field(default_factory=list)
    # If a model labelled `origins`, its probability for each label.
    origin_confidences: list[float] | None = None
    domains: list[str] | None = None

    @property
    def is_model_labelled(self) -> bool:
        return self.origin_confidences is not None

    @property
    def references(self) -> list[Sequence[str]]:
        return [self.reference, *self.more_references]

    @property
    def segments(self) -> Segments:
        """The source, for `Segments.align_to`."""
        return Segments("the test set", self.source, self.ids, layouts=self.layouts)

    def get_portions(self) -> dict[Portion, list[int]]:
        """Return the segment indices of each portion that has segments."""
        portions: dict[Portion, list[int]] = {}
        indices = list(range(len(self.source)))
        if origins := self.languages and self.origins:
            sides = {label: find_language(label, self.languages or ()) for label in set(origins)}
            portions["original"] = [n for n in indices if sides[origins[n]] == 0]
            portions["reverse"] = [n for n in indices if sides[origins[n]] == 1]
            portions["full"] = sorted(portions["original"] + portions["reverse"])
        portions["all"] = indices
        return {portion: indices for portion, indices in portions.items() if indices}

    def orient_from(self, language: str) -> TestSet:
        """Return the set with `language` as its source."""
        if not self.languages or self.languages[0] == language:
            return self
        return replace(
            self,
            source=self.reference,
            reference=self.source,
            languages=(self.languages[1], self.languages[0]),
            more_references=[],
        )


def read_test_set(
    source_file: Source,
    reference_file: Source,
    languages: tuple[str, str] | None = None,
    origin: Source | None = None,
    documents: Source | None = None,
    more_references: Iterable[Source] = (),
    *,
    check: bool = False,
) -> TestSet:
    """With `check`, also reject text in a wrong language and misaligned references."""
    source = read_segments(source_file, "src", languages)
    references = [
        (file, reference)
        for file in (reference_file, *more_references)
        for reference in read_translations(file, "ref", languages).values()
    ]
    if not source.texts:
        raise BackforthError(f"{source.name} has no segments.")
    source = _drop_unreferenced(source, references[0][1])
    references = [(file, reference.align_to(source)) for file, reference in references]
    reference = references[0][1]
    origins = read_labels(origin, source) if origin else _get_marked_origins(source, reference)
    origins, confidences = parse_origins(origins) if origins else (None, None)
    languages = languages or _infer_languages(source, reference, origins)
    if origin and origins and languages:
        _check_origins(origin, origins, languages)
    if languages:
        _check_language(source_file, source, languages[0], check_text=check)
    for file, side in references:
        if languages:
            _check_language(file, side, languages[1], check_text=check)
        if check and all(f.needs_check("alignment") for f in (source_file, file)):
            _check_alignment(file, side, source)
    return TestSet(
        source=source.texts,
        reference=reference.texts,
        languages=languages,
        ids=source.ids or reference.ids,
        documents=read_labels(documents, source)
        if documents
        else source.documents or reference.documents,
        origins=origins,
        more_references=[side.texts for _, side in references[1:]],
        layouts=[ids for ids in source.layouts if len(ids) > len(source.texts)],
        origin_confidences=confidences,
        domains=source.domains or reference.domains,
    )


def _drop_unreferenced(source: Segments, reference: Segments) -> Segments:
    if not (source.ids and reference.ids):
        return source
    unreferenced = set(reference.layouts[0]) - set(reference.ids)
    return source.select([n for n, id_ in enumerate(source.ids) if id_ not in unreferenced])


def _check_language(file: Source, side: Segments, language: str, *, check_text: bool) -> None:
    if side.language and find_language(side.language, [language]) is None:
        raise BackforthError(f"{side.name} says that it is {side.language}, not {language}.")
    is_checked = check_text and file.needs_check("language")
    if is_checked and (mismatch := checks.find_language_mismatch(side.texts, language)):
        message = f"{side.format_location(mismatch[0])}: {mismatch[1]}"
        raise checks.make_check_error(file, "language", message)


def _check_alignment(file: Source, reference: Segments, source: Segments) -> None:
    if source.ids and reference.documents:
        return  # Matched by id.
    lengths = (checks.measure_lengths(side.texts) for side in (source, reference))
    if (index := checks.find_misalignment(next(lengths), next(lengths))) is not None:
        message = f"{reference.format_location(index)}: {checks.format_misalignment(source.name)}"
        raise checks.make_check_error(file, "alignment", message)


def _get_marked_origins(*sides: Segments) -> list[str] | None:
    return next((s.origins for s in sides if set(s.origins or ()) - UNKNOWN_LANGUAGES), None)


def read_labels(file: Source, segments: Segments) -> list[str]:
    labels = Segments(file.name, [sys.intern(line.strip()) for line in read_source_lines(file)])
    if len(labels.texts) < len(segments.texts):
        raise make_length_mismatch_error(
            [(file.name, len(labels.texts)), (segments.name, len(segments.texts))]
        )
    aligned = list(labels.align_to(segments).texts)
    if "" in aligned:
        raise BackforthError(f"{file.name}, line {aligned.index('') + 1}: this line is blank.")
    return aligned


def _check_origins(file: Source, origins: list[str], languages: tuple[str, str]) -> None:
    counts = Counter(origins)
    for label in counts:
        check_origin(label, languages, file.format_location(origins.index(label)))
    if all(find_language(label, languages) is None for label in counts):
        raise BackforthError(
            f"{file.name}, line 1: no line is {' or '.join(languages)}. The commonest code is "
            f"{counts.most_common(1)[0][0]!r}."
        )


def _infer_languages(
    source: Segments, reference: Segments, origins: list[str] | None
) -> tuple[str, str] | None:
    """SGML seldom states its source language, but WMT's file names do."""
    named = [side.language or side.language_in_name for side in (source, reference)]
    if named[0] and named[1] and named[0] != named[1]:
        return named[0], named[1]
    present = set(map(get_base_code, set(origins or ())))
    known = {get_base_code(code) for code in named if code}
    if len(present) == 2 and len(known) == 1 and known < present and not all(named):
        (other,) = present - known
        return named[0] or other, named[1] or other
    if origins:
        raise BackforthError(
            f"{source.name} and {reference.name} do not say which languages they are in. "
            "Give them, as in --languages fr-en."
        )
    return None


def load_test_set(directory: Path) -> TestSet:
    return TestSet(**json.loads((directory / FILE).read_bytes()))


def prepare_test_set(spec: TestSetSpec, context: Context) -> TestSetResult:
    source, target = spec.languages
    test = read_test_set(
        *spec.sides, (source, target), spec.origin, spec.documents, spec.more_references, check=True
    )
    sides = {"source": list(test.source), "reference": list(test.reference)}
    for file, language, lines in zip(spec.sides, spec.languages, sides.values(), strict=True):
        # A study's filters, noise and tokenizer are planned from the language code.
        script = detect_script(checks.sample_text(lines))
        is_undeclared = script not in (None, "Hang") and not lacks_spaces(language)
        if is_undeclared and file.needs_check("language"):
            raise checks.make_check_error(
                file,
                "language",
                f"{file.name}, line 1: the script is {script}, which has no spaces between "
                f"words, but the language is given as {language}. Use its ISO 639 code.",
            )
        write_lines(spec.get_text_path(language), lines)
    more_references = list(map(list, test.more_references))
    write_json(spec.directory / FILE, vars(test) | sides | {"more_references": more_references})
    write_lines(spec.other_references, (line for lines in more_references for line in lines))
    sizes: dict[str, int] = {name: len(indices) for name, indices in test.get_portions().items()}
    return {"lines": len(test.source), "portions": sizes}
