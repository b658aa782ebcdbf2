import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backforth.data import segments
from backforth.data.segments import read_segments, read_translations
from backforth.data.test_sets import read_test_set
from backforth.errors import BackforthError
from backforth.evaluation.align import align_output
from backforth.specs.data import Source
from backforth.text.packed_lines import PackedLines
from support.jobs import make_source

SGML = """<srcset setid="x" srclang="any">
<DOC docid="a" origlang="fr"><hl>
<seg id="1"> AT&T > tout </seg></hl>
<seg id=2>deux
lignes</seg>
</DOC>
<doc docid='b' origlang="cz"><seg id="1">trois\u00a0!</seg></doc>
<doc docid="c" origlang="en"><seg id="1">quatre</seg></doc>
</srcset>
"""
FR_EN = ("fr", "en")


def test_non_xml_sgml_is_parsed():
    test = read_test_set(make_source("a", SGML), make_source("b", SGML), FR_EN)
    assert test.source == ["AT&T > tout", "deux lignes", "trois\u00a0!", "quatre"]
    assert test.get_portions() == {
        "original": [0, 1],
        "reverse": [3],
        "full": [0, 1, 3],
        "all": [0, 1, 2, 3],
    }
    assert test.orient_from("en").get_portions()["original"] == [3]


@given(
    st.lists(st.text("ab&>\"'é\u00ad\u200b\x85\u2028 ").map("x{}x".format), min_size=1),
    st.randoms(),
)
def test_documents_in_any_order_are_aligned_by_id(texts, random):
    texts = [" ".join(filter(None, text.split(" "))) for text in texts]
    documents = [f'<doc docid="{n}"><seg id="1">{text}</seg></doc>' for n, text in enumerate(texts)]
    shuffled = random.sample(documents, len(documents))
    test = read_test_set(make_source("a", documents), make_source("b", shuffled), FR_EN)
    assert test.source == test.reference == texts


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (SGML.replace('docid="c"', 'docid="d"'), "only one has segment 1 of document c"),
        (SGML.replace("id=2", "id=1"), "segment 1 of document a more than once"),
        (SGML.replace("lignes</seg>", "lignes"), "b, line 4: this <seg> is never closed"),
        (SGML.replace('srclang="any"', 'srclang="de"'), "says that it is de, not en"),
        ("one\ntwo\n", "b has 2 lines but a has 4 lines"),
        ("<dataset>\n<doc>\n</dataset>", "b, line 3: not valid XML"),
    ],
    ids=range(6),
)
def test_mismatched_reference_is_rejected(reference, message):
    with pytest.raises(BackforthError, match=message):
        read_test_set(make_source("a", SGML), make_source("b", reference), FR_EN)


def test_plain_text_takes_an_origin_file():
    sides = make_source("a", ["un", "deux"]), make_source("b", ["one", "two", ""])
    test = read_test_set(*sides, FR_EN, make_source("origin", "\ufeffEN \r\nfr\r\n\r\n"))
    assert (test.get_portions()["original"], test.get_portions()["reverse"]) == ([1], [0])
    assert list(read_test_set(*sides).get_portions()) == ["all"]
    for lines, message in [
        (["fr"], "origin has 1 lines but a has 2"),
        (["", "fr"], "origin, line 1: this line is blank"),
        (["fr", "en,doc"], "origin, line 2: 'en,doc' is not a language code"),
        (["fr", "other"], "origin, line 2: 'other' is not a language code"),
        (["deu", "ces"], "no line is fr or en"),
    ]:
        with pytest.raises(BackforthError, match=message):
            read_test_set(*sides, FR_EN, make_source("origin", lines))


def read_real_test_set(wmt, source_name, reference_name):
    return read_test_set(
        *(Source(file=wmt / "test-sets" / n) for n in (source_name, reference_name))
    )


