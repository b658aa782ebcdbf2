"""Origin labels: their reader, their detection, and their way through cleaning into a mix."""

import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backforth.cli.main import main
from backforth.data import origin_detection, origins
from backforth.data.origin_detection import detect_origins, pool_documents
from backforth.data.origin_labels import format_model_label, parse_origins
from backforth.data.test_sets import load_test_set, read_test_set
from backforth.errors import BackforthError
from backforth.planning.study import load_study
from backforth.specs.data import Source
from backforth.specs.models import TrainSpec
from backforth.store.records import read_result
from backforth.text.io import read_lines
from support.jobs import execute_job, read_output_lines, write_file

SMALL = "transformer-small"
WORDS = {
    "fr": "le la nous devons dans cette maison avec une question pour les enfants est très",
    "en": "the we must in this house with a question for children is very of and",
}
# The words that native text prefers, and those that translations prefer.
MARKERS = {"fr": ("donc", "toutefois"), "en": ("quite", "moreover")}


def generate_lines(language, is_native, seed=0, topic=""):
    """Return a line for each of `is_native`. Its marker is right in four lines of five."""
    rng, words = random.Random(f"{language}{seed}"), f"{WORDS[language]} {topic}".split()
    markers = (MARKERS[language][bool(native) == (rng.random() < 0.2)] for native in is_native)
    # Both sides of a pair have the same length, so that they pass the alignment check.
    lengths = random.Random(seed).choices(range(8, 40), k=len(is_native))
    return [
        " ".join([*rng.choices(words, k=length), marker])
        for length, marker in zip(lengths, markers, strict=True)
    ]


def generate_pairs(is_french, **options):
    return [
        generate_lines("fr", is_french, **options),
        generate_lines("en", [not value for value in is_french], **options),
    ]


MONOLINGUAL = [generate_lines(language, [True] * 2000, seed=1) for language in WORDS]
DOCUMENTS = np.arange(1000) // 10
IS_FRENCH = DOCUMENTS % 2 == 0


def measure_accuracy(detection, is_french=IS_FRENCH):
    return np.mean((pool_documents(detection.log_odds, DOCUMENTS) > 0) == is_french)


@given(st.sampled_from(["fr", "pt-BR", "Brazilian Portuguese", "es-419"]), st.floats(0.5, 1))
def test_a_model_label_is_read_back(language, confidence):
    labels, confidences = parse_origins([format_model_label(language, confidence), language])
    assert labels == [language.lower()] * 2
    assert confidences == [pytest.approx(confidence, abs=0.0006), 1]
    assert parse_origins([language]) == ([language.lower()], None)


@pytest.mark.parametrize("french_share", [0, 0.5, 1])
def test_detection_does_not_assume_that_both_origins_occur(french_share):
    is_french = 100 * french_share > DOCUMENTS
    detection = detect_origins(generate_pairs(is_french), DOCUMENTS, MONOLINGUAL)
    assert measure_accuracy(detection, is_french) > 0.9
    assert not detection.is_centered


def test_unequal_amounts_of_monolingual_text_favour_no_language():
    monolingual = [MONOLINGUAL[0][:300], MONOLINGUAL[1]]
    assert (
        measure_accuracy(detect_origins(generate_pairs(IS_FRENCH), DOCUMENTS, monolingual)) > 0.85
    )


def test_monolingual_text_from_another_domain_favours_no_language():
    monolingual = [MONOLINGUAL[0], generate_lines("en", [True] * 2000, 1, "goal match team " * 5)]
    detection = detect_origins(generate_pairs(IS_FRENCH), DOCUMENTS, monolingual)
    assert detection.is_centered
    assert np.mean(detection.log_odds > 0) == pytest.approx(0.5, abs=0.1)


def test_swapping_the_sides_negates_the_log_odds_in_any_number_of_shards(monkeypatch):
    monkeypatch.setattr(origin_detection, "MAX_LINES", 400)
    text = generate_pairs(IS_FRENCH)
    forward = detect_origins(text, DOCUMENTS, MONOLINGUAL)
    backward = detect_origins(text[::-1], DOCUMENTS, MONOLINGUAL[::-1])
    assert forward.log_odds == pytest.approx(-backward.log_odds)
    assert measure_accuracy(forward) > 0.85


def test_a_short_text_needs_a_bitext():
    text = generate_pairs([False] * 10)
    with pytest.raises(BackforthError, match="at least 100 lines, not 10, or else a bitext"):
        detect_origins(text, None, MONOLINGUAL)
    bitext = generate_pairs(IS_FRENCH, seed=2)
    assert detect_origins(text, None, MONOLINGUAL, bitext).log_odds.sum() < 0


