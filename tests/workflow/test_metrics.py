"""Metrics beside BLEU, on a study of output files."""

import json
import re
import shlex
import subprocess
import sys
from statistics import fmean

import pytest
import sacrebleu

from backforth.data.test_sets import MODEL_LABELLED_NOTE
from backforth.evaluation.segment_metrics import install_comet
from backforth.text.io import read_lines, write_lines
from support.latex import compile_latex
from support.project import DEAD_MIRROR, ROOT, Project, generate_sentences, read_tsv, write_pairs

SHORT = "50% & {short} $x^{ 系统"
PAIRS = generate_sentences("fr", 20, "test") + generate_sentences("en", 20, "test")
OUTPUTS = {
    SHORT: [" ".join(reference.split()[:-2]) for _, reference in PAIRS],
    "Baseline": [reference.rsplit(maxsplit=1)[0] for _, reference in PAIRS],
}
COUNT_MISSING_WORDS = """
import sys
for reference, output in zip(*map(open, sys.argv[1:])):
    print(len(reference.split()) - len(output.split()))
"""


@pytest.fixture
def project(tmp_path):
    """The test set `head` is the first half of `test`."""
    project = Project(tmp_path)
    write_pairs(project / "test", PAIRS)
    write_pairs(project / "head", PAIRS[:20])
    labels = [f"{language}\t0.9\tmodel-labelled" for language in ["fr"] * 20 + ["en"] * 20]
    write_lines(project / "test.origin", labels)
    systems = {}
    for index, (name, lines) in enumerate(OUTPUTS.items()):
        write_lines(project / f"test.{index}", lines)
        write_lines(project / f"head.{index}", lines[:20])
        systems[name] = {"outputs": {"head": f"head.{index}", "test": f"test.{index}"}}
    experiment = {
        "languages": ["fr", "en"],
        "test_sets": {
            "head": {"source": "head.fr", "reference": "head.en"},
            "test": {"source": "test.fr", "reference": "test.en", "origin": "test.origin"},
        },
        "tests": ["head", "test"],
        "systems": systems,
    }
    tables = {"table1": {"columns": ["test"]}}
    return project.edit(
        {"mirror": DEAD_MIRROR, "experiments": {"fr-en": experiment}, "tables": tables}
    )


def test_chrf_and_a_command_stand_beside_bleu(project):
    (project / "missing.py").write_text(COUNT_MISSING_WORDS)
    command = f"{shlex.quote(sys.executable)} missing.py {{reference}} {{output}}"
    missing = {"name": "missing", "command": command, "lower_is_better": True}
    rounds = {"kind": "rounds", "experiment": "fr-en", "rows": list(OUTPUTS), "tests": ["test"]}
    project.edit({"tables": {"table1": {"metrics": ["BLEU", "chrF", missing]}, "rounds": rounds}})
    paper = {"kind": "bleu", "experiment": "fr-en", "rows": ["Baseline"], "columns": {2008: "head"}}
    project.edit({"tables": {"paper": paper | {"published": "bogoychev-sennrich/table1"}}})
    project.run("all", "results/fr-en/tests")

    header = list(read_tsv(project / "results/table1.tsv")[0])
    assert header == ["portion", "system", "test BLEU", "test chrF", "test missing"]
    cells = project.read_cells("results/table1")
    references = [reference for _, reference in PAIRS]
    chrf = sacrebleu.corpus_chrf(OUTPUTS["Baseline"][20:], [references[20:]]).score
    assert float(cells["reverse: Baseline", "test chrF"]["value"]) == pytest.approx(chrf)
    cell = cells["original: Baseline", "test missing"]
    assert (float(cell["value"]), float(cell["delta"]), float(cell["p"]) < 0.01) == (1, -1, True)
    gain = project.read_cells("results/rounds")["Baseline", "reverse"]
    assert float(gain["value"]) == pytest.approx(float(cells["reverse: Baseline", "test"]["delta"]))

    tables = [(project / f"results/{name}.tex").read_text() for name in ("table1", "rounds")]
    assert r"\textbf{1.000}\rlap{$^{\downarrow}$}" in tables[0]
    assert all(MODEL_LABELLED_NOTE in text for text in (*tables, cell["data"], gain["data"]))
    assert r"\caption{BLEU, chrF, missing by original language." in tables[0]
    page = (project / "results/report.html").read_text()
    assert page.count(MODEL_LABELLED_NOTE) == 2
    # `head` has no origins, so it lacks the original portion of the published table.
    assert re.search(r'–\s*<small class="paper">29.4<', page)
    for name in ("table1", "rounds"):
        assert (project / f"results/{name}.pdf").read_bytes().startswith(b"%PDF")

    exported = project / "results/fr-en/tests"
    assert list(read_lines(exported / "test.source.txt")) == [source for source, _ in PAIRS]
    assert list(read_lines(exported / "test.reference.txt")) == references
    assert list(read_lines(exported / "test.origin.txt"))[19:21] == ["fr", "en"]
    compile_latex(tables, project.directory)


def test_comet_scores_each_segment_as_the_library_does(project):
    samples = [
        {"src": source, "ref": reference, "mt": output}
        for (source, reference), output in zip(PAIRS, OUTPUTS["Baseline"], strict=True)
    ]
    command = [install_comet(), ROOT / "tests/support/tiny_comet.py", project / "tiny"]
    output = subprocess.check_output(command, input=json.dumps(samples), text=True)
    expected = list(map(float, output.split()))
    metrics = [{"name": "COMET", "checkpoint": "tiny"}]
    project.edit({"tables": {"table1": {"rows": ["Baseline"], "metrics": metrics}}})
    project.run("results/table1.tsv")

    (file,) = project.directory.glob("work/metric-*/test.scores")
    assert list(map(float, read_lines(file))) == pytest.approx(expected, abs=1e-5)
    assert max(expected) - min(expected) > 1e-2
    cell = project.read_cells("results/table1")["reverse: Baseline", "test COMET"]
    assert float(cell["value"]) == pytest.approx(fmean(expected[20:]), abs=1e-5)
    assert "unbabel-comet:2." in cell["signature"]