def test_third_languages_are_in_neither_portion(wmt):
    test = read_real_test_set(wmt, "fr-en/newstest2013-src.fr.sgm", "fr-en/newstest2013-ref.en.sgm")
    sizes = {portion: len(indices) for portion, indices in test.get_portions().items()}
    assert sizes == {"original": 500, "reverse": 500, "full": 1000, "all": 3000}


def test_every_real_sgml_pair_has_both_portions(wmt):
    pairs = 0
    for file in (wmt / "test-sets").glob("??-??/*-src.*"):
        language, (first, second) = file.suffixes[0][1:], file.parent.name.split("-")
        reference = file.with_name(file.name.replace(f"src.{first}", f"ref.{second}"))
        if language == first and reference.exists():
            test = read_real_test_set(wmt, file, reference)
            assert test.languages == (first, second)
            assert min(len(test.get_portions()[half]) for half in ("original", "reverse")) > 100
            assert all(test.source + test.reference)
            pairs += 1
    assert pairs == 20


def test_the_german_sets_are_the_full_editions(wmt):
    files = (wmt / "test-sets/en-de").glob("newstest201[4-7]*ref.de.sgm")
    assert sum(len(read_segments(Source(file=file), "ref").texts) for file in files) == 11_175


def test_filtered_and_full_editions_do_not_match(wmt):
    with pytest.raises(BackforthError, match="different editions"):
        read_real_test_set(
            wmt,
            "2014-filtered-edition/newstest2014-fren-src.en.sgm",
            "fr-en/newstest2014-fren-ref.fr.sgm",
        )


def test_wmt_xml_gives_both_sides_and_its_systems(wmt):
    file = "xml/newstest2021.fr-de.all.xml"
    test = read_real_test_set(wmt, file, file)
    assert (test.languages, len(test.source), set(test.origins)) == (("fr", "de"), 1026, {"fr"})
    assert test.source[3].startswith("Le S&P-500")
    assert len(read_translations(Source(file=wmt / "test-sets" / file), "hyp")) == 9


@pytest.mark.parametrize("labels", [["fra", "eng"], ["French", "en-GB"], ["fra_Latn", "English"]])
def test_origins_match_in_any_spelling(labels):
    sides = make_source("a", ["un", "deux"]), make_source("b", ["one", "two"])
    portions = read_test_set(*sides, FR_EN, make_source("origin", labels)).get_portions()
    assert (portions["original"], portions["reverse"]) == ([0], [1])


TEXT = st.text("ab<&>\"'é中").map("x{}x".format)
# Each document has an origin, a source, references by translator, and a test-suite flag.
DOCUMENTS = st.lists(
    st.tuples(
        st.sampled_from(["fra", "eng"]),
        TEXT,
        st.dictionaries(st.sampled_from("AB"), TEXT),
        st.booleans(),
    ),
    max_size=5,
).map(lambda documents: [("fra", "source", {"A": "reference"}, False), *documents])


def format_xml(documents):
    lines = ['<?xml version="1.0" encoding="utf-8"?>', "<dataset><collection>"]
    for index, (origin, source, references, is_suite) in enumerate(documents):
        translator = ' translator="A"' * (origin == "eng")
        lines.append(f'<doc id="{index}" origlang="{origin}"' + ' testsuite="s"' * is_suite + ">")
        lines.append(f'<src lang="fra"{translator}><p><seg id="1">{escape(source)}</seg></p></src>')
        for name, text in references.items():
            translator = f' translator="{name}"' * (origin == "fra")
            lines.append(f'<ref lang="eng"{translator}><seg id="1">{escape(text)}</seg></ref>')
        lines.append("</doc>")
    return [*lines, "</collection></dataset>"]


