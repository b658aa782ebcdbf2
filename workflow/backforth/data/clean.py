"""Filter, deduplicate and shuffle training text, and remove held-out sentences."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import polars_hash

from backforth.config.runtime import Context
from backforth.data.corpus_checks import MALFORMED_ROW, NOT_TEXT, CorpusChecker
from backforth.data.filters import (
    build_length_filters,
    contains_any,
    estimate_word_scale,
    get_rejection_reason,
)
from backforth.data.frames import prefetch_frames, read_frames, write_frames
from backforth.data.shuffle import sort_externally
from backforth.data.sources import MALFORMED
from backforth.errors import BackforthError
from backforth.specs.data import CleanResult, CleanSpec, Corpus, Source
from backforth.text.identification import find_wrong_language
from backforth.text.io import IRREGULAR_SPACING, read_lines
from backforth.utils.progress import tqdm

_PREFIX = 16
_EQUIVALENT_CHARACTERS = (
    dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
    | dict.fromkeys(" \u00a0\u202f\u2009\u200b\u00ad", "")
)


def normalize_text(text: pl.Expr, replace: dict[str, str]) -> pl.Expr:
    text = text.str.replace_many(replace) if replace else text
    irregular = pl.when(contains_any(text, r"[\t\r\n\ufeff]", "  ")).then(text)
    return irregular.str.replace_all(IRREGULAR_SPACING, " ").fill_null(text).str.strip_chars()


def read_normalized(
    sources: dict[str, Source], replacements: list[dict[str, str]]
) -> Iterator[pl.DataFrame]:
    """Yield a column for each of `sources`. A line that is not UTF-8 becomes a NUL."""
    for raw in read_frames(sources, invalid="\0"):
        yield raw.select(
            normalize_text(pl.col(name), replace)
            for name, replace in zip(sources, replacements, strict=True)
        )


def hash_rows(columns: list[str], seed: int) -> pl.Expr:
    joined = polars_hash.concat_str(columns, separator="\t")
    return joined.nchash.xxh3_64(seed=seed)


def normalize_for_matching(text: pl.Expr) -> pl.Expr:
    """Remove differences of case, spacing, Unicode form and quotation marks."""
    return text.str.replace_many(_EQUIVALENT_CHARACTERS).str.to_lowercase().str.normalize("NFC")


def is_among(text: pl.Expr, sentences: pl.Series) -> pl.Expr:
    """`sentences` must be normalized for matching. Comparing prefixes first skips most rows."""
    prefix = normalize_for_matching(text.str.head(2 * _PREFIX))
    prefixes = sentences.str.head(_PREFIX).implode()
    is_prefix = prefix.str.head(_PREFIX).is_in(prefixes) | (prefix.str.len_chars() <= _PREFIX + 1)
    return (
        normalize_for_matching(pl.when(is_prefix).then(text))
        .is_in(sentences.implode())
        .fill_null(False)
    )


def _read_held_out(spec: CleanSpec) -> pl.Series:
    lines = [line for path in spec.held_out for line in read_lines(path)]
    frame = pl.DataFrame({"text": lines}, schema={"text": pl.String})
    forms = (
        normalize_text(pl.col("text"), spec.replace.get(language, {}))
        for language in spec.languages
    )
    return pl.concat(
        frame.select(normalize_for_matching(form)).to_series() for form in forms
    ).unique()


def is_copy(source: pl.Expr, target: pl.Expr) -> pl.Expr:
    lengths = [side.str.len_bytes().cast(pl.Int32) for side in (source, target)]
    # Normalizing only the pairs of similar length is several times as fast.
    is_similar = (lengths[0] - lengths[1]).abs() <= 4
    first, second = (
        normalize_for_matching(pl.when(is_similar).then(side)).str.strip_chars_end(".!?")
        for side in (source, target)
    )
    return (first == second).fill_null(False)


def _reject_wrong_language(frame: pl.DataFrame, reasons: pl.Series, spec: CleanSpec) -> pl.Series:
    rows = reasons.is_null().arg_true()
    with ThreadPoolExecutor() as pool:
        sides = (column.to_list() for column in frame[rows].iter_columns())
        masks = list(pool.map(find_wrong_language, sides, spec.languages))
    return reasons.scatter(rows.filter(np.any(masks, axis=0)), "wrong language")


def _filter_lines(
    spec: CleanSpec, corpus: Corpus, held_out: pl.Series, counts: Counter[str]
) -> Iterator[pl.DataFrame]:
    sides = [f"side{index}" for index in range(len(spec.languages))]
    invalid = {
        MALFORMED_ROW: pl.any_horizontal(pl.col(sides) == MALFORMED),
        NOT_TEXT: pl.any_horizontal(pl.col(sides).str.contains("\0", literal=True)),
    }
    excluded = {}
    if len(held_out):
        excluded["held out"] = pl.any_horizontal(is_among(pl.col(s), held_out) for s in sides)
    if spec.filters.drop_copies:
        excluded["copied source"] = is_copy(pl.col(sides[0]), pl.col(sides[-1]))
    checker = CorpusChecker(corpus, spec.languages, counts)
    word_scale = None
    with tqdm(desc=corpus.name, unit=" lines", unit_scale=True, disable=None) as progress:
        replacements = [spec.replace.get(language, {}) for language in spec.languages]
        for frame in read_normalized(dict(zip(sides, corpus.sides, strict=True)), replacements):
            word_scale = word_scale or estimate_word_scale(frame, spec.filters)
            reasons = get_rejection_reason(
                frame, invalid | build_length_filters(frame, spec.filters, word_scale) | excluded
            )
            checker.check_frame(frame, reasons)
            if spec.filters.drop_wrong_language:
                reasons = _reject_wrong_language(frame, reasons, spec)
            checker.count_frame(frame, reasons)
            progress.update(frame.height)
            yield frame.filter(reasons.is_null()).with_columns(key=hash_rows(sides, spec.seed))
    checker.check_counts()


def clean_corpus(spec: CleanSpec, context: Context) -> CleanResult:
    """Write lines in the order of a seeded hash, so that any prefix is a uniform sample."""
    held_out = _read_held_out(spec)
    counts: list[Counter[str]] = [Counter() for _ in spec.corpora]
    filtered = (
        frame
        for corpus, count in zip(spec.corpora, counts, strict=True)
        for frame in _filter_lines(spec, corpus, held_out, count)
    )
    kept = write_frames(
        prefetch_frames(sort_externally(prefetch_frames(filtered), context.scratch, unique=True)),
        {
            f"side{index}": spec.get_text_path(language)
            for index, language in enumerate(spec.languages)
        },
    )
    dropped = dict(sum(counts, Counter[str]()))
    read = dropped.pop("read")
    dropped["duplicate"] = read - sum(dropped.values()) - kept
    if not kept:
        names = ", ".join(corpus.name for corpus in spec.corpora)
        raise BackforthError(f"Cleaning left nothing of {names}. It dropped: {dropped}.")
    by_corpus: list[dict[str, int | str]]
    by_corpus = [{"name": c.name, **count} for c, count in zip(spec.corpora, counts, strict=True)]
    return {"read": read, "dropped": dropped, "lines": kept, "corpora": by_corpus}
