"""The papers' own config, from archives on a loopback mirror to every table.

`ENGINE=pytorch` in the environment runs it with that engine.
"""

import os
from collections import Counter

import pytest
import yaml

from backforth.config.load import PAPERS_CONFIG, read_config
from backforth.engines import kenlm
from support import archives
from support.project import TINY, Project, read_tsv
from support.server import serve_mirror

PAPERS = read_config(PAPERS_CONFIG)
ENGINE = os.environ.get("ENGINE", "marian")
PILOT = PAPERS_CONFIG.with_name("pilot.yaml")
AUTOMATIC = [name for name, table in PAPERS["tables"].items() if "raters" not in table]


def build_overrides(mirror, files):
    """Only the mirror, checksums, sizes and training lengths."""
    small = {"vocabulary": 450, "shards": 1, "dev_lines": 10}
    experiments = {name: dict(small) for name in PAPERS["experiments"]}
    experiments["fr-en"] |= {
        "shards": 2,
        "monolingual": {"fr": {"lines": 460}, "en": {"lines": 490}},
    }
    experiments["fi-en"] |= {"monolingual": {"en": {"lines": 250}}}
    experiments["et-en"] |= {"monolingual": {"en": {"lines": 120}}}
    experiments["en-de"]["models"] = {
        f"ape-{size}M": {"post_editor": {"lines": size}} for size in (1, 4, 24, 72)
    }
    shape = {key: TINY[key] for key in ("embedding", "hidden", "encoder_layers", "decoder_layers")}
    length = {
        "warmup": 10,
        "max_pieces": 999,
        "batch_words": 200,
        "validate_every": 20,
        "max_updates": 30,
    }
    return {
        "mirror": mirror.url,
        "checksums": archives.compute_checksums(files),
        "architectures": {
            "rnn": shape | length,
            "transformer-lm": shape | length,
            "transformer-base": shape | length,
            "transformer-big": shape | length | {"hidden": 64},
        },
        "experiments": experiments,
        "hardware": {"unknown_download_mb": 1},
        "tables": {
            "raters": {"sentences": 20, "common": 4, "repeats": 2},
            "ape/raters": {"sentences": 4, "raters": 4},
        },
    }


def build_pilot_overrides(mirror, files):
    changes = build_overrides(mirror, files)
    for name, experiment in changes["experiments"].items():
        sizes = {side: {"lines": 100} for side in PAPERS["experiments"][name]["monolingual"]}
        experiment |= {"bitext_lines": 200, "vocabulary": 400, "monolingual": sizes, "shards": 1}
    return changes


def run_rehearsal(directory, config, *arguments):
    project, files = Project(directory), archives.build_stand_in_archives()
    with serve_mirror(archives.index_by_location(files)) as mirror:
        changes = (build_pilot_overrides if config == PILOT else build_overrides)(mirror, files)
        if ENGINE != "marian":
            changes["hardware"]["marian"] = str(project / "absent")
        (project / "small.yaml").write_text(yaml.safe_dump(changes))
        project.run(
            "--configfile", config, "small.yaml", *arguments, "--config", f"engine={ENGINE}"
        )
    project.requests = mirror.requests
    return project


@pytest.fixture(scope="module")
def rehearsal(build_cached_project):
    return build_cached_project(
        f"rehearsal-{ENGINE}", lambda project: run_rehearsal(project.directory, PAPERS_CONFIG)
    )


@pytest.fixture(scope="module")
def pilot(build_cached_project):
    return build_cached_project(
        f"pilot-{ENGINE}", lambda project: run_rehearsal(project.directory, PILOT)
    )


def test_the_papers_config_runs_to_its_vocabularies(tmp_path):
    project = run_rehearsal(
        tmp_path, PAPERS_CONFIG, "--until", "vocabulary", "sample", "check_size"
    )
    assert len(project.read_records("vocabulary")) == len(PAPERS["experiments"])
    assert set(Counter(project.requests).values()) == {1}, "each archive is fetched once"
    unpublished = [r for r in project.read_records("download").values() if not r["job"]["checksum"]]
    assert len(read_tsv(project / "resources/checksums.tsv")) == len(unpublished) > 20


def check_table(results, name):
    if "kenlm" in name and kenlm.find_missing_tools():
        pytest.skip(kenlm.format_install_hint())
    cells = read_tsv(results / f"{name}.cells.tsv")
    measured = [cell for cell in cells if not cell["note"].startswith(("Quoted", "No segment"))]
    assert measured
    assert all(
        cell["value"] or cell["column"] in ("text", "output", "in the paper") for cell in measured
    )
    assert any(cell["published"] for cell in cells) == ("published" in PAPERS["tables"][name])
    assert r"\end{tabular}" in (results / f"{name}.tex").read_text()


@pytest.mark.rehearsal
@pytest.mark.parametrize("name", AUTOMATIC)
def test_every_table_is_built(rehearsal, name):
    check_table(rehearsal / "results", name)


@pytest.mark.rehearsal
@pytest.mark.parametrize("name", AUTOMATIC)
def test_the_pilot_builds_every_table_in_its_own_directory(pilot, name):
    check_table(pilot / "results/pilot", name)
    assert "not a reproduction" in (pilot / "results/pilot/report.html").read_text()


@pytest.mark.rehearsal
def test_third_languages_are_left_out_of_full(rehearsal):
    assert rehearsal.read_cells("results/table1")["full: Baseline", "2013"]["segments"] == "20"


@pytest.mark.rehearsal
def test_a_dev_set_that_is_scored_is_marked(rehearsal):
    assert list(read_tsv(rehearsal / "results/table6.tsv")[0])[2:] == ["2018dev (dev)", "2018test"]
    assert list(read_tsv(rehearsal / "results/ape/table5.tsv")[0])[1:] == ["dev (dev)", "test"]


@pytest.mark.rehearsal
def test_the_impossible_published_column_has_its_note(rehearsal):
    cells = rehearsal.read_cells("results/table7")
    assert "cannot be right" in cells["full: Baseline", "2018"]["note"]
    assert cells["full: Baseline", "2017"]["note"] == ""


@pytest.mark.rehearsal
def test_counts_stand_beside_the_papers(rehearsal):
    rows = {
        (row["experiment"], row["text"]): row
        for row in read_tsv(rehearsal / "results/cleaning.tsv")
    }
    french = rows["fr-en", "monolingual fr"]
    assert (french["used"], french["in the paper"]) == ("460", "46.1M")
    assert (rows["fr-en", "bitext"]["read"], rows["fr-en", "bitext"]["empty"]) == ("2015", "5")
