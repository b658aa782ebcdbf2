"""Translate with a user's command. Its output may be paid for, so no line is requested twice."""

import shlex
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

from backforth.config.runtime import Context
from backforth.errors import BackforthError
from backforth.models.model_directory import ModelMetadata, write_metadata
from backforth.paths import WORK_DIRECTORY
from backforth.specs.models import CommandSpec
from backforth.store.keys import compute_key
from backforth.text.io import collapse_whitespace, encode_lines
from backforth.utils.files import read_json, write_json, write_text
from backforth.utils.process import run_command

# Outside every job directory, so that neither `prune` nor `redo` deletes it.
TRANSLATIONS = WORK_DIRECTORY / "commands"
# Lines whose stored translations are looked up together.
WINDOW_LINES = 200_000


def write_command(spec: CommandSpec, context: Context) -> dict[str, str]:
    metadata = ModelMetadata(format=1, languages=spec.languages, decoder="command", max_pieces=0)
    write_metadata(spec.directory, metadata)
    return {"translations": str(TRANSLATIONS / spec.key)}


class CommandTranslator:
    def __init__(self, spec: CommandSpec) -> None:
        self._spec, self._directory = spec, TRANSLATIONS / spec.key
        self._indexed_files: set[Path] = set()
        # By the hash of a source line, which takes less memory than the line.
        self._file_index: dict[int, Path] = {}

    def translate(self, lines: Iterable[str]) -> Iterator[str]:
        """A blank line stays blank, and is not sent."""
        for window in batched(map(collapse_whitespace, lines), WINDOW_LINES, strict=False):
            translations = self._read_translations(set(window)) | {"": ""}
            missing = (line for line in dict.fromkeys(window) if line not in translations)
            for batch in batched(missing, self._spec.batch_lines, strict=False):
                translations |= self._translate_batch(batch)
            yield from map(translations.__getitem__, window)

    def _read_translations(self, lines: set[str]) -> dict[str, str]:
        """Return the stored translations of `lines`, including those that other jobs just wrote."""
        for file in sorted(set(self._directory.glob("[!.]*.json")) - self._indexed_files):
            self._file_index |= dict.fromkeys(map(hash, read_json(file)), file)
            self._indexed_files.add(file)
        files = {self._file_index[key] for key in map(hash, lines) if key in self._file_index}
        return {s: t for file in sorted(files) for s, t in read_json(file).items() if s in lines}

    def _translate_batch(self, lines: tuple[str, ...]) -> dict[str, str]:
        for file in self._spec.files:
            file.verify()
        output = run_command(shlex.split(self._spec.program), [encode_lines(lines)])
        outputs = output.removesuffix("\n").split("\n") if output else []
        stem = self._directory / compute_key(lines)
        if len(outputs) != len(lines):
            write_text(stem.with_suffix(".input"), "\n".join([*lines, ""]))
            write_text(stem.with_suffix(".rejected"), output)
            raise BackforthError(
                f"`{self._spec.program}` wrote {len(outputs):,} lines for "
                f"{len(lines):,}. See {stem}.input and {stem}.rejected. Earlier batches are kept."
            )
        translations = dict(zip(lines, map(collapse_whitespace, outputs), strict=True))
        write_json(stem.with_suffix(".json"), translations)
        return translations
