"""A study that has only test sets and outputs."""

import pytest

from support.project import DEAD_MIRROR, Project, read_tsv


def test_outputs_alone_give_table_1_and_the_report(wmt, tmp_path):
    expected = [row for row in read_tsv(wmt / "submission-scores.tsv") if "2018" in row["system"]]
    expected = {row["system"]: row for row in expected if row["system"].endswith("en-de")}
    names = sorted(expected)[:2]
    test_set = {
        "source": str(wmt / "test-sets/en-de/newstest2018-ende-src.en.sgm"),
        "reference": str(wmt / "test-sets/en-de/newstest2018-ende-ref.de.sgm"),
    }
    experiment = {
        "languages": ["en", "de"],
        "test_sets": {"news": test_set},
        "tests": ["news"],
        "systems": {name: {"outputs": {"news": str(wmt / "submissions" / name)}} for name in names},
    }
    project = Project(tmp_path).edit({"mirror": DEAD_MIRROR, "experiments": {"en-de": experiment}})
    project.run()

    rows = read_tsv(project / "results/table1.tsv")
    assert len(rows) == 6
    for row in rows:
        column = f"13a_{row['portion'].replace('full', 'all')}"
        score = float(expected[row["system"]][column])
        assert float(row["news"]) == pytest.approx(score, abs=0.051)
    assert names[1] in (project / "results/report.html").read_text()
    for command in ("plan", "status", "prune"):
        project.backforth(command)
