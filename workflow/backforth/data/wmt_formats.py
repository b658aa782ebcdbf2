"""Parsers of WMT's SGML, XML and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple
from xml.etree import ElementTree

from backforth.errors import BackforthError
from backforth.text.languages import find_language

Role = Literal["src", "ref", "hyp"]

_SGML_TAG = re.compile(r"<(/?)(srcset|refset|tstset|doc|seg)(\s[^>]*)?>", re.I)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""")
_JSON_KEYS: dict[Role, tuple[str, ...]] = {
    "src": ("src_text", "source_doc", "source", "src"),
    "ref": ("refs", "references", "reference", "ref", "target"),
    "hyp": ("hypothesis", "hyp", "translation", "mt"),
}


class Segment(NamedTuple):
    document: str
    number: str
    origin: str
    # None for a segment that has no text in the requested role.
    text: str | None
    language: str | None
    # The translator or system.
    author: str = ""
    is_test_suite: bool = False
    domain: str = ""


def _parse_attributes(tag: str) -> dict[str, str]:
    return {name.lower(): "".join(values) for name, *values in _ATTRIBUTE.findall(tag)}


def parse_sgml(text: str, name: str) -> Iterator[Segment]:
    """WMT's SGML is not XML: & and > are bare. Like sacreBLEU, we leave entities as they are."""
    document: dict[str, str] = {}
    language = None
    tags = _SGML_TAG.finditer(text)
    for tag in tags:
        kind = (tag[1] + tag[2]).lower()
        if kind in ("srcset", "refset", "tstset"):
            language = _parse_attributes(tag[0]).get("srclang" if kind == "srcset" else "trglang")
        elif kind == "doc":
            document = _parse_attributes(tag[0])
        elif kind == "seg":
            end = next(tags, None)
            if end is None or end[0].lower() != "</seg>":
                line = text.count("\n", 0, tag.start()) + 1
                raise BackforthError(f"{name}, line {line}: this <seg> is never closed.")
            yield Segment(
                document.get("docid", ""),
                _parse_attributes(tag[0]).get("id", ""),
                document.get("origlang", ""),
                text[tag.end() : end.start()],
                language,
                domain=document.get("genre", ""),
            )


def parse_xml(text: str, name: str, role: Role) -> Iterator[Segment]:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise BackforthError(f"{name}, line {error.position[0]}: not valid XML: {error}.") from None
    for document in root.iter("doc"):
        source = document.find("src")
        # In a reverse document, the source names the translator and the reference names none.
        translator = "" if source is None else source.get("translator", "")
        # A source segment without a reference still has a line in a plain-text output.
        for tag in ("src", "ref") if role == "ref" else (role,):
            for side in document.iter(tag):
                for segment in side.iter("seg"):
                    yield Segment(
                        document.get("id", ""),
                        segment.get("id", ""),
                        document.get("origlang", ""),
                        "".join(segment.itertext()) if tag == role else None,
                        side.get("lang") if tag == role else None,
                        side.get("system") or side.get("translator") or translator,
                        "testsuite" in document.attrib,
                        document.get("domain", ""),
                    )


def _read_records(lines: Iterable[str], name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        try:
            record = json.loads(line) if line.strip() else None
        except json.JSONDecodeError as error:
            raise BackforthError(f"{name}, line {number}: not valid JSON: {error.msg}.") from None
        if isinstance(record, dict):
            yield number, record
        elif line.strip():
            raise BackforthError(f"{name}, line {number}: expected a JSON object.")


def _get_pair(record: dict[str, Any]) -> tuple[str, str]:
    source, _, target = str(record.get("lp") or "").partition("-")
    return str(record.get("src_lang") or source), str(record.get("tgt_lang") or target)


def _select_pair(
    records: list[tuple[int, dict[str, Any]]], name: str, languages: tuple[str, str] | None
) -> list[tuple[int, dict[str, Any]]]:
    pairs = available = sorted({_get_pair(record) for _, record in records})
    for side, language in enumerate(languages if languages and len(pairs) > 1 else ()):
        codes = sorted({pair[side] for pair in pairs})
        index = find_language(language, codes)
        pairs = [pair for pair in pairs if index is not None and pair[side] == codes[index]]
    if len(pairs) != 1:
        raise BackforthError(
            f"{name} holds the language pairs {', '.join(map('-'.join, available))}. "
            "Give one of them as the languages."
        )
    return [(number, record) for number, record in records if _get_pair(record) == pairs[0]]


def _get_texts(record: dict[str, Any], role: Role, location: str) -> dict[str, str]:
    """Return the record's texts by author."""
    is_one_side = not any(key in record for key in _JSON_KEYS["src"] + _JSON_KEYS["ref"])
    keys = _JSON_KEYS[role] + ("hypothesis", "text") * is_one_side
    key = next((key for key in keys if key in record), None)
    if key is None:
        raise BackforthError(f"{location}: expected one of the keys {', '.join(_JSON_KEYS[role])}.")
    value = record[key]
    if role != "ref":
        value = {"": "" if value is None else value}
    elif not isinstance(value, dict):
        value = dict(enumerate(value if isinstance(value, list) else [value] * bool(value)))
    texts = {
        str(author): text.get("ref") if isinstance(text, dict) else text
        for author, text in value.items()
    }
    if not all(isinstance(text, str) for text in texts.values()):
        raise BackforthError(f"{location}: the value of {key!r} is not text.")
    return texts  # type: ignore[return-value]


def parse_jsonl(
    lines: Iterable[str], name: str, role: Role, languages: tuple[str, str] | None
) -> Iterator[Segment]:
    records = list(_read_records(lines, name))
    # An output's ids select its records.
    records = records if role == "hyp" else _select_pair(records, name, languages)
    segment_counts: Counter[str] = Counter()
    for line_number, record in records:
        document = str(record.get("doc_id", record.get("document_id", "")))
        segment_counts[document] += 1
        number = str(record.get("segment_id", record.get("seg_id", segment_counts[document])))
        language = None if role == "hyp" else _get_pair(record)[role == "ref"]
        texts = _get_texts(record, role, f"{name}, line {line_number}")
        origin, domain = record.get("origlang") or "", str(record.get("domain") or "")
        for author, text in texts.items() or [("", None)]:
            yield Segment(document, number, origin, text, language, author, domain=domain)
