"""The lookups of the rules that write under `results`."""

import sys
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path

from backforth.engines import kenlm
from backforth.planning.report import plan_report
from backforth.report.state import is_report_stale
from backforth.specs.data import DownloadSpec
from backforth.specs.models import KenlmSpec, SnapshotSpec
from backforth.store.keys import compute_key, get_job_directory
from backforth.store.records import RECORD
from backforth.utils.files import write_json
from backforth.workflow.job_lookup import SPEC_DIRECTORY, JobLookup, Wildcards, format_pattern
from backforth.workflow.publish import TABLE_FILES, is_published


class TargetLookup:
    def __init__(self, jobs: JobLookup, get_targets: Callable[[], Collection[str]]) -> None:
        self._jobs, self._study, self._get_targets = jobs, jobs.study, get_targets
        self.results = self._study.results
        self._links = self._study.get_links()
        self.report = plan_report(self._study)
        self._link_names = {str(link): str(target) for link, target in self._links.items()}
        self.links_file = SPEC_DIRECTORY / f"links-{compute_key(self._link_names)}.json"
        self.report_file = SPEC_DIRECTORY / f"{self.report.directory.name}.json"

    def write_spec_files(self) -> None:
        """Write the specs that are too deeply nested for a command line."""
        write_json(self.links_file, self._link_names)
        tables = self._study.tables.values()
        for spec in (self.report, *(t for t in tables if t.directory not in self._jobs.finished)):
            write_json(SPEC_DIRECTORY / f"{spec.directory.name}.json", spec.model_dump(mode="json"))

    @cached_property
    def default_targets(self) -> list[str]:
        """The tables that can be built here and now, and the seeds that their verdicts need."""
        targets = {}
        for name in self._study.get_default_table_names():
            table, target = self._study.tables[name], self._study.get_table_target(name)
            ancestors = self._study.graph.get_ancestors([table.directory])
            if any(isinstance(job, KenlmSpec) for job in ancestors) and kenlm.find_missing_tools():
                print(f"{target} is left out. {kenlm.format_install_hint()}", file=sys.stderr)
            else:
                targets[name] = target
        noise_records = (str(path / RECORD) for path in self._study.get_noise_jobs(list(targets)))
        return [*targets.values(), *noise_records]

    def get_default_targets(self, wildcards: Wildcards) -> list[str]:
        return self.default_targets

    def get_downloads(self, wildcards: Wildcards) -> list[str]:
        jobs = self._jobs.jobs.values()
        snapshots = (spec.directory / RECORD for spec in jobs if isinstance(spec, SnapshotSpec))
        files = (spec.file for spec in jobs if isinstance(spec, DownloadSpec))
        return list(map(str, (*files, *snapshots)))

    def get_model_links(self, wildcards: Wildcards) -> list[str]:
        return [str(link) for link in self._links if link.parent.name == "models"]

    def get_link_pattern(self) -> str:
        return format_pattern(str(link.relative_to(self.results)) for link in self._links)

    def get_link_target(self, wildcards: Wildcards) -> str:
        return str(self._links[self.results / wildcards["name"]])

    def get_linked_record(self, wildcards: Wildcards) -> str:
        link = self.results / wildcards["name"]
        directory = get_job_directory(self._links[link]) or link
        if directory not in self._jobs.finished or link.resolve() != self._links[link].resolve():
            self._jobs.force_output(str(link))
        return str(directory / RECORD)

    def get_table_pattern(self, *, figures: bool) -> str:
        tables = self._study.tables.items()
        return format_pattern(name for name, table in tables if table.is_figure == figures)

    def get_table_files(self, wildcards: Wildcards) -> list[str]:
        """Return the table's grid and record, and the damaged models and outputs behind it."""
        directory = self._study.tables[wildcards["name"]].directory
        prefix = self.results / wildcards["name"]
        damaged = self._jobs.damaged.keys() & self._links.values()
        if damaged:
            damaged &= {spec.directory for spec in self._study.graph.get_ancestors([directory])}
        # Contents decide, since modification times cannot show that an edit was undone.
        if damaged or not is_published(directory, prefix):
            self._jobs.force_output(f"{prefix}.tsv")
        records = (path / RECORD for path in (directory, *sorted(damaged)))
        return list(map(str, (directory / TABLE_FILES[".tsv"], *records)))

    def get_table_directory(self, wildcards: Wildcards) -> str:
        return str(self._study.tables[wildcards["name"]].directory)

    def get_table_prefix(self, wildcards: Wildcards) -> str:
        return str(self.results / wildcards["name"])

    def get_report_inputs(self, wildcards: Wildcards) -> list[str]:
        """The report starts no work, but it follows the tables that this run builds."""
        targets = set(map(Path, self._get_targets()))
        tables = [
            f"{self.results / name}.tsv"
            for name in self._study.tables
            if any(Path(f"{self.results / name}{suffix}") in targets for suffix in TABLE_FILES)
        ]
        if not targets or any(target.name.endswith("all") for target in targets):
            tables += self.default_targets
        if is_report_stale(self.report):
            self._jobs.force_output(self.report.files[0])
        return tables
