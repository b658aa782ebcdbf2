"""Specs of the table stages."""

from pathlib import Path
from typing import ClassVar, Literal, TypedDict

from backforth.config.tables import Resampling
from backforth.store.keys import HashedModel, JobSpec
from backforth.store.user_files import UserFile
from backforth.text.languages import Portion

Measure = Literal[
    "bleu",
    "chrf",
    "segment scores",
    "outside",
    "gain",
    "plain typography gain",
    "unchanged",
    "changed",
    "punctuation only",
    "pooled bleu",
    "precision",
    "vocabulary",
]


# The columns of a cleaning table that are no rejection reason.
COUNT_TOTALS = ("read", "kept", "used")


class PaperResult(HashedModel):
    value: str
    note: str


class TableResult(TypedDict):
    cells: int


class TableSpec(JobSpec):
    stage = "table"
    version = 3
    unkeyed = frozenset({"waits_for"})
    is_figure: ClassVar[bool] = False

    title: str
    # The table's name in the config, for LaTeX's \label.
    label: str = ""
    # What the significance marks compare.
    comparison: str = ""
    # What the user must provide before the table can be built, if anything.
    waits_for: str = ""
    # A note on the corpus, if it is generated.
    data: str = ""
    # The paper's results, by row and column.
    published: dict[str, dict[str, PaperResult]] = {}


# A table with these fields out of its key, and an unchanged version, stays valid when stored by an
# earlier release. That is for kinds whose inputs or outputs are too costly to make again.
_STABLE_UNKEYED = TableSpec.unkeyed | {"label", "comparison"}


class ExternalScores(HashedModel):
    scores: UserFile
    # The output as it was when it was scored.
    text: UserFile


class SystemScores(HashedModel):
    """A system's scores from each training seed."""

    seeds: tuple[Path, ...]
    # By test set: the files of each seed.
    outside: dict[str, tuple[ExternalScores, ...]] = {}
    # The metric job of each seed.
    segment_scores: tuple[Path, ...] = ()


class CellSpec(HashedModel):
    """One number. A cell without `scores` is quoted from the paper."""

    row: str
    labels: tuple[str, ...]
    column: str
    measure: Measure = "bleu"
    order: int = 0
    # The name and direction of the metric, for the measure "segment scores".
    metric: str = ""
    lower_is_better: bool = False
    scores: SystemScores | None = None
    against: SystemScores | None = None
    tests: tuple[str, ...] = ()
    portion: Portion = "all"
    is_dev: bool = False
    # The system was given the reference, so it does not compete for the best value.
    has_seen_reference: bool = False
    # By test set that was not held out: its overlap with the training text.
    overlaps: dict[str, Path] = {}


class MeasurementsSpec(TableSpec):
    header: tuple[str, ...]
    cells: tuple[CellSpec, ...]
    resampling: Resampling


class SizeCurveSpec(MeasurementsSpec):
    version = 1
    unkeyed = _STABLE_UNKEYED
    is_figure = True

    # By row: the mix that its post-editor was trained on.
    mixes: dict[str, Path]


class RoundsSpec(MeasurementsSpec):
    is_figure = True


class ExamplesSpec(TableSpec):
    labels: tuple[str, str]
    before: Path
    after: Path
    tests: tuple[str, ...]
    count: int
    max_words: int


class CountRowSpec(HashedModel):
    """A cleaned text and perhaps its sample, or one part of a mix."""

    experiment: str
    text: str
    # The directory of the job that has the counts. The field's name is hashed into keys.
    folder: Path
    sample: Path | None = None
    part: int | None = None


class CountsSpec(TableSpec):
    version = 1
    unkeyed = _STABLE_UNKEYED

    rows: tuple[CountRowSpec, ...]


class PerplexityRow(HashedModel):
    label: str
    portion: Portion
    # By column: a file of line scores for each test set.
    scores: dict[str, tuple[Path, ...]]
    generator: str = ""
    in_grid: bool = True


class PerplexitiesSpec(TableSpec):
    engine: str
    tests: dict[str, Path]
    rows: tuple[PerplexityRow, ...]
    # By column: the generator that made its text, if any.
    generators: dict[str, str]
    resampling: Resampling


class TaggerOutputs(HashedModel):
    training: Path
    tests: tuple[Path, ...]


class ProvenanceSpec(TableSpec):
    tests: dict[str, Path]
    # By the suffix of their columns.
    taggers: dict[str, TaggerOutputs]
    resampling: Resampling


class ErrorAnalysisSpec(TableSpec):
    systems: dict[str, Path]
    tests: tuple[str, ...]
    resampling: Resampling


class RaterPagesSpec(TableSpec):
    version = 2
    unkeyed = _STABLE_UNKEYED

    protocol: Literal["together", "singly"]
    systems: dict[str, Path]
    tests: tuple[str, ...]
    sentences: int
    raters: int
    common: int = 0
    repeats: int = 0
    ratings_an_output: int = 1
    seed: int


class RatingsSpec(TableSpec):
    version = 4
    unkeyed = TableSpec.unkeyed | {"next_steps"}

    show: Literal["ratings", "agreement"]
    pages: Path
    files: tuple[UserFile, ...]
    portions: dict[str, Portion] = {}
    columns: dict[str, list[str]] = {}
    t_test: tuple[str, str] | None = None
    resampling: Resampling
    next_steps: str
