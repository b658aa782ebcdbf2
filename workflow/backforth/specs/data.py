"""Specs of the stages that download, clean and mix text."""

from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import ClassVar, TypedDict
from urllib.parse import urlsplit

from backforth.config.corpora import Check, Filters, Noise
from backforth.store.keys import HashedModel, JobSpec
from backforth.store.user_files import UserFile


class Source(HashedModel):
    """Raw text: a file, optionally an archive member of it, optionally one column of that."""

    unkeyed = frozenset({"skip_checks", "trusted"})

    file: UserFile | Path
    member: str | None = None
    column: int | None = None
    separator: str = "\t"
    column_count: int = 2
    # The header, and any rows above it.
    skipped_rows: int = 0
    # For a TMX file. `column` is an index into these.
    tmx_languages: tuple[str, str] | None = None
    skip_checks: tuple[Check, ...] = ()
    # Skip all checks: the file is generated, or comes from the catalogue.
    trusted: bool = False

    def needs_check(self, check: Check) -> bool:
        return not self.trusted and check not in self.skip_checks

    def format_location(self, index: int) -> str:
        unit = "translation unit" if self.tmx_languages else "line"
        return f"{self.name}, {unit} {self.skipped_rows + index + 1}"

    @property
    def path(self) -> Path:
        return Path(self.file.name) if isinstance(self.file, UserFile) else self.file

    @property
    def name(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)


class TextResult(TypedDict):
    lines: int


class TextSpec(JobSpec):
    """A job that writes one line-aligned text per language."""

    languages: tuple[str, ...]

    def get_label(self) -> str:
        return "-".join(self.languages)

    def get_text_path(self, language: str) -> Path:
        return self.directory / f"{language}.zst"


class DownloadResult(TypedDict):
    checksum: str
    bytes: int


class DownloadSpec(JobSpec):
    stage = "download"
    unkeyed = frozenset({"size"})

    url: str
    checksum: str | None
    size: int | None

    def get_label(self) -> str:
        return PurePosixPath(self.url).name

    @property
    def location(self) -> str:
        """The file's path relative to a mirror or to the download directory."""
        address = urlsplit(self.url)
        return address.netloc + address.path

    @property
    def file(self) -> Path:
        return self.directory / self.get_label()


class DemoCorpusSpec(JobSpec):
    stage = "miniature"
    test_sets: ClassVar[list[str]] = ["miniature-dev", *(f"miniature-{n}" for n in range(1, 7))]

    seed: int

    def get_file(self, name: str, language: str) -> Path:
        return self.directory / f"{name}.{language}"


class TestSetResult(TextResult):
    portions: dict[str, int]


class TestSetSpec(TextSpec):
    stage = "test_set"

    sides: tuple[Source, Source]
    origin: Source | None = None
    documents: Source | None = None
    more_references: tuple[Source, ...] = ()
    # Set if `origin` spells a language otherwise than `languages` does, which 0.1.0 misread.
    has_origin_synonyms: bool = False
    # The key of an earlier form with the same sentences, which replaces this spec's own.
    alias: str | None = None

    @cached_property
    def key(self) -> str:
        return self.alias or super().key

    @property
    def other_references(self) -> Path:
        return self.directory / "other-references.zst"


class Corpus(HashedModel):
    unkeyed = frozenset({"name"})

    name: str
    sides: tuple[Source, ...]


class CleanResult(TextResult):
    read: int
    # Line counts by rejection reason.
    dropped: dict[str, int]
    corpora: list[dict[str, int | str]]


class CleanSpec(TextSpec):
    stage = "clean"

    corpora: tuple[Corpus, ...]
    filters: Filters
    held_out: tuple[Path, ...]
    replace: dict[str, dict[str, str]]
    seed: int


class SampleSpec(TextSpec):
    """The first lines of a cleaned text: `lines`, or as many as the shortest of `equal_to`."""

    stage = "sample"
    unkeyed = frozenset({"setting"})

    whole: Path
    lines: int | None
    equal_to: tuple[Path, ...] = ()
    setting: str
    # Check the line count, and write no text.
    check_only: bool = False


class OriginsResult(TextResult):
    # Line counts by original language.
    origins: dict[str, int]
    is_model_labelled: bool


class DetectOriginSpec(JobSpec):
    """Label a test set. The texts are in the order of its languages."""

    stage = "detect_origin"

    test_set: Path
    monolingual: tuple[Path, Path]
    bitext: tuple[Path, ...] = ()

    @property
    def labels(self) -> Path:
        return self.directory / "origins.txt"


class LabelledCorpus(HashedModel):
    sides: tuple[Source, ...]
    # None to detect them.
    origins: Source | None


class LabelBitextSpec(JobSpec):
    """Label each pair of the cleaned `bitext`, by looking it up in the raw `corpora`."""

    stage = "label_bitext"

    languages: tuple[str, str]
    bitext: tuple[Path, Path]
    corpora: tuple[LabelledCorpus, ...]
    replace: dict[str, dict[str, str]]
    monolingual: tuple[Path, ...] = ()

    @property
    def labels(self) -> Path:
        return self.directory / "origins.zst"


class SelectOriginSpec(TextSpec):
    """Of the first `lines` pairs, those whose label is `origin`, or if `inverted` is not."""

    stage = "select_origin"

    bitext: tuple[Path, Path]
    labels: Path
    origin: str
    inverted: bool = False
    lines: int | None = None


class MixComponent(HashedModel):
    """Pairs for a mix. `skip` and `lines` count the pairs that pass the filters."""

    # None for a language model.
    source: Path | None
    target: Path
    filters: Filters | None = None
    skip: int = 0
    lines: int | None = None
    repeats: int = 1
    noise: Noise | None = None
    # Tag tokens to prepend.
    source_tag: str | None = None
    target_tag: str | None = None
    plain_typography: bool = False


class MixResult(TextResult):
    # For each component: `read`, `kept`, and line counts by rejection reason.
    parts: list[dict[str, int]]


class MixSpec(JobSpec):
    stage = "mix"

    parts: tuple[MixComponent, ...]
    vocabulary: Path
    max_pieces: int
    seed: int


class OverlapResult(TypedDict):
    segments: list[int]


class OverlapSpec(JobSpec):
    stage = "overlap"

    test: dict[str, Path]
    training: tuple[Path, ...]
    replace: dict[str, dict[str, str]]
