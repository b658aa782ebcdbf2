"""`backforth plan`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from backforth.cli.study_options import load_study_from_options
from backforth.errors import BackforthError, format_suggestion
from backforth.paths import DOWNLOAD_DIRECTORY
from backforth.planning import costs
from backforth.planning.replacements import describe_replacements
from backforth.planning.study import Study
from backforth.specs.data import DownloadSpec
from backforth.specs.models import SnapshotSpec, TrainSpec, TranslateSpec
from backforth.store.keys import JobSpec, get_job_directory
from backforth.store.records import is_finished
from backforth.tables.formats import format_columns

GB = 10**9


def _find_pending_jobs(study: Study, targets: list[str]) -> list[JobSpec]:
    directories = {
        Path(study.get_table_target(name)): table.directory for name, table in study.tables.items()
    } | {link: get_job_directory(target) or target for link, target in study.get_links().items()}
    for target in targets:
        if Path(target) not in directories:
            raise BackforthError(
                f"There is no target {target}. {format_suggestion(target, map(str, directories))}"
            )
    default = study.get_default_table_names()
    pending = [directories[Path(target)] for target in targets] or [
        *(study.tables[name].directory for name in default),
        *study.get_noise_jobs(default),
    ]
    visited = set()
    while pending:
        if (directory := pending.pop()) not in visited and not is_finished(directory):
            visited.add(directory)
            pending += study.graph.get_dependencies(directory)
    return [job for directory, job in study.graph.jobs.items() if directory in visited]


def _list_downloads(jobs: list[JobSpec]) -> Iterator[tuple[str, int | None]]:
    """Yield the name and byte count of each download that is not on disk."""
    for job in jobs:
        if isinstance(job, DownloadSpec) and not (DOWNLOAD_DIRECTORY / job.location).exists():
            yield job.url, job.size
        elif isinstance(job, SnapshotSpec) and not job.location.exists():
            yield f"hf:{job.repository}@{job.revision}", job.size


def print_plan(options: Namespace) -> None:
    study = load_study_from_options(options)
    jobs, on_gpu = _find_pending_jobs(study, options.targets), study.uses_gpu
    downloads = dict(_list_downloads(jobs))
    if replacements := describe_replacements(study, {job.directory for job in jobs}):
        print(replacements, end="\n\n")
    if downloads:
        sizes = (
            [name, f"{size / GB:.2f} GB" if size else "unknown"] for name, size in downloads.items()
        )
        print(format_columns([["download", "size"], *sizes], right={1}), end="\n\n")
    downloaded, work = study.costs.estimate_disk_bytes(jobs)
    unit = "GPU-hours" if on_gpu else "core-hours"

    def format_hours(kind: type[JobSpec]) -> str:
        selected = [job for job in jobs if isinstance(job, kind)]
        seconds = sum(study.costs.estimate_seconds(job, on_gpu=on_gpu) for job in selected)
        return f"{len(selected):,} jobs, about {seconds / 3600:,.1f} {unit}"

    summary = [
        ["Still to do", f"{len(jobs):,} jobs"],
        ["Downloads", f"{len(downloads):,} files, about {downloaded / GB:,.1f} GB"],
        ["Further disk", f"about {work / GB:,.1f} GB"],
        ["Training", format_hours(TrainSpec)],
        ["Translation", format_hours(TranslateSpec)],
    ]
    print(format_columns(summary))
    training, decoding = costs.TRAINING_FLOPS[on_gpu], costs.DECODING_FLOPS[on_gpu]
    speeds = [study.costs.get_measured_speed(job) for job in jobs if isinstance(job, TrainSpec)]
    print(
        f"\nThe smoke test has measured the speed of {sum(map(bool, speeds))} of these "
        f"{len(speeds)} trainings on your GPU. All other figures are estimates. They assume:\n"
        f"- {study.config.hardware.unknown_download_mb:,} MB for a corpus of unknown size, and "
        "that all of an archive is used;\n"
        f"- {costs.BYTES_PER_LINE} compressed bytes and {costs.PIECES_PER_LINE} pieces a line;\n"
        f"- that training stops after {costs.EPOCHS} epochs, but after at least "
        f"{costs.MIN_VALIDATIONS} validations and at most {costs.MAX_UPDATES:,} updates;\n"
        f"- 6 operations a weight and word in training, at {training:.0e} a second;\n"
        f"- 2 a weight, word and beam in translation, at {decoding:.0e} a second."
    )
