"""The spec of the report, which has no job directory."""

from pathlib import Path

from backforth.store.keys import HashedModel, JobSpec


class TrainedSystem(HashedModel):
    # A hash of the set of trainings that its outputs depend on.
    trainings_key: str
    # The score directory of the unedited system, of the control, or else of the Baseline.
    reference: Path


class ReportTable(HashedModel):
    """A table, whether or not it has finished."""

    kind: str
    title: str
    directory: Path
    is_figure: bool = False
    waits_for_ratings: bool = False
    language_pair: str = ""
    # What the significance marks compare a cell with.
    comparison: str = ""
    # The score directories of the Baseline at each seed.
    baseline_seeds: tuple[Path, ...] = ()
    # The directories of this table at further seeds.
    replicas: tuple[Path, ...] = ()
    # By fine-tuned system: its control system.
    controls: dict[str, str] = {}
    # By row of a ratings table: the score directory.
    rated_systems: dict[str, Path] = {}
    # By score directory name. Output files that no trained model has edited are absent.
    trained_systems: dict[str, TrainedSystem] = {}


class TrainingSummary(HashedModel):
    name: str
    directory: Path
    checkpoints: Path
    parameters: int


class ExperimentSummary(HashedModel):
    # By kind of text: the corpora's names, and the job whose result has the line count.
    texts: dict[str, tuple[list[str], Path]]
    bitext_lines: int | None
    tests: list[str]
    languages: tuple[str, str]
    systems: list[str]
    seeds: int
    trainings: list[TrainingSummary]


class ReportSpec(JobSpec):
    stage = "report"

    results: str
    scale: str
    is_full_scale: bool
    description: str
    experiments: dict[str, ExperimentSummary]
    tables: dict[str, ReportTable]
    # The checksums of the claims' rules and of the page's template.
    digests: list[str]

    @property
    def files(self) -> list[str]:
        return [f"{self.results}/report.html", f"{self.results}/claims.tsv"]
