"""Rankings, splits, added metrics and output formats of `backforth score`."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest

from backforth.cli.main import main
from backforth.data.test_sets import MODEL_LABELLED_NOTE
from backforth.evaluation import comparison
from backforth.report.comparison.findings import shorten_names
from support.jobs import write_file
from support.project import generate_sentences

PAIRS = generate_sentences("fr", 60, "ranking")
FRENCH, ENGLISH = (list(side) for side in zip(*PAIRS, strict=True))
TRUNCATED = [" ".join(line.split()[:3]) for line in ENGLISH]
OUTPUTS = {"a.txt": ENGLISH[:30] + TRUNCATED[30:], "b.txt": TRUNCATED[:30] + ENGLISH[30:]}
PLAIN = ["--source=source", "--reference=reference", "--samples=200"]
BY_ORIGIN = [*PLAIN, "--origin=origin", "--languages=fr-en"]


@pytest.fixture(autouse=True)
def _write_inputs():
    files = {"source": FRENCH, "reference": ENGLISH, "origin": ["fr"] * 30 + ["en"] * 30}
    for name, lines in (files | OUTPUTS).items():
        write_file(name, lines)


@pytest.fixture
def run_score(capsys):
    def run_command(*arguments):
        main(["score", *arguments])
        return capsys.readouterr().out

    return run_command


@pytest.fixture
def read_rows(run_score):
    """Return the JSON rows of one metric, by system and portion."""

    def read_metric(metric, *arguments):
        rows = json.loads(run_score("--format=json", *arguments))["rows"]
        return {(row["system"], row["portion"]): row for row in rows if row["metric"] == metric}

    return read_metric


def test_tsv_appends_columns_and_an_interaction_row_for_each_system(run_score):
    text = run_score(*BY_ORIGIN, "--format=tsv", *OUTPUTS)
    released = "system portion metric segments score ci_low ci_high delta p delta_low delta_high"
    assert text.split()[:15] == [*released.split(), "resampled", "signature", "rank", "cluster"]
    rows = csv.DictReader(io.StringIO(text), delimiter="\t")
    rows = {(row["system"], row["portion"]): row for row in rows if row["metric"] == "BLEU"}
    original, reverse, interaction = (
        rows["b.txt", p] for p in ("original", "reverse", "interaction")
    )
    assert [row["rank"] + row["cluster"] for row in (original, reverse, interaction)] == [
        "22",
        "11",
        "",
    ]
    for name in ("score", "delta"):
        expected = float(reverse[name]) - float(original[name])
        assert float(interaction[name]) == pytest.approx(expected)
    assert (interaction["tau"], interaction["origin_labels"]) == ("-1.0", "given")
    assert rows["a.txt", "interaction"]["delta"] == ""


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (OUTPUTS["b.txt"], "The ranking changes between original and reverse"),
        (OUTPUTS["a.txt"], "No two systems swap their order between original and reverse."),
        (TRUNCATED, "changes significantly for the two. a.txt minus other is +"),
        (
            TRUNCATED[:1] + ENGLISH[1:31] + TRUNCATED[31:],
            "No significant change in the ranking between original and reverse",
        ),
    ],
    ids=["reversal", "identical", "larger difference", "swap within noise"],
)
def test_the_text_closes_with_the_conclusion(run_score, lines, expected):
    write_file("other", lines)
    last_paragraph = run_score(*BY_ORIGIN, "a.txt", "other").split("\n\n")[-1]
    assert expected in " ".join(last_paragraph.split())


def test_a_tiny_portion_is_not_tested(run_score):
    write_file("origin", ["fr"] * 59 + ["en"])
    result = json.loads(run_score(*BY_ORIGIN, "--format=json", *OUTPUTS))
    assert result["metrics"]["BLEU"]["verdict"] == "not tested"
    assert {row["cluster"] for row in result["rows"] if row["portion"] == "reverse"} == {1}


def test_a_set_of_one_origin_has_one_column(run_score):
    write_file("origin", ["fr"] * 60)
    text = run_score(*BY_ORIGIN, "--report=page.html", *OUTPUTS)
    assert text.split("\n")[0].split() == ["BLEU", "original", "rank"]
    assert "is not tested: that takes two portions" in Path("page.html").read_text()


def test_results_are_independent_of_the_batch_size(run_score, monkeypatch):
    expected = run_score(*BY_ORIGIN, "--format=json", *OUTPUTS)
    monkeypatch.setattr(comparison, "MAX_SEGMENTS", 60)
    assert run_score(*BY_ORIGIN, "--format=json", *OUTPUTS) == expected


@pytest.mark.parametrize("output_format", ["text", "tsv", "json", "latex"])
def test_every_output_says_that_origins_are_model_labelled(run_score, output_format):
    arguments = [*BY_ORIGIN, f"--format={output_format}", "--report=page.html", *OUTPUTS]
    assert "model-labelled" not in run_score(*arguments) + Path("page.html").read_text()
    write_file("origin", [f"{code}\t0.9\tmodel-labelled" for code in ["fr"] * 30 + ["en"] * 30])
    assert "model-labelled" in run_score(*arguments)
    assert MODEL_LABELLED_NOTE in Path("page.html").read_text()


DOMAINS = ["speech"] * 30 + ["news"] * 15 + ["social"] * 15


def format_jsonl():
    records = (
        {"doc_id": n, "domain": domain, "src_text": fr, "refs": {"A": {"ref": en}}}
        for n, (domain, fr, en) in enumerate(zip(DOMAINS, FRENCH, ENGLISH, strict=True))
    )
    return map(json.dumps, records)


def format_xml():
    yield '<dataset id="test">'
    for n, (domain, fr, en) in enumerate(zip(DOMAINS, FRENCH, ENGLISH, strict=True)):
        yield f'<doc id="{n}" domain="{domain}"><src lang="fr"><seg id="1">{fr}</seg></src>'
        yield f'<ref lang="en"><seg id="1">{en}</seg></ref></doc>'
    yield "</dataset>"


@pytest.mark.parametrize("format_lines", [format_jsonl, format_xml])
def test_domains_split_as_a_label_file_does(read_rows, format_lines):
    write_file("labels", DOMAINS)
    write_file("set", list(format_lines()))
    by_file = read_rows("BLEU", *PLAIN, "--split-by=labels", *OUTPUTS)
    by_domain = read_rows("BLEU", "--source=set", "--reference=set", "--split-by=domain", *OUTPUTS)
    expected = {"news": 15, "social": 15, "speech": 30, "all": 60}
    expected |= {"interaction:social": 30, "interaction:speech": 45}
    for rows in (by_file, by_domain):
        assert {portion: row["segments"] for (_, portion), row in rows.items()} == expected
        assert [rows["a.txt", portion]["rank"] for portion in ("news", "speech")] == [2, 1]
    assert [row["score"] for row in by_file.values()] == [r["score"] for r in by_domain.values()]


LENGTHS = {name: [str(len(line)) for line in lines] for name, lines in OUTPUTS.items()}
PRINT_LENGTHS = f"{sys.executable} -c 'import sys; [print(len(s) - 1) for s in open(sys.argv[1])]'"


@pytest.mark.parametrize(
    "options",
    [
        ["--scores", "length", "{system}.scores"],
        ["--scores", "length", "all.seg.score"],
        ["--scores", "length", "comet.log"],
        ["--metric-command", "length", f"{PRINT_LENGTHS} {{output}}"],
    ],
)
def test_an_added_metric_is_split_and_tested(read_rows, options):
    write_file("a.txt.scores", LENGTHS["a.txt"])
    write_file("b.scores", [*LENGTHS["b.txt"], ""])
    write_file("all.seg.score", [f"{name}\t{n}" for name in "ba" for n in LENGTHS[f"{name}.txt"]])
    log = [f"in/{x}\tSegment {n}\tscore: {LENGTHS[x][n]}" for n in range(60) for x in OUTPUTS]
    write_file("comet.log", log + [f"in/{name}\tscore: 0.5" for name in OUTPUTS])
    rows = read_rows("length", *BY_ORIGIN, *options, "--lower-is-better=length", *OUTPUTS)
    row = rows["b.txt", "original"]
    assert row["score"] == pytest.approx(sum(map(len, TRUNCATED[:30])) / 30)
    assert (row["rank"], row["p"] < 0.01, rows["b.txt", "reverse"]["cluster"]) == (1, True, 2)


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["1"] * 59, ["--scores", "m", "file"], "file has 59 lines but the test set has 60"),
        (["1", "0,5"], ["--scores", "m", "file"], "file, line 2: '0,5' is not a number"),
        (["1"] * 60, ["--scores", "m", "file"], "the scores of both a.txt and b.txt"),
        (["a 1"] * 60, ["--scores", "m", "file"], "does not name the system b.txt"),
        ([], ["--scores", "BLEU", "file"], "Two metrics are named BLEU"),
        ([], ["--scores", "m", "file", "--output-source=source"], "either edition's order"),
        ([], ["--metric-command", "m", "cat"], "must name {output}"),
        ([], ["--lower-is-better=BLEU"], "no --scores or --metric-command is named BLEU"),
        ([], ["--split-by=domain"], "source states no domains"),
        (["x"] * 59, ["--split-by=file"], "file has 59 lines"),
        (list(map(str, range(60))), ["--split-by=file"], "file, line 21: .* at most 20"),
        (["x", "all"] * 30, ["--split-by=file"], "file, line 2: .* reserved"),
    ],
)
def test_bad_scores_and_labels_are_refused(lines, options, message):
    write_file("file", lines)
    with pytest.raises(SystemExit, match=message):
        main(["score", *PLAIN, *options, *OUTPUTS])


def test_json_names_a_rejected_output(capsys):
    write_file("short", ENGLISH[:5])
    with pytest.raises(SystemExit, match=r"^3$"):
        main(["score", *PLAIN, "--format=json", "--report=page.html", "short", *OUTPUTS])
    result = json.loads(capsys.readouterr().out)
    assert (result["baseline"], len(result["rejected"])) == ("a.txt", 1)
    assert "Not scored: short has 5 lines" in Path("page.html").read_text()


def test_the_report_cannot_overwrite_an_output():
    with pytest.raises(SystemExit, match=r"^2$"):
        main(["score", *PLAIN, "--report", *OUTPUTS])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.de", "b.de"], ["a.de", "b.de"]),
        ([f"results/fr-en/outputs/{name}/test.txt" for name in ("BT", "BT2")], ["BT", "BT2"]),
        (["newstest2018.online-B.0.en-de"], ["newstest2018.online-B.0.en-de"]),
    ],
)
def test_only_long_names_lose_their_shared_parts(names, expected):
    assert shorten_names(names) == expected
