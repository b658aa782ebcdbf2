"""Config of an experiment's corpora and test sets."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from backforth.config.fields import Language, Name, Probability, StringList, allow_shorthand
from backforth.utils.frozen import FrozenModel

Check = Literal["format", "language", "alignment", "tokenization", "blank-lines", "filters"]


class Filters(FrozenModel):
    """Limits on each side of a line. Words are separated by white space."""

    # The positions of sides without spaces, on which two characters count as a word.
    unspaced: tuple[int, ...] = ()
    max_words: PositiveInt | None = None
    max_characters: PositiveInt | None = None
    max_ratio: Annotated[float, Field(ge=1)] | None = None
    # Scale the word count of an unspaced side so that the corpus's median length ratio is 1.
    center_ratio: bool = False
    drop_copies: bool = False
    drop_wrong_language: bool = False


class Noise(FrozenModel):
    drop: Probability
    replace: Probability
    move: Annotated[int, Field(ge=0)]
    # For a language without spaces.
    by_piece: bool = False


# {catalogue: NAME}, a file for each language, or one `tsv`, `tmx` or `moses` file. A `tsv` also
# takes `columns` and `header`.
Bitext = Annotated[dict[str, Any], allow_shorthand("catalogue")]


class BitextFile(FrozenModel):
    tsv: str | None = None
    tmx: str | None = None
    moses: str | None = None
    columns: tuple[PositiveInt, PositiveInt] | tuple[str, str] | None = None
    header: bool = False


class BitextOrigin(FrozenModel):
    """Keys of any bitext. `origin` is a file or `detect`."""

    origin: str | None = None
    origin_column: PositiveInt | str | None = None


class TextSource(FrozenModel):
    catalogue: str | None = None
    file: str | None = None


TextSources = Annotated[
    list[Annotated[TextSource, allow_shorthand("catalogue")]], Field(min_length=1)
]


class BitextFilters(FrozenModel):
    max_characters: PositiveInt | None = None
    max_words: PositiveInt | None = 250
    max_ratio: Annotated[float, Field(ge=1)] | None = 3.0
    drop_copies: bool = False
    drop_wrong_language: bool = False


class MonolingualFilters(FrozenModel):
    max_words: PositiveInt | None = 250
    max_characters: PositiveInt | None = None
    drop_wrong_language: bool = False


class Monolingual(FrozenModel):
    corpora: TextSources
    lines: PositiveInt | Literal["all", "equal"] = "equal"
    filters: MonolingualFilters = Field(default_factory=MonolingualFilters)


class TestSetConfig(FrozenModel):
    source: str
    reference: StringList
    origin: str | None = None
    documents: str | None = None


class CorpusSettings(FrozenModel):
    """The keys of an experiment that describe its text."""

    languages: tuple[Language, Language]
    bitext: list[Bitext] = []
    bitext_filters: BitextFilters = Field(default_factory=BitextFilters)
    bitext_lines: PositiveInt | None = None
    monolingual: dict[Language, Monolingual] = {}
    replace: dict[Language, dict[Annotated[str, Field(min_length=1)], str]] = {}
    # By file.
    skip_checks: dict[str, list[Check]] = {}
    test_sets: dict[Name, TestSetConfig] = {}
    dev: str | None = None
    tests: list[str] = Field(min_length=1)
    held_out: list[str] | None = None
    vocabulary: Annotated[int, Field(ge=300)] = 32000
    vocabulary_lines: PositiveInt = 5_000_000