@pytest.fixture
def files():
    for language, text, native in zip(WORDS, generate_pairs(IS_FRENCH), MONOLINGUAL, strict=True):
        write_file(f"test.{language}", text)
        write_file(f"native.{language}", native)
    write_file("ids", list(map(str, DOCUMENTS)))
    for language, text in zip(WORDS, generate_pairs(IS_FRENCH, seed=2), strict=True):
        write_file(f"train.{language}", text)


COMMAND = "detect-origin --source test.fr --reference test.en --languages fr-en --documents ids"


def test_the_command_prints_what_origin_reads(files, capsys):
    accuracies = []
    for option in ("", "--by sentence"):
        main(f"{COMMAND} --monolingual native.fr native.en {option}".split())
        labels = write_file("labels", capsys.readouterr().out)
        sides = (Source(file=Path(name)) for name in ("test.fr", "test.en"))
        test = read_test_set(*sides, ("fr", "en"), Source(file=labels))
        assert test.is_model_labelled
        assert all(0.5 <= confidence <= 1 for confidence in test.origin_confidences)
        accuracies.append(np.mean((np.array(test.origins) == "fr") == IS_FRENCH))
    assert 0.7 < accuracies[1] < 0.9 < accuracies[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Give native text of both languages"),
        ("--monolingual native.en native.fr", "native.en: the language is en, not fr"),
        ("--monolingual native.fr missing", "missing: No such file"),
        ("--model missing", "No --model translates fr to en"),
    ],
)
def test_the_command_rejects_wrong_input(files, options, message):
    with pytest.raises(SystemExit, match=message):
        main(f"{COMMAND} {options}".split())


def plan_experiment(origin=None, bitext=None, model=None, **changes):
    test = {"source": "test.fr", "reference": "test.en"}
    experiment = {
        "languages": ["fr", "en"],
        "bitext": bitext or [{"fr": "train.fr", "en": "train.en"}],
        "monolingual": {code: {"corpora": [{"file": f"native.{code}"}]} for code in WORDS},
        "test_sets": {"test": test | {"origin": origin, "documents": "ids"}, "dev": test},
        "dev": "dev",
        "tests": ["test"],
        "models": {"plain": {"architecture": SMALL}, "m": {"architecture": SMALL, **(model or {})}},
    }
    return load_study({"experiments": {"fr-en": experiment | changes}}, []).experiments["fr-en"]


def execute_ancestors(systems, directories):
    needed = systems.graph.get_ancestors(directories)
    for spec in list(systems.graph.jobs.values()):
        if spec in needed:
            execute_job(spec)


def get_mix_parts(systems):
    return systems.models.mixes[systems.models.named["m"].directory].parts


def read_mix_parts(systems):
    directories = [part.source.parent for part in get_mix_parts(systems)]
    execute_ancestors(systems, directories)
    return [read_output_lines(systems.graph.jobs[directory]) for directory in directories]


def test_a_study_detects_origins_unless_a_file_is_named_detect(files):
    systems = plan_experiment("detect")
    execute_ancestors(systems, [directory := systems.texts.labelled_tests["test"].directory])
    test = load_test_set(directory)
    assert test.is_model_labelled
    assert np.mean((np.array(test.origins) == "fr") == IS_FRENCH) > 0.9
    with pytest.raises(BackforthError, match="origin: `detect` needs fr and en text"):
        plan_experiment("detect", monolingual={})
    write_file("detect", ["fr"] * 1000)
    assert plan_experiment("detect").texts.labelled_tests["test"].origin.name == "detect"


def test_labels_retrain_only_the_models_that_use_them(files):
    def list_trainings(*arguments):
        jobs = plan_experiment(*arguments).graph.jobs
        return {directory for directory, spec in jobs.items() if isinstance(spec, TrainSpec)}

    bitext = [{"origin": "detect", "fr": "train.fr", "en": "train.en"}]
    unlabelled = list_trainings()
    assert list_trainings("detect", bitext) == unlabelled
    assert len(list_trainings(None, bitext, {"bitext_origin": "fr"}) - unlabelled) == 1


