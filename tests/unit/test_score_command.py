import csv
import io
import random
import re
import unicodedata

import pytest

from backforth.cli.main import main
from backforth.data.segments import read_segments
from backforth.data.test_sets import read_test_set
from backforth.errors import BackforthError
from backforth.evaluation import metrics
from backforth.evaluation.align import align_output
from backforth.specs.data import Source
from support.jobs import make_source, write_file
from support.project import generate_sentences

PLAIN = ["--source", "source", "--reference", "reference"]
LINES = ["the cat sat on the mat", "a dog ran in the park today", "we all like green tea"]


def run_score(capsys, *arguments):
    main(["score", "--format", "tsv", *map(str, arguments)])
    return list(csv.DictReader(io.StringIO(capsys.readouterr().out), delimiter="\t"))


@pytest.fixture(autouse=True)
def _plain_files():
    for name in ("source", "reference", "perfect"):
        write_file(name, LINES)


def test_portions_deltas_and_signatures(capsys):
    write_file("origin", ["fr", "en", "de"])
    write_file("=worse", [LINES[0], "a dog ran in the garden", LINES[2]])
    rows = run_score(
        capsys, *PLAIN, "--origin", "origin", "--languages", "fr-en", "perfect", "=worse"
    )
    bleu = {(row["system"], row["portion"]): row for row in rows if row["metric"] == "BLEU"}
    assert [portion for system, portion in bleu if system == "perfect"] == [
        "original",
        "reverse",
        "full",
        "all",
    ]
    assert bleu["perfect", "full"]["delta"] == ""
    assert (bleu["'=worse", "original"]["delta"], bleu["'=worse", "original"]["p"]) == (
        "0.0",
        "1.0",
    )
    assert float(bleu["'=worse", "reverse"]["delta"]) < -20
    assert "tok:13a" in bleu["perfect", "all"]["signature"]


def test_missing_origins_score_all_with_a_hint(capsys):
    main(["score", *PLAIN, "perfect"])
    output_text = capsys.readouterr()
    assert re.match(r"BLEU +all +rank\nperfect +100.00 ± 0.00 +1 A\n", output_text.out)
    assert "--origin FILE" in output_text.err


def test_chinese_selects_the_zh_tokenizer(capsys):
    assert "tok:zh" in run_score(capsys, *PLAIN, "--languages", "en-zh", "perfect")[0]["signature"]


def test_length_mismatch_reports_both_line_counts():
    write_file("short", LINES[:2])
    with pytest.raises(SystemExit, match="short has 2 lines but the test set has 3 lines"):
        main(["score", *PLAIN, "short"])


@pytest.fixture(scope="module")
def german(wmt):
    directory = wmt / "test-sets/en-de"
    names = ("newstest2018-ende-src.en.sgm", "newstest2018-ende-ref.de.sgm")
    test = read_test_set(*(Source(file=directory / name) for name in names))
    weakest = Source(file=wmt / "submissions/newstest2018.RWTH-UNSUPER.5484.en-de")
    return test, read_segments(weakest, "hyp").texts


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda lines: random.Random(1).sample(lines, len(lines)),
        lambda lines: [*lines[:2800], *lines[2801:], ""],
        lambda lines: ["translation", *lines[:-1]],
        lambda lines: lines[1500:] + lines[:1500],
    ],
    ids=["shuffled", "a line lost", "a header", "shards swapped"],
)
def test_misaligned_output_of_equal_length_is_rejected(german, corrupt):
    test, lines = german
    assert align_lines(lines, test) == lines
    with pytest.raises(BackforthError, match=r"output, line \d+: from about here on"):
        align_lines(corrupt(lines), test)
    assert align_lines(corrupt(lines), test, skip_checks=["alignment"]) == corrupt(lines)


def align_lines(lines, test, **options):
    file = make_source("output", lines, **options)
    return align_output(read_segments(file, "hyp"), file, test)


