"""Installing outside the checkout. This needs the package index, or uv's cache."""

import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from support.project import ROOT, read_tsv

UV = find_uv_bin()


def run_command(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr[-4000:]
    return process.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as it is now, committed."""
    directory = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={directory}/.git", f"--work-tree={ROOT}"]
    run_command("git", "init", "--quiet", directory)
    run_command(*git, "add", "--all", cwd=ROOT)
    run_command(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--message=Test")
    return directory


def install_package(requirement, directory):
    run_command(UV, "venv", "--python", sys.executable, directory)
    run_command(UV, "pip", "install", "--python", directory, requirement)
    return directory / "bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_command(UV, "build", "--wheel", "--out-dir", directory, ROOT)
    return next(directory.glob("*.whl"))


@pytest.mark.parametrize("origin", ["wheel", "repository"])
def test_the_installed_demo_builds_table1(origin, request, demo, tmp_path):
    scheme = "git+file" if origin == "repository" else "file"
    address = f"{scheme}://{request.getfixturevalue(origin)}"
    programs = install_package(f"backforth[workflow] @ {address}", tmp_path / "environment")
    # To save minutes, one model is left to score, and for the wheel to train and decode too.
    project = demo.copy_to(tmp_path / "elsewhere")
    score = (project / "results/demo/fr-en/outputs/FWD_transformer").resolve()
    model = (project / "results/demo/fr-en/models/fwd-transformer").resolve()
    trained = project / project.read_records("model")[model.name]["job"]["trained"]
    decoded = [
        n for n, r in project.read_records("translate").items() if model.name in r["job"]["model"]
    ]
    retrained = [model, trained, *(project / "work" / name for name in decoded)]
    for directory in (score, *retrained * (origin == "wheel")):
        shutil.rmtree(directory)
    for directory in (*project.directory.glob("work/table-*"), project / "results"):
        shutil.rmtree(directory)
    run_command(programs / "backforth", "demo", "results/demo/table1.tsv", cwd=project.directory)
    table = "results/demo/table1.tsv"
    assert trained.exists()
    assert read_tsv(project / table) == read_tsv(demo / table)


def test_score_needs_neither_marian_nor_snakemake(wheel, tmp_path, monkeypatch):
    programs = install_package(wheel, tmp_path / "environment")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert not list(programs.parent.glob("lib/*/site-packages/*marian*"))
    assert not (programs / "snakemake").exists()
    (tmp_path / "text").write_text("The cat sat on the mat.\n")
    files = ["--source", "text", "--reference", "text", "text"]
    assert "100.00" in run_command(programs / "backforth", "score", *files)
    assert not list(tmp_path.glob("cache/backforth/*marian*"))
    refused = subprocess.run([programs / "backforth", "demo"], capture_output=True, text=True)
    assert "Install backforth's `workflow` extra" in refused.stderr