# Each has the same cleaned form as some others.
SPELLINGS = ["{} x", " {}  x ", "{}\u2019x", "{}'x"]


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 9),
            st.sampled_from(SPELLINGS),
            st.sampled_from(["fr", "French", "en", "de", "und", ""]),
        ),
        max_size=40,
    ),
    st.sampled_from([None, 3]),
)
def test_labels_stay_with_their_pairs_through_cleaning(rows, line_limit):
    rows = [(f"f{n}", spelling.format(f"e{n}"), label) for n, spelling, label in rows]
    # An empty side and a held-out pair are dropped, and must shift no label.
    rows = [
        ("f", "", "en"),
        ("held", "out", "en"),
        *rows,
        ("un", "one", "fr"),
        ("deux", "two", "en"),
    ]
    for name, lines in {"test.fr": ["held"], "test.en": ["out"], "ids": ["1"]}.items():
        write_file(name, lines)
    write_file(
        "a.tsv",
        ["en\tOrigin\tfr", *(f"{en}\t{label}\t{fr}" for fr, en, label in rows[::2]), "z\ten\ty"],
    )
    second = [*rows[1::2], ("trois", "three", "fr")]
    for name, column in zip(("b.fr", "b.en", "b.origin"), zip(*second, strict=True), strict=True):
        write_file(name, list(column))
    write_file("c.tsv", ["sans\twithout", "un\tone"])
    bitext = [
        {"tsv": "a.tsv", "origin_column": "origin"},
        {"fr": "b.fr", "en": "b.en", "origin": "b.origin"},
        {"tsv": "c.tsv"},
    ]
    settings = {"monolingual": {}, "replace": {"en": {"\u2019": "'"}}, "bitext_lines": line_limit}
    systems = plan_experiment(None, bitext, {"tag_origin": "fr"}, **settings)
    labels = systems.texts.bitext_labels
    execute_ancestors(systems, [labels.directory])

    given_labels = {("sans", "without"): set()}
    for fr, en, label in [*rows[2:], second[-1], ("y", "z", "en")]:
        pair = fr, " ".join(en.replace("\u2019", "'").split())
        given_labels.setdefault(pair, set()).update({label[:2].lower()} - {"", "un"})
    expected = {
        pair: codes.pop() if codes in ({"fr"}, {"en"}) else "und"
        for pair, codes in given_labels.items()
    }
    pairs = read_output_lines(systems.texts.bitext)
    assert dict(zip(pairs, read_lines(labels.labels), strict=True)) == expected
    assert not read_result(labels.directory)["is_model_labelled"]

    groups = [[p for p in pairs[:line_limit] if (expected[p] == "fr") == t] for t in (True, False)]
    assert [part.source_tag for part in get_mix_parts(systems)] == ["<from-source>", None]
    if all(groups):
        assert read_mix_parts(systems) == groups
    else:
        with pytest.raises(BackforthError, match="pair of the cleaned bitext has the origin fr"):
            read_mix_parts(systems)


def test_a_bitext_is_labelled_by_detection_where_no_origin_is_given(files, monkeypatch):
    monkeypatch.setattr(origins, "MAX_LINES", 999)
    pairs = list(zip(*generate_pairs(IS_FRENCH, seed=2), strict=True))
    write_file("given.tsv", ["\t".join([*pair, "en"]) for pair in pairs[:10]])
    bitext = [
        {"fr": "train.fr", "en": "train.en", "origin": "detect"},
        {"tsv": "given.tsv", "columns": [1, 2], "origin_column": 3},
    ]
    systems = plan_experiment(None, bitext, {"bitext_origin": "fr"})
    (selected,) = read_mix_parts(systems)
    assert np.mean([IS_FRENCH[pairs.index(pair)] for pair in selected]) > 0.7
    assert not set(selected) & set(pairs[:10])
    assert read_result(systems.texts.bitext_labels.directory)["is_model_labelled"]


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({}, [], "bitext_origin: this needs a corpus of `bitext` with `origin`"),
        ({"origin_column": 3}, [], "train.fr is not a TSV"),
        ({"origin": "labels"}, ["fr"] * 999, "labels has 999 lines"),
        ({"origin": "labels"}, ["fr"] * 999 + ["native"], "labels, line 1000: 'native' is not a"),
        ({"origin": "labels"}, ["de"] * 1000, "labels: no origin is fr or en"),
    ],
)
def test_wrong_bitext_origins_are_rejected(files, options, labels, message):
    write_file("labels", labels)
    bitext = [{"fr": "train.fr", "en": "train.en", **options}]
    with pytest.raises(BackforthError, match=message):
        read_mix_parts(plan_experiment(None, bitext, {"bitext_origin": "fr"}))
