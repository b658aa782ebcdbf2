"""What happens before and after the jobs of a run. A dry run does none of it."""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from backforth.errors import BackforthError
from backforth.store.cache import save_cache
from backforth.store.user_files import UserFile, planned_digests
from backforth.utils.files import create_symlink
from backforth.workflow.job_lookup import CODE_DIRECTORY, JobLookup
from backforth.workflow.registry import register_run
from backforth.workflow.results import remember_results, synchronize_results
from backforth.workflow.rule_names import select_jobs
from backforth.workflow.target_lookup import TargetLookup


def refuse_forced_reruns(jobs: JobLookup, names: Collection[str], *, force_all: bool) -> None:
    """Snakemake cannot repeat a finished job, since no rule matches it. Say what does."""
    selected = jobs.jobs if force_all else select_jobs(jobs.study.graph, names)
    if count := len(jobs.finished.intersection(selected)):
        option, example = ("--forceall", "RULE") if force_all else ("--forcerun", " ".join(names))
        raise BackforthError(
            f"{option} selects {count:,} finished jobs, which are protected, so nothing was run. "
            f"To redo them, run `backforth redo {example} --delete`, which also removes the work "
            f"that was made from them. Then run again without {option}."
        )


def report_damage(jobs: JobLookup) -> None:
    for message in jobs.damaged.values():
        print(f"backforth: {message} Its job is redone where it is needed.", file=sys.stderr)


@contextmanager
def manage_run(
    jobs: JobLookup, targets: TargetLookup, files: list[Path], overrides: Mapping[str, Any]
) -> Iterator[None]:
    """Save the plan. If the block succeeds, update `results` and verify the user's files."""
    inputs = [UserFile(name=name, sha256=digest) for name, digest in planned_digests.items()]
    with register_run(jobs.study, files, overrides):
        remember_results(jobs.study)
        save_cache()
        targets.write_spec_files()
        if jobs.uses_conda:
            create_symlink(CODE_DIRECTORY / "backforth", Path(__file__).parents[1])
        yield
        synchronize_results(jobs.study, targets.report)
        save_cache()
        for file in inputs:
            file.verify()
