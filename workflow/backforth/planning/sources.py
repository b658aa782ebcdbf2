"""Resolve the config's corpus names and paths to sources."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from backforth.config.catalogue import find_entries, read_catalogue
from backforth.config.corpora import BitextFile, BitextOrigin, Check, TextSource
from backforth.config.schema import Config
from backforth.config.validation import (
    ConfigPath,
    locate_errors,
    make_config_error,
    require_known,
    validate_config,
)
from backforth.data.bitext_files import locate_sides
from backforth.planning.graph import JobGraph
from backforth.specs.data import Corpus, DemoCorpusSpec, DownloadSpec, Source
from backforth.store.user_files import UserFile, hash_user_file
from backforth.text.formats import Format, detect_format, read_head
from backforth.text.languages import get_base_code

_KIND_LABELS = {
    "bitext": "bitext",
    "monolingual": "monolingual corpus",
    "test": "test set",
    "submission": "submission",
}


def resolve_user_file(name: str, config_path: ConfigPath) -> UserFile:
    with locate_errors(config_path):
        return hash_user_file(name)


class SourceResolver:
    def __init__(self, config: Config, graph: JobGraph) -> None:
        self._config, self._graph = config, graph
        for url in config.checksums:
            require_known(("checksums", url), "download", url, (e.url for e in read_catalogue()))
        self._skip_checks: dict[Path, tuple[Check, ...]] = defaultdict(tuple)
        for name, experiment in config.experiments.items():
            for file, checks in experiment.skip_checks.items():
                user_file = resolve_user_file(file, ("experiments", name, "skip_checks", file))
                self._skip_checks[Path(user_file.name).resolve()] += tuple(checks)

    def resolve_file(self, name: str, config_path: ConfigPath) -> Source:
        file = resolve_user_file(name, config_path)
        return Source(file=file, skip_checks=self._skip_checks[Path(file.name).resolve()])

    def list_names(self, kind: str, languages: tuple[str, ...]) -> list[str]:
        generated = {"test": DemoCorpusSpec.test_sets, "submission": []}.get(kind, ["miniature"])
        return [*find_entries(kind, languages), *generated * (set(languages) <= {"fr", "en"})]

    def resolve_name(
        self, kind: str, name: str, languages: tuple[str, ...], config_path: ConfigPath
    ) -> tuple[Source, ...]:
        """Return a source for each of `languages`, from the catalogue or the demo corpus."""
        label = f"{'-'.join(languages)} {_KIND_LABELS[kind]}"
        require_known(config_path, label, name, self.list_names(kind, languages))
        entry = find_entries(kind, languages).get(name)
        if entry is None:
            demo_corpus = self._graph.add(DemoCorpusSpec(seed=self._config.seed))
            stem = name if kind == "test" else kind
            return tuple(
                Source(file=demo_corpus.get_file(stem, language), trusted=True)
                for language in languages
            )
        checksum = self._config.checksums.get(entry.url, entry.checksum)
        size = entry.size if checksum == entry.checksum else 0
        download = self._graph.add(DownloadSpec(url=entry.url, checksum=checksum, size=size))
        file = Source(file=download.file, member=next(iter(entry.members), None), trusted=True)
        order = [entry.languages.index(get_base_code(language)) for language in languages]
        if entry.separator:
            return tuple(file.copy_with(column=side, separator=entry.separator) for side in order)
        if len(entry.members) == 2:
            return tuple(file.copy_with(member=entry.members[side]) for side in order)
        return (file,)

    def resolve_text(
        self, kind: str, value: TextSource, languages: tuple[str, ...], config_path: ConfigPath
    ) -> Corpus:
        if value.file and not value.catalogue:
            return Corpus(name=value.file, sides=(self.resolve_file(value.file, config_path),))
        if value.catalogue and not value.file:
            sides = self.resolve_name(kind, value.catalogue, languages, config_path)
            return Corpus(name=value.catalogue, sides=sides)
        raise make_config_error(config_path, "give either `file` or `catalogue`.")

    def resolve_bitext(
        self, value: dict[str, Any], languages: tuple[str, str], config_path: ConfigPath
    ) -> Corpus:
        for key in value:
            keys = [*languages, "catalogue", *BitextFile.model_fields, *BitextOrigin.model_fields]
            require_known((*config_path, key), "key", key, keys)
        value = {key: item for key, item in value.items() if key not in BitextOrigin.model_fields}
        name = str(next(iter(value.values()), ""))
        if set(value) == {"catalogue"}:
            return Corpus(
                name=name, sides=self.resolve_name("bitext", name, languages, config_path)
            )
        if set(value) == set(languages):
            sides = tuple(
                self.resolve_file(str(value[language]), (*config_path, language))
                for language in languages
            )
            if sides[0] != sides[1] or detect_format(read_head(sides[0].path)) == Format.PLAIN:
                return Corpus(name=name, sides=sides)
            value = {"tsv": name}
        names = [str(value[key]) for key in ("tsv", "tmx", "moses") if key in value]
        if len(names) != 1 or not set(value) <= set(BitextFile.model_fields):
            raise make_config_error(
                config_path,
                f"give a file for each of {' and '.join(languages)}, or one `tsv`, `tmx` or "
                "`moses` file.",
            )
        options = validate_config(BitextFile, value, config_path)
        file = self.resolve_file(names[0], config_path)
        with locate_errors(config_path):
            sides = locate_sides(file, languages, options.columns, has_header=options.header)
        return Corpus(name=names[0], sides=sides)
