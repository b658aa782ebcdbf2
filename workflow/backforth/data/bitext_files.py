"""Locate the two sides of a bitext inside one file: a TSV, a TMX or a Moses zip."""

import zipfile
from collections import Counter
from pathlib import PurePosixPath

from backforth.errors import BackforthError, format_suggestion
from backforth.specs.data import Source
from backforth.text.formats import Format, detect_format, read_head
from backforth.text.languages import find_language

Columns = tuple[int | str, int | str]

_HEADER_NAMES = (("source", "src"), ("target", "tgt", "trg", "translation"))
# A spreadsheet may have a title and blank rows above its header.
_MAX_HEADER_ROW = 5


def locate_sides(
    file: Source,
    languages: tuple[str, str],
    columns: Columns | None = None,
    *,
    has_header: bool = False,
) -> tuple[Source, ...]:
    head = read_head(file.path)
    file_format = detect_format(head)
    if file_format == Format.TMX:
        return tuple(file.copy_with(tmx_languages=languages, column=side) for side in (0, 1))
    if file_format == Format.ZIP:
        return tuple(file.copy_with(member=name) for name in _find_members(file, languages))
    if file_format not in (Format.TSV, Format.PLAIN) and file.needs_check("format"):
        raise BackforthError(
            f"{file.name}, line 1: this is {file_format}. A bitext in one file is a TSV, a TMX or "
            "a Moses zip."
        )
    rows = _read_first_rows(head)
    header_index, indices = _find_header(file, rows, languages, columns)
    skipped_rows = int(has_header) if header_index is None else header_index + 1
    # Spreadsheets pad rows with empty cells.
    widths = Counter(len("\t".join(row).rstrip().split("\t")) for row in rows if "".join(row))
    width = max(widths, key=lambda width: (widths[width], width), default=2)
    if indices is None and width > 2:
        raise BackforthError(
            f"{file.name}, line 1: there are {width} columns. Choose the {' and '.join(languages)} "
            "ones by number or header name, as in `{tsv: FILE, columns: [1, 2]}`."
        )
    indices = indices or [0, 1]
    if width > 2 or header_index is not None:
        width = Counter(len(row) for row in rows if len(row) > 1).most_common(1)[0][0]
    if max(indices) >= max(width, 2) or indices[0] == indices[1]:
        raise BackforthError(f"`columns` must be two of the {width} columns of {file.name}.")
    return tuple(
        file.copy_with(column=index, column_count=max(width, 2), skipped_rows=skipped_rows)
        for index in indices
    )


def locate_column(side: Source, column: int | str) -> Source:
    """Return another column, by number or header name, of the TSV that holds `side`."""
    if side.column is None or side.tmx_languages:
        raise BackforthError(f"{side.name} is not a TSV, so it has no columns.")
    if isinstance(column, str):
        rows = _read_first_rows(read_head(side.path))
        header = _normalize_cells(rows[side.skipped_rows - 1]) if side.skipped_rows else []
        if column.lower() not in header:
            raise BackforthError(
                f"{side.name} has no header with a column {column!r} (numbers start at 1). "
                f"{format_suggestion(column.lower(), header)}"
            )
        column = header.index(column.lower()) + 1
    if column > side.column_count:
        raise BackforthError(f"{side.name} has only {side.column_count} columns.")
    return side.copy_with(column=column - 1)


def _read_first_rows(head: bytes) -> list[list[str]]:
    return [line.split("\t") for line in head.decode("utf-8-sig", "replace").split("\n")[:100]]


def _normalize_cells(row: list[str]) -> list[str]:
    return [cell.strip().strip('"').lower() for cell in row]


def _find_members(file: Source, languages: tuple[str, str]) -> list[str]:
    try:
        with zipfile.ZipFile(file.path) as archive:
            names = archive.namelist()
    except zipfile.BadZipFile as error:
        raise BackforthError(f"{file.name}: the file is cut short or damaged ({error}).") from None
    members = [
        [
            name
            for name in names
            if not (path := PurePosixPath(name)).name.startswith(".")
            and find_language(path.suffix[1:], languages) == side
        ]
        for side in (0, 1)
    ]
    if any(len(matches) != 1 for matches in members):
        raise BackforthError(
            f"{file.name} must hold one file that ends in .{languages[0]} and one that ends in "
            f".{languages[1]}. It holds: {', '.join(names[:10])}."
        )
    return [matches[0] for matches in members]


def _find_header(
    file: Source, rows: list[list[str]], languages: tuple[str, str], columns: Columns | None
) -> tuple[int | None, list[int] | None]:
    """Return the index of the header row, and the indices of the source and target columns."""
    numbered = [column - 1 for column in columns or () if isinstance(column, int)]
    names = [column.lower() for column in columns or () if isinstance(column, str)]
    cells = list(map(_normalize_cells, rows[:_MAX_HEADER_ROW]))
    for row_index, row in enumerate(cells):
        matches = [
            [n for n, cell in enumerate(row) if cell == names[side]]
            if names
            else [n for n, cell in enumerate(row) if _is_header_of(cell, side, languages)]
            for side in (0, 1)
        ]
        if all(len(indices) == 1 for indices in matches):
            return row_index, numbered or [indices[0] for indices in matches]
    if names:
        name = next((name for name in names if name not in cells[0]), names[0])
        raise BackforthError(
            f"{file.name}, line 1: the header needs one column {name!r} (numbers start at 1). "
            f"{format_suggestion(name, cells[0])}"
        )
    return None, numbered or None


def _is_header_of(cell: str, side: int, languages: tuple[str, str]) -> bool:
    if len(cell) > 20 or len(cell.split()) > 2:
        return False
    words = cell.replace("_", " ").split()
    is_generic = bool(words) and words[0] in _HEADER_NAMES[side]
    if is_generic and words[1:] in ([], ["text"], ["sentence"], ["segment"]):
        return True
    return len(cell.split()) == 1 and find_language(cell, languages) == side