def test_output_of_another_test_set_is_rejected(german, wmt):
    other = read_segments(Source(file=wmt / "submissions/newstest2016.online-B.0.en-de"), "hyp")
    with pytest.raises(BackforthError, match="do not translate the source's"):
        align_lines(other.texts[: len(german[1])], german[0])


PAIRS = generate_sentences("fr", 100, "score")
FRENCH, ENGLISH = (list(side) for side in zip(*PAIRS, strict=True))


@pytest.fixture
def generated():
    for name, lines in {"source": FRENCH, "reference": ENGLISH, "perfect": ENGLISH}.items():
        write_file(name, lines)


@pytest.mark.usefixtures("generated")
@pytest.mark.parametrize(
    ("lines", "check", "message"),
    [
        ([s.replace("the ", "th@@ e ") for s in ENGLISH], "tokenization", "1: .* subword marks"),
        ([s.replace(" ", " \u2581") for s in ENGLISH], "tokenization", "1: .* subword marks"),
        ([s.replace(".", " .") for s in ENGLISH], "tokenization", "1: .* tokenized punctuation"),
        (ENGLISH[:90] + [""] * 10, "blank-lines", "91: the last 10 lines are blank"),
        (FRENCH, "language", "1: the language is fr, not en"),
        (ENGLISH[:50] + ENGLISH[51:] + ENGLISH[:1], "alignment", "5[1-3]: from about here on"),
    ],
)
def test_bad_output_is_left_out_unless_its_check_is_skipped(capsys, lines, check, message):
    write_file("bad", lines)
    with pytest.raises(SystemExit) as exit_info:
        main(["score", *PLAIN, "--samples=100", "bad", "perfect"])
    assert exit_info.value.code == 3
    captured = capsys.readouterr()
    assert re.search(f"Not scored: bad, line {message}", captured.err)
    assert ("perfect" in captured.out, "bad" in captured.out) == (True, False)
    assert run_score(capsys, *PLAIN, "--skip-check", check, "./bad", "bad")[0]["system"] == "bad"


@pytest.mark.usefixtures("generated")
@pytest.mark.parametrize(
    "lines",
    [
        [pair.en for pair in generate_sentences("fr", 100, "unrelated")],
        ["The mayor finds the wine."] * 100,
        ["the " * (n % 17 + 1) for n in range(100)],
        [" ".join(line.split()[:3]) for line in ENGLISH],
    ],
    ids=["ignores the source", "constant", "loops", "truncated"],
)
def test_weak_output_is_scored(capsys, lines):
    write_file("weak", lines)
    assert float(run_score(capsys, *PLAIN, "--samples=100", "weak")[0]["score"]) < 30


@pytest.mark.usefixtures("generated")
def test_mistakes_in_the_test_set_are_rejected():
    with pytest.raises(SystemExit, match="source, line 1: the language is fr, not en"):
        main(["score", *PLAIN, "--languages=en-fr", "perfect"])
    write_file("reference", ENGLISH[:30] + ENGLISH[31:] + ENGLISH[:1])
    with pytest.raises(SystemExit, match=r"reference, line 3\d: .* do not match those of source"):
        main(["score", *PLAIN, "perfect"])


def test_decomposed_output_scores_as_its_nfc(capsys):
    write_file("reference", FRENCH)
    write_file("source", ENGLISH)
    write_file("nfd", [unicodedata.normalize("NFD", line) for line in FRENCH])
    rows = run_score(capsys, *PLAIN, "nfd")
    assert [round(float(row["score"]), 6) for row in rows] == [100, 100]
    assert all(row["signature"].endswith("|unicode:nfc") for row in rows)


@pytest.mark.parametrize("name", metrics.NAMES)
def test_statistics_are_independent_of_the_block_size(monkeypatch, name):
    expected = metrics.Metric(name, "13a", [ENGLISH]).compute_statistics(ENGLISH[::-1])
    monkeypatch.setattr(metrics, "_BLOCK_CHARACTERS", 300)
    actual = metrics.Metric(name, "13a", [ENGLISH]).compute_batch_statistics(
        [FRENCH, ENGLISH[::-1]]
    )
    assert actual[1].tolist() == expected.tolist()
