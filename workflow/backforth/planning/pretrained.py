"""Models that were trained elsewhere."""

import os
import shlex
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from backforth.config.training import Engine
from backforth.config.validation import ConfigPath, locate_errors, make_config_error
from backforth.engines.model_config import read_model_config
from backforth.errors import BackforthError
from backforth.models import hub
from backforth.models.fine_tuning import build_marian_settings, get_shape
from backforth.models.hub import is_pretrained_name as is_pretrained_name
from backforth.models.prefixes import Direction, check_settings
from backforth.planning.corpora import CorpusPlanner
from backforth.planning.graph import JobGraph
from backforth.planning.sources import resolve_user_file
from backforth.specs.models import (
    CommandSpec,
    ConvertSpec,
    ImportSpec,
    InitialModelSpec,
    ModelSpec,
    PretrainedSpec,
    SnapshotSpec,
)
from backforth.store.cache import read_cache, update_cache
from backforth.store.user_files import hash_user_file
from backforth.text.formats import read_head

# Assumed in a dry run that cannot reach the hub.
TYPICAL_VOCABULARY_SIZE = 65_000
SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".ts", ".pl", ".rb", ".R", ".jl")


def plan_pretrained(
    name: str, direction: Direction, texts: CorpusPlanner, config_path: ConfigPath
) -> ModelSpec:
    with locate_errors(config_path):
        conversion = texts.graph.add(_plan_conversion(name, direction, texts.graph)[0])
    return texts.graph.add(PretrainedSpec(languages=direction, converted=conversion.directory))


def plan_fine_tuning(
    name: str, model: ModelSpec, texts: CorpusPlanner, config_path: ConfigPath
) -> tuple[InitialModelSpec, dict[str, Any]]:
    """Return the start for fine-tuning `model`, and the architecture's keys that it decides."""
    with locate_errors(config_path):
        if isinstance(model, ImportSpec):
            source, options = model.directory, _read_marian_options(model.weights.name)
        elif isinstance(model, PretrainedSpec):
            conversion, settings = _plan_conversion(name, model.languages, texts.graph)
            source = texts.graph.add(conversion.copy_with(format="marian")).directory
            options = build_marian_settings(name, settings) if settings else {}
        else:
            raise BackforthError(f"'{name}' is a command, so it has no weights.")
        shape = get_shape(name, options) if options else {}
    size = options["dim-vocabs"][0] if options else TYPICAL_VOCABULARY_SIZE
    initial = InitialModelSpec(model=source, languages=model.languages, size=size)
    # For `hf:`, `model`'s job checks the direction against the model card.
    return texts.graph.add(initial, after=[model]), shape


def _read_marian_options(weights: str) -> dict[str, Any]:
    try:
        return read_model_config(Path(weights))
    except (ValueError, KeyError) as error:
        raise BackforthError(f"{weights} is not a Marian .npz model: {error}") from error


def _plan_conversion(
    name: str, direction: Direction, graph: JobGraph
) -> tuple[ConvertSpec, dict[str, Any]]:
    """Return the job, and the model's settings unless the hub is unreachable."""
    if directory := hub.find_local_directory(name):
        paths = hub.list_local_files(directory)
        check_settings(name, settings := hub.read_settings(paths), direction)
        files = tuple(hash_user_file(str(path)) for path in paths)
        size = sum(path.stat().st_size for path in paths)
        return ConvertSpec(model_name=name, files=files, size=size), settings
    repository, branch = hub.parse_hub_name(name)
    snapshot, settings = SnapshotSpec(repository=repository, revision=branch), {}
    if revision := _pin_revision(repository, branch, Path.cwd()):
        check_settings(name, settings := revision["settings"], direction)
        sizes = revision["sizes"]
        snapshot = snapshot.copy_with(
            revision=revision["commit"], files=tuple(sizes), size=sum(sizes.values())
        )
    name, directory = f"{hub.SCHEME}{repository}@{snapshot.revision}", graph.add(snapshot).directory
    return ConvertSpec(model_name=name, snapshot=directory, size=snapshot.size), settings


@cache
def _pin_revision(repository: str, branch: str, study_directory: Path) -> hub.Revision | None:
    """Return the commit that the study's first run resolved, or None if the hub is unreachable.

    `study_directory` is part of the memoization key, since each study has its own cache.
    """
    revision: hub.Revision | None = read_cache("revisions", [repository, branch])
    if revision is None:
        with suppress(hub.HubUnreachableError):
            revision = hub.resolve_revision(repository, branch)
            for alias in (branch, revision["commit"]):
                update_cache("revisions", [repository, alias], revision)
    return revision


def _check_model_entry(
    name: str, languages: Direction, texts: CorpusPlanner, config_path: ConfigPath
) -> None:
    texts.check_direction(languages, config_path)
    for section in ("models", "marian_models"):
        if section != config_path[-2] and name in getattr(texts.experiment, section):
            raise make_config_error(config_path, f"`{section}` has this name too.")


def plan_command(name: str, texts: CorpusPlanner) -> CommandSpec:
    model, config_path = texts.experiment.commands[name], (*texts.config_path, "commands", name)
    _check_model_entry(name, model.languages, texts, config_path)
    # Other arguments can name files that change with each run, such as a log.
    scripts = [
        argument
        for index, argument in enumerate(shlex.split(model.command))
        if index < 2 or argument.endswith(SCRIPT_SUFFIXES)
        if os.path.isfile(argument) and b"\0" not in read_head(Path(argument))
    ]
    files = (resolve_user_file(file, (*config_path, "files")) for file in (*scripts, *model.files))
    return texts.graph.add(
        CommandSpec(
            languages=model.languages,
            program=model.command,
            files=tuple(files),
            batch_lines=model.batch_lines,
            gpu=model.gpu,
        )
    )


def plan_import(name: str, texts: CorpusPlanner, engine: Engine) -> ImportSpec:
    model, config_path = (
        texts.experiment.marian_models[name],
        (*texts.config_path, "marian_models", name),
    )
    _check_model_entry(name, model.languages, texts, config_path)
    if len(model.sentencepiece) == 2 and not model.vocabulary:
        raise make_config_error(
            config_path, "two SentencePiece files need the model's `vocabulary` too."
        )
    return texts.graph.add(
        ImportSpec(
            languages=model.languages,
            engine=engine,
            weights=resolve_user_file(model.weights, (*config_path, "weights")),
            sentencepiece=tuple(
                resolve_user_file(file, (*config_path, "sentencepiece"))
                for file in model.sentencepiece
            ),
            vocabulary=resolve_user_file(model.vocabulary, (*config_path, "vocabulary"))
            if model.vocabulary
            else None,
            dev=tuple(map(texts.training_dev.get_text_path, model.languages)),
        )
    )
