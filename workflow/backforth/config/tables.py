"""The schema of a config's `tables`. docs/tables.md describes each key."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from backforth.config.fields import StringList, allow_shorthand
from backforth.config.metrics import MetricConfig
from backforth.text.languages import Portion
from backforth.utils.frozen import FrozenModel


class Resampling(FrozenModel):
    samples: Annotated[int, Field(ge=100, le=100_000)] = 1000
    min_documents: Annotated[int, Field(ge=2)] = 20
    seed: Annotated[int, Field(ge=0)] = 12345


def _label_names(value: Any) -> Any:
    """Convert a list of names to a mapping in which each name is its own label."""
    if isinstance(value, list) and not any(isinstance(name, list | dict) for name in value):
        return {name: name for name in value}
    return value


Columns = Annotated[dict[str, StringList], BeforeValidator(_label_names)]
Portions = Annotated[dict[str, Portion], BeforeValidator(_label_names), Field(min_length=1)]


class Row(FrozenModel):
    system: str | None = None
    label: str | None = None
    against: str | None = None
    # The label of a row that the paper itself quotes from another.
    quoted: str | None = None


Rows = Annotated[
    list[Annotated[Row, allow_shorthand("system")]],
    Field(min_length=1),
]


class TableConfig(FrozenModel):
    title: str = ""
    published: str | None = None
    # Leave it out of the default target.
    on_request: bool = False


class BleuTable(TableConfig):
    kind: Literal["bleu"]
    experiment: str
    rows: Rows
    columns: Columns = {}
    portions: Portions = {"original": "original", "reverse": "reverse", "full": "full"}
    portions_in: Literal["rows", "columns", "none"] = "rows"
    metrics: Annotated[
        list[Annotated[MetricConfig, allow_shorthand("name")]], Field(min_length=1)
    ] = [MetricConfig(name="BLEU")]
    # Add the share of segments that are equal in a row and in its `against`.
    unchanged: bool = False
    # In place of BLEU, an external metric's scores in DIRECTORY/SYSTEM/TEST.scores.
    scores_in: str | None = None
    # Add the control row of each system that has `start_from`.
    control: bool = True


class SubmissionsTable(TableConfig):
    kind: Literal["submissions"]
    experiment: str
    test: str
    columns: list[str] = Field(min_length=1)
    # By label: a system for each column. Later rows are tested against the first.
    rows: dict[str, list[str]] = Field(min_length=1)


class EditsTable(TableConfig):
    kind: Literal["edits"]
    experiment: str
    rows: Rows
    tests: StringList
    portions: Portions = {"original": "original", "reverse": "reverse"}


class RoundTripTable(TableConfig):
    kind: Literal["round-trip"]
    experiment: str
    post_editor: str
    tests: StringList
    vocabularies: list[str] = []


class SizeCurveTable(TableConfig):
    kind: Literal["size-curve"]
    experiment: str
    base: str
    post_editors: list[str] = Field(min_length=1)
    tests: StringList
    portions: Portions = {"original": "original", "reverse": "reverse", "full": "full"}


class RoundsTable(TableConfig):
    kind: Literal["rounds"]
    experiment: str
    # The system of round 0, then that of each round.
    rows: Annotated[Rows, Field(min_length=2)]
    # All of the experiment's, if empty.
    tests: list[str] = []
    portions: Portions = {"original": "original", "reverse": "reverse", "full": "full"}


class ExamplesTable(TableConfig):
    kind: Literal["examples"]
    experiment: str
    before: str
    after: str
    tests: StringList
    count: PositiveInt = 5
    max_words: PositiveInt = 15


class GeneratorsTable(TableConfig):
    kind: Literal["generators"]
    experiments: list[str] = Field(min_length=1)


class CleaningTable(TableConfig):
    kind: Literal["cleaning"]
    experiments: list[str] = Field(min_length=1)
    # Also count the training pairs of these models, which takes their synthetic text.
    models: list[str] = []


class SyntheticAnalysisTable(TableConfig):
    experiment: str
    generator: str
    decoding: Literal["sample", "beam"] = "sample"
    # All of the experiment's, if empty.
    tests: list[str] = []
    # Further seeds of all this table's models, which measure training noise for the verdicts.
    noise_seeds: Annotated[int, Field(ge=0, le=19)] = 0


class LanguageModelTable(SyntheticAnalysisTable):
    kind: Literal["language-models"]
    side: Literal["source", "target"]
    engine: Literal["marian", "kenlm"] = "marian"
    architecture: str = "transformer-lm"
    other_generator: str | None = None
    prune: bool = False


class ProvenanceTable(SyntheticAnalysisTable):
    kind: Literal["provenance"]
    architecture: str
    training_sample: PositiveInt = 10_000


class ErrorsTable(TableConfig):
    kind: Literal["errors"]
    experiment: str
    systems: list[str] = Field(min_length=1)
    tests: list[str] = []


class RatersTable(TableConfig):
    """Both protocols. `sentences` is a task's, and half come from each portion."""

    experiment: str
    # By label.
    systems: Annotated[dict[str, str], BeforeValidator(_label_names), Field(min_length=2)]
    tests: list[str] = []
    ratings: str


class SideBySideRatingConfig(RatersTable):
    kind: Literal["raters-together"]
    sentences: PositiveInt = 1008
    raters: Annotated[int, Field(ge=1, le=1000)] = 4
    common: NonNegativeInt = 100
    repeats: NonNegativeInt = 50


class SingleOutputRatingConfig(RatersTable):
    kind: Literal["raters-singly"]
    sentences: PositiveInt = 1000
    raters: Annotated[int, Field(ge=1, le=1000)] = 30
    ratings_an_output: PositiveInt = 3


class RatingsTable(TableConfig):
    kind: Literal["ratings"]
    raters: str
    portions: Portions = {"original": "original", "reverse": "reverse"}
    # A column for each test set, by label. If empty, all are pooled.
    columns: Columns = {}
    # Two systems' labels. It also adds the ANOVA over all systems.
    t_test: tuple[str, str] | None = None


class AgreementTable(TableConfig):
    kind: Literal["agreement"]
    raters: str


Table = Annotated[
    BleuTable
    | LanguageModelTable
    | ProvenanceTable
    | ErrorsTable
    | SideBySideRatingConfig
    | SingleOutputRatingConfig
    | RatingsTable
    | AgreementTable
    | SubmissionsTable
    | EditsTable
    | RoundTripTable
    | SizeCurveTable
    | RoundsTable
    | ExamplesTable
    | GeneratorsTable
    | CleaningTable,
    Field(discriminator="kind"),
]
