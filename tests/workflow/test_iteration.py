"""Iterated back-translation from a fresh directory."""

import json

from backforth.text.io import count_lines
from support.project import Project, create_small_study, generate_sentences, read_tsv, write_pairs


def test_rounds_give_a_row_each_and_a_figure_of_gains(tmp_path):
    project = create_small_study(Project(tmp_path))
    write_pairs(project / "medical", generate_sentences("en", 300, "medical"))
    synthetic = {"method": "back", "generator": "tiny", "decoding": "beam", "lines": 100}
    synthetic["monolingual"] = [{"file": "medical.en"}]
    rows = ["Baseline", "BT", "BT round 2"]
    project.edit_experiment(
        rounds=2,
        shards=1,
        models={"bt": {"architecture": "tiny", "add": [synthetic]}},
        systems={"BT": "bt"},
    )
    project.edit({"tables": {"table1": {"rows": rows}}})
    project.run("results/table1.tsv", "results/rounds.pdf")

    assert {row["system"] for row in read_tsv(project / "results/table1.tsv")} == set(rows)
    assert (project / "results/rounds.pdf").read_bytes().startswith(b"%PDF")
    history = json.loads((project / "results/rounds.history.json").read_text())
    directions = sorted(
        job["job"]["languages"][0] for job in history.values() if job["stage"] == "train"
    )
    assert directions == ["en", "en", "fr", "fr", "fr"]
    line_counts = sorted(map(count_lines, project.directory.glob("work/synthetic-*/text.zst")))
    assert line_counts[:-1] == [100, 100]
