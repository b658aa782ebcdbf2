"""Work that release 820e839 stored."""

import os
import re
import signal
import subprocess
import sys
import tarfile

import numpy as np
import pytest

from backforth.engines.validation_log import read_curve
from support.project import ROOT, SHARED, Project, wait_until

RELEASE = "820e839"
ARCHIVE = SHARED.parent / f"released/{RELEASE}/study.tar.xz"


@pytest.fixture
def released(tmp_path):
    if not ARCHIVE.exists():
        pytest.skip(f"needs ../shared/released/{RELEASE}")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    return Project(tmp_path / "study")


def test_a_finished_study_repeats_only_its_tables_and_keeps_its_scores(released):
    def read_column(key):
        return np.array(
            [float(cell[key]) for cell in released.read_cells("results/table1").values()]
        )

    def read_widths():
        return read_column("ci_high") - read_column("ci_low")

    table = (released / "results/table1.tsv").read_bytes()
    scores, widths = read_column("value"), read_widths()
    (released / "results/table1.cells.tsv").unlink()
    assert set(released.run_and_list_stages()) == {"table"}
    assert (released / "results/table1.tsv").read_bytes() == table
    assert read_column("value") == pytest.approx(scores, abs=1e-9)
    # The release's intervals lacked the widening of Student's t.
    assert read_widths() == pytest.approx(widths, rel=0.15)
    assert read_widths().mean() > widths.mean()
    assert "backforth:" not in released.run().output_text, "no file is taken for damaged"
    superseded = re.findall(r"work/(\w+)-", released.backforth("prune").output_text)
    assert set(superseded) == {"table"}


@pytest.mark.parametrize("is_opened_first", [False, True])
def test_a_truncated_file_without_a_checksum_is_redone(released, is_opened_first):
    table = (released / "results/cleaning.tsv").read_bytes()
    (path,) = (p for p in released.directory.glob("work/*/table.tsv") if p.read_bytes() == table)
    if is_opened_first:
        released.run("results/cleaning.tsv")
    os.truncate(path, table.index(b"\n") + 1 if is_opened_first else 40)
    assert released.run_and_list_stages("results/cleaning.tsv") == ["table"]
    assert (released / "results/cleaning.tsv").read_bytes() == table


def test_a_half_done_training_resumes(released, tmp_path):
    checkout = f"mkdir code && git -C {ROOT} archive {RELEASE} | tar -xC code"
    if subprocess.run(["bash", "-o", "pipefail", "-c", checkout], capture_output=True).returncode:
        pytest.skip(f"needs commit {RELEASE} in the git history")
    released.edit({"architectures": {"tiny": {"max_updates": 300}}})
    released.edit({"tables": {"table1": {"rows": ["Baseline"]}}})
    run = subprocess.Popen(
        [sys.executable, "-m", "backforth", "run", "results/table1.tsv", "--quiet", "all"],
        cwd=released.directory,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "code/workflow")},
        start_new_session=True,
    )

    def count_validations():
        return sum(map(len, map(read_curve, released.directory.glob("work/train*/checkpoints"))))

    finished = released.read_records("train")
    wait_until(lambda: count_validations() >= 2)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    assert not list(released.directory.glob("work/train*/.staging")), "the release was training"
    released.run("results/table1.tsv")
    (record,) = (r for name, r in released.read_records("train").items() if name not in finished)
    assert (record["result"]["resumed_at"] >= 60, record["result"]["updates"]) == (True, 300)
