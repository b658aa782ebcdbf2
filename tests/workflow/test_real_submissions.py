import json
from collections import defaultdict

import pytest

from backforth.config.catalogue import read_catalogue
from backforth.config.load import PAPERS_CONFIG, read_config
from support import archives
from support.project import SHARED, Project, read_tsv
from support.server import serve_mirror


def read_expected_scores():
    groups, file = defaultdict(list), SHARED / "wmt/submission-scores.tsv"
    for row in read_tsv(file) if file.exists() else []:
        groups[row["reference"]].append(row)
    return groups


def build_test_set_options(wmt, reference):
    source = reference.rsplit("-ref", 1)[0] + "-src.en.sgm"
    return ["--source", wmt / "test-sets" / source, "--reference", wmt / "test-sets" / reference]


@pytest.mark.parametrize("tokenize", ["intl", "13a"])
@pytest.mark.parametrize("reference", read_expected_scores())
def test_every_known_score_is_reproduced(wmt, tmp_path, reference, tokenize):
    project, rows = Project(tmp_path), read_expected_scores()[reference]
    outputs = [wmt / "submissions" / row["system"] for row in rows]
    arguments = [
        "score",
        *build_test_set_options(wmt, reference),
        "--tokenize",
        tokenize,
        "--format=tsv",
        *outputs,
    ]
    if "2014" in reference:
        assert "different editions" in project.backforth(*arguments, fails=True).output_text
        edition = wmt / "test-sets/2014-filtered-edition/newstest2014-fren-src.en.sgm"
        arguments += ["--output-source", edition]
    (project / "scores.tsv").write_bytes(project.backforth(*arguments).stdout)
    actual = {(r["system"], r["portion"], r["metric"]): r for r in read_tsv(project / "scores.tsv")}
    for row in rows:
        for portion, column in [("full", "all"), ("original", "original"), ("reverse", "reverse")]:
            score = float(actual[row["system"], portion, "BLEU"]["score"])
            assert score == pytest.approx(float(row[f"{tokenize}_{column}"]), abs=0.01)


def test_the_wmt18_ranking_changes_with_the_original_language(wmt, tmp_path):
    """The figures of README.md and docs/score.md."""
    files = sorted(wmt.glob("submissions/newstest2018.*"), key=lambda f: "Marian" not in f.name)
    options = build_test_set_options(wmt, "en-de/newstest2018-ende-ref.de.sgm")
    result = json.loads(
        Project(tmp_path).backforth("score", *options, "--format=json", *files).stdout
    )
    rows = {
        (r["system"].split(".")[1], r["portion"]): r
        for r in result["rows"]
        if r["metric"] == "BLEU"
    }
    expected = {
        "online-B": [(52.88, 1, 1), (39.07, 5, 2)],
        "Microsoft-Marian": [(52.45, 2, 1), (41.58, 2, 1)],
        "NTT": [(50.68, 3, 2), (39.68, 3, 2)],
        "KIT": [(50.29, 4, 2), (39.47, 4, 2)],
        "UCAM": [(48.89, 5, 3), (42.05, 1, 1)],
        "uedin": [(47.76, 6, 4), (37.76, 6, 3)],
        "online-F": [(23.48, 7, 5), (16.43, 7, 4)],
        "RWTH-UNSUPER": [(16.74, 8, 6), (12.01, 8, 5)],
    }
    for system, cells in expected.items():
        actual = (rows[system, portion] for portion in ("original", "reverse"))
        assert [(round(r["score"], 2), r["rank"], r["cluster"]) for r in actual] == cells
    interaction = rows["UCAM", "interaction"]
    fields = ("delta", "tau", "tau_low", "tau_high")
    assert [round(interaction[name], 2) for name in fields] == [4.04, 0.5, 0.29, 0.86]
    assert (interaction["p"] < 0.001, rows["NTT", "interaction"]["p"] > 0.5) == (True, True)
    assert result["metrics"]["BLEU"]["conclusion"] == (
        "The ranking changes between original and reverse: the order of 2 of 28 pairs reverses "
        "significantly. online-B.0 minus UCAM.5585 is +3.99 on original and -2.99 on reverse."
    )


def test_submission_tables_match_the_paper(wmt, tmp_path):
    members = defaultdict(dict)
    for entry in read_catalogue():
        if entry.name.startswith(("newstest2016", "newstest2018")) and entry.languages[0] == "en":
            for member in entry.members:
                (file,) = wmt.rglob(member.split("/")[-1])
                members[entry.url][member] = file.read_bytes()
    files = {url: archives.build_archive(url, content) for url, content in members.items()}
    papers = read_config(PAPERS_CONFIG)
    for name in ("ape/table4", "ape/table6"):
        papers["tables"][name]["rows"].popitem()
    with serve_mirror(archives.index_by_location(files)) as mirror:
        project = Project(tmp_path).edit(papers)
        project.edit({"mirror": mirror.url, "checksums": archives.compute_checksums(files)})
        project.run("results/ape/table4.tsv", "results/ape/table6.tsv")
    cells = (
        project.read_cells("results/ape/table4") | project.read_cells("results/ape/table6")
    ).values()
    assert [round(float(cell["value"]), 2) for cell in cells] == [48.75, 47.16, 29.42, 28.65]
    assert [cell["published"] for cell in cells] == ["48.7", "47.2", "29.4", "28.8"]
