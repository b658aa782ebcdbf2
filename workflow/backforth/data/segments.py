"""One side of a test set, or a system's output, in any supported format."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from backforth.data.checks import require_plain_text
from backforth.data.sources import read_source_chunks
from backforth.data.wmt_formats import Role, Segment, parse_jsonl, parse_sgml, parse_xml
from backforth.errors import BackforthError
from backforth.specs.data import Source
from backforth.text.formats import Format, detect_format
from backforth.text.io import Chunk, collapse_whitespace, make_length_mismatch_error
from backforth.text.languages import get_base_code, parse_language
from backforth.text.packed_lines import pack_lines

MAX_SEGMENTS = 1_000_000
# SGML, XML and JSONL are parsed in memory.
MAX_STRUCTURED_MB = 256
# What WMT's files give for a language that they do not state.
UNKNOWN_LANGUAGES = {"", "xx", "any", "src", "trg"}


@dataclass(frozen=True)
class Segments:
    name: str
    texts: Sequence[str]
    ids: list[str] | None = None
    documents: list[str] | None = None
    origins: list[str] | None = None
    language: str | None = None
    # The ids of all segments of the file, with and without its test suites. A plain-text file
    # may have a line for each.
    layouts: list[list[str]] = field(default_factory=list)
    # A WMT JSONL output holds the documents of all language pairs.
    is_multilingual: bool = False
    domains: list[str] | None = None

    @property
    def language_in_name(self) -> str | None:
        match = re.search(r"-(?:src|ref)\.([a-z]{2,3})\.(?:sgm|xml)", self.name)
        return match[1] if match else None

    def format_location(self, index: int) -> str:
        return f"{self.name}, {self.ids[index] if self.ids else f'line {index + 1}'}"

    def select(self, indices: list[int]) -> Segments:
        ids, documents, origins, domains = (
            labels and [labels[index] for index in indices]
            for labels in (self.ids, self.documents, self.origins, self.domains)
        )
        texts = [self.texts[index] for index in indices]
        return replace(
            self, texts=texts, ids=ids, documents=documents, origins=origins, domains=domains
        )

    def align_to(self, other: Segments) -> Segments:
        """Return these segments in the order of `other`: by id if both have ids, else by line."""
        count, ids = len(other.texts), self.ids
        if not ids and len(self.texts) != count:
            ids = next((ids for ids in other.layouts if len(ids) == len(self.texts)), None)
        if not ids or not other.ids:
            if len(self.texts) < count or any(text.strip() for text in self.texts[count:]):
                raise make_length_mismatch_error(
                    [(self.name, len(self.texts)), (other.name, count)]
                )
            if len(self.texts) == count:
                return self
            return replace(self, texts=pack_lines(islice(self.texts, count)))
        index = {id_: position for position, id_ in enumerate(ids)}
        known = set(chain(other.ids, *other.layouts))
        unmatched = [id_ for id_ in other.ids if id_ not in index] or [
            id_
            for id_, document in zip(ids, self.documents or ids, strict=True)
            if id_ not in known and (not self.is_multilingual or _make_id(document, "1") in known)
        ]
        if unmatched:
            raise BackforthError(
                f"{self.name} ({len(ids):,} segments) and {other.name} ({count:,}) do not hold "
                f"the same segments: only one has {unmatched[0]}. They may be different editions "
                "of a test set."
            )
        return replace(self, ids=ids).select([index[id_] for id_ in other.ids])


def read_segments(file: Source, role: Role, languages: tuple[str, str] | None = None) -> Segments:
    by_name = read_translations(file, role, languages)
    if len(by_name) > 1:
        raise BackforthError(
            f"{file.name} holds {len(by_name)} translations ({', '.join(by_name)}); one is needed."
        )
    return next(iter(by_name.values()))


def read_translations(
    file: Source, role: Role, languages: tuple[str, str] | None = None
) -> dict[str, Segments]:
    """Return each text of `file` by name. WMT XML and JSONL can hold several."""
    chunks = read_source_chunks(file)
    head = list(islice(chunks, 1))
    file_format = detect_format(head[0].data if head else b"")
    content: Iterable[Chunk] = chain(head, chunks)
    if file_format in (Format.SGML, Format.WMT_XML, Format.JSONL):
        content = _read_within_size_limit(content, file_format)
    lines = chain.from_iterable(chunk.lines() for chunk in content)
    if file_format == Format.SGML:
        segments = list(parse_sgml("\n".join(lines), file.name))
    elif file_format == Format.WMT_XML:
        segments = list(parse_xml("\n".join(lines), file.name, role))
    elif file_format == Format.JSONL and "format" not in file.skip_checks:
        segments = list(parse_jsonl(lines, file.name, role, languages))
    else:
        require_plain_text(file, file_format, "Give a segment a line, or WMT SGML, XML or JSONL.")
        texts = pack_lines(islice(lines, MAX_SEGMENTS + 1))
        _require_within_limit(file.name, len(texts))
        return {"": Segments(file.name, texts)}
    layouts = [
        list(dict.fromkeys(_make_id(s.document, s.number) for s in subset))
        for subset in (segments, [s for s in segments if not s.is_test_suite])
    ]
    segments = [s for s in segments if s.text is not None and not s.is_test_suite]
    if not segments:
        raise BackforthError(f"{file.name} has no {role} segments outside test suites.")
    stated = {get_base_code(s.language) for s in segments if s.language}
    if len(stated) > 1:
        raise BackforthError(f"{file.name} mixes the languages {', '.join(sorted(stated))}.")
    if role == "ref" and file_format != Format.SGML:
        groups = _group_references(segments)
    else:
        groups = defaultdict(list)
        for segment in segments:
            groups[segment.author if role == "hyp" else ""].append(segment)
    is_multilingual = file_format == Format.JSONL and role == "hyp"
    return {
        author: replace(
            _build_segments(f"{file.name} ({author})" if len(groups) > 1 else file.name, group),
            layouts=layouts,
            is_multilingual=is_multilingual,
        )
        for author, group in groups.items()
    }


def _make_id(document: str, number: str) -> str:
    return f"segment {number} of document {document}"


def _require_within_limit(name: str, segment_count: int) -> None:
    if segment_count > MAX_SEGMENTS:
        raise BackforthError(f"{name} is over the limit of {MAX_SEGMENTS:,} lines for a test set.")


def _read_within_size_limit(chunks: Iterable[Chunk], file_format: Format) -> list[Chunk]:
    """Read all of `chunks`, so that a file over the limit is rejected before any is parsed."""
    content, byte_count = [], 0
    for chunk in chunks:
        content.append(chunk)
        if (byte_count := byte_count + len(chunk.data)) > MAX_STRUCTURED_MB * 10**6:
            raise BackforthError(
                f"{chunk.name} is over the limit of {MAX_STRUCTURED_MB} MB for {file_format}. "
                "Split it, or give plain text."
            )
    return content


def _group_references(segments: Iterable[Segment]) -> dict[str, list[Segment]]:
    """Return complete references. A segment with fewer repeats its first: no score changes."""
    by_id: dict[tuple[str, str], list[Segment]] = defaultdict(list)
    coverage: Counter[str] = Counter()
    for segment in segments:
        by_id[segment.document, segment.number].append(segment)
        coverage[segment.author] += 1
    authors = [author for author, _ in coverage.most_common()]
    rows = [
        sorted([s for s in row if s.text and s.text.strip()], key=lambda s: authors.index(s.author))
        or row[:1]
        for row in by_id.values()
    ]
    return {
        f"reference {slot + 1}": [row[slot if slot < len(row) else 0] for row in rows]
        for slot in range(max(map(len, rows)))
    }


def _build_segments(name: str, segments: list[Segment]) -> Segments:
    _require_within_limit(name, len(segments))
    ids = [_make_id(segment.document, segment.number) for segment in segments]
    has_ids = any(segment.document for segment in segments)
    if len(set(ids)) < len(ids):
        raise BackforthError(f"{name} has {Counter(ids).most_common(1)[0][0]} more than once.")
    language = segments[0].language or ""
    is_stated = language.lower() not in UNKNOWN_LANGUAGES and parse_language(language)
    return Segments(
        name,
        texts=[collapse_whitespace(segment.text or "") for segment in segments],
        ids=ids if has_ids else None,
        documents=[segment.document for segment in segments] if has_ids else None,
        origins=[segment.origin for segment in segments],
        language=language if is_stated else None,
        domains=[s.domain for s in segments] if any(s.domain for s in segments) else None,
    )