@given(DOCUMENTS, st.booleans())
def test_xml_scores_the_referenced_segments_outside_test_suites(documents, output_has_suites):
    file = make_source("set.xml", format_xml(documents))
    test = read_test_set(file, file)
    scored = [document for document in documents if document[2] and not document[3]]
    assert (test.languages, test.source) == (("fra", "eng"), [d[1] for d in scored])
    actual = list(map(set, zip(*test.references, strict=True)))
    assert actual == [set(d[2].values()) for d in scored]
    assert test.get_portions()["original"] == [n for n, d in enumerate(scored) if d[0] == "fra"]
    lines = [d[1] for d in documents if output_has_suites or not d[3]]
    output = make_source("output", lines, trusted=True)
    assert align_output(read_segments(output, "hyp"), output, test) == test.source


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1), st.randoms(), st.booleans())
def test_jsonl_is_selected_by_pair_and_matched_by_id(pairs, rng, ensure_ascii):
    def write_records(name, records):
        return make_source(name, [json.dumps(r, ensure_ascii=ensure_ascii) for r in records])

    records = [
        {"doc_id": f"{target} {n}", "src_lang": "en", "tgt_lang": target, "src_text": source}
        | {"refs": {"refA": {"ref": f"{reference}\n\n{target}"}}}
        for target in ("sr_Cyrl_RS", "sr_Latn_RS", "de_DE")
        for n, (source, reference) in enumerate(pairs)
    ]
    file = write_records("set.jsonl", records)
    test = read_test_set(file, file, ("eng", "srp_Latn"))
    assert test.reference == [f"{reference} sr_Latn_RS" for _, reference in pairs]
    outputs = [{"doc_id": r["doc_id"], "hypothesis": r["refs"]["refA"]["ref"]} for r in records]
    output = write_records("output.jsonl", rng.sample(outputs, len(outputs)))
    assert align_output(read_segments(output, "hyp"), output, test) == test.reference
    with pytest.raises(BackforthError, match="holds the language pairs en-de_DE, en-sr_Cyrl_RS"):
        read_test_set(file, file)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"hypothesis": "a"}\n{"hypothesis": \n', "line 2: not valid JSON"),
        ('{"hypothesis": "a"}\n{"answer": "b"}\n', "line 2: expected one of the keys hypothesis"),
        ('// comment\n{"hypothesis": "a"}\n', "line 1: not valid JSON"),
        ('{"hypothesis": ["a"]}\n', "line 1: the value of 'hypothesis' is not text"),
        ('[\n  {"hypothesis": "a"}\n]\n', "line 1: this is JSON, not plain text"),
        ("H-0\t-0.3\ta cat\nH-1\t-0.2\ta dog\n", "line 1: this is tab-separated text"),
        ('<?xml version="1.0"?>\n<xliff/>\n', "line 1: this is XML or HTML"),
    ],
)
def test_structured_file_is_never_read_as_lines(content, message):
    with pytest.raises(BackforthError, match=f"output, {message}"):
        read_segments(make_source("output", content), "hyp")


@pytest.mark.parametrize("content", ["a\nb\nc\nd\n", SGML.replace("\n", "")], ids=["plain", "SGML"])
def test_segment_limit_is_enforced(monkeypatch, content):
    monkeypatch.setattr(segments, "MAX_SEGMENTS", 3)
    with pytest.raises(BackforthError, match="over the limit of 3 lines"):
        read_segments(make_source("a", content), "src")


@given(st.lists(st.text("a\r中"), min_size=1), st.integers(1, 300), st.slices(600))
def test_packed_lines_equal_the_list(lines, repeats, selection):
    lines = lines * repeats
    packed = PackedLines(lines)
    assert (list(packed), packed[selection], packed[-1]) == (lines, lines[selection], lines[-1])


def test_a_large_structured_file_is_rejected_before_it_is_parsed(monkeypatch):
    monkeypatch.setattr(segments, "MAX_STRUCTURED_MB", 1)
    with pytest.raises(BackforthError, match="a is over the limit of 1 MB for WMT SGML"):
        read_segments(make_source("a", SGML + "<seg>\n" * 200_000), "src")
