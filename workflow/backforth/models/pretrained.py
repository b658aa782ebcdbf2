"""Convert a Hugging Face model once, and write a model directory for each of its directions."""

import shutil
import sys
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict

lazy from huggingface_hub import metadata_load

from backforth.config.runtime import Context
from backforth.config.training import Decoding
from backforth.engines.ctranslate2.conversion import check_converter, convert_model
from backforth.engines.model_config import write_model
from backforth.errors import BackforthError
from backforth.models import hub
from backforth.models.fine_tuning import build_marian_settings
from backforth.models.model_directory import (
    CTRANSLATE2,
    METADATA,
    TOKENIZER,
    VOCABULARY,
    WEIGHTS,
    ModelMetadata,
    load_tokenizer,
    read_metadata,
    write_metadata,
)
from backforth.models.prefixes import (
    LANGUAGE_TOKEN,
    Direction,
    check_settings,
    find_prefixes,
    get_stated_languages,
    get_task_prefixes,
)
from backforth.paths import get_tool_directory
from backforth.specs.models import ConvertResult, ConvertSpec, PretrainedSpec
from backforth.store.keys import compute_key
from backforth.text.languages import get_base_code
from backforth.text.tokenizer import TARGET_VOCABULARY, TOKENS
from backforth.utils.files import create_symlink, read_json, write_json
from backforth.utils.process import install_once
lazy from backforth.engines.ctranslate2.huggingface import Checkpoint
lazy from backforth.models.export import IMPORTED_MAX_PIECES, reorder_tokens, verify_conversion

DESCRIPTION = "pretrained.json"
# Both sides of the check against `transformers`.
CHECKED_LINES = [
    "The committee met on Tuesday, and it didn't approve the 2.5% increase.",
    "Où est l'hôtel de ville ? « Près de la gare », a-t-elle répondu.",
    "Die Straßenbahn fährt über die Brücke.",
    "Добрый день. 今天天气很好。",
]


class Description(TypedDict):
    """What a converted model's directions need."""

    # With the commit, for a model from the hub.
    name: str
    settings: dict[str, Any]
    # The ids of each language token and task prefix.
    prefixes: dict[str, list[int]]
    max_pieces: int
    # The converted files, by relative path.
    files: list[str]


def convert_checkpoint(spec: ConvertSpec, context: Context) -> ConvertResult:
    user_files = [Path(file.name) for file in spec.files]
    files = hub.list_local_files(spec.snapshot) if spec.snapshot else user_files
    convert = _convert_to_marian if spec.format == "marian" else _convert_to_ctranslate2
    return {"largest_gap_to_transformers": convert(spec.model_name, files, spec.directory, context)}


def _load_checkpoint(
    name: str, files: list[Path], directory: Path, context: Context
) -> tuple[Checkpoint, dict[str, Any]]:
    """Return the model and its settings, and write its tokenizer's files to `directory`."""
    settings = hub.read_settings(files)
    check_settings(name, settings, None)
    check_converter()
    # So that `transformers` reads no file that is outside the key.
    with TemporaryDirectory(dir=context.scratch) as links:
        for file in files:
            create_symlink(Path(links, file.name), file)
        checkpoint = Checkpoint(name, Path(links), settings["model_type"], context.threads)
        if Path(links, "README.md").exists():
            languages = (metadata_load(Path(links, "README.md")) or {}).get("language")
            settings["language"] = list(map(str, languages)) if isinstance(languages, list) else []
        tokenizer = checkpoint.tokenizer
        if hasattr(tokenizer, "backend_tokenizer"):
            tokenizer.backend_tokenizer.save(str(directory / TOKENIZER), pretty=False)
        else:
            paths = getattr(tokenizer, "spm_files", None) or [tokenizer.spm_file]
            shutil.copyfile(paths[0], directory / VOCABULARY)
            shutil.copyfile(paths[-1], directory / TARGET_VOCABULARY)
    return checkpoint, settings


def _verify_checkpoint(
    name: str, checkpoint: Checkpoint, directory: Path, converted: Path, context: Context
) -> float:
    """Compare the tokenizer in `directory` and the model `converted` with `transformers`."""
    tokenizer, tokens = load_tokenizer(directory), checkpoint.get_tokens()
    sides = [tokenizer.encode(CHECKED_LINES), tokenizer.encode_targets(CHECKED_LINES)]
    expected = [checkpoint.encode(argument, CHECKED_LINES) for argument in ("text", "text_target")]
    pieces = tokenizer.get_names()
    for actual_ids, ids in zip(chain(*sides), chain(*expected), strict=True):
        if [pieces[id_] for id_ in actual_ids] != [tokens[id_] for id_ in ids]:
            raise BackforthError(f"transformers tokenizes {name} differently.")
    scores = checkpoint.score(*expected)
    return verify_conversion(converted, sides, scores, "transformers", context)


def _convert_to_marian(name: str, files: list[Path], directory: Path, context: Context) -> float:
    checkpoint, settings = _load_checkpoint(name, files, directory, context)
    arrays, tokens = checkpoint.extract_marian_arrays(), checkpoint.get_tokens()
    write_model(directory / WEIGHTS, arrays, build_marian_settings(name, settings))
    tokens[checkpoint.config.pad_token_id] = None
    reorder_tokens(directory, tokens)
    converted, size = context.scratch / CTRANSLATE2, load_tokenizer(directory).size
    convert_model(directory / WEIGHTS, size, converted, context.scratch)
    return _verify_checkpoint(name, checkpoint, directory, converted, context)


def _convert_to_ctranslate2(
    name: str, files: list[Path], directory: Path, context: Context
) -> float:
    checkpoint, settings = _load_checkpoint(name, files, directory, context)
    checkpoint.convert(directory / CTRANSLATE2, CHECKED_LINES)
    tokens = checkpoint.get_tokens()
    prefixes = {t: [id_] for id_, t in enumerate(tokens) if t and LANGUAGE_TOKEN.fullmatch(t)}
    special = {*prefixes, *checkpoint.tokenizer.all_special_tokens} - {"<unk>"}
    write_json(directory / TOKENS, [None if token in special else token for token in tokens])
    if settings["model_type"] == "t5":  # Its prefixes are text, even MADLAD's language tokens.
        texts = [*prefixes, *get_task_prefixes(settings).values()]
        prefixes = dict(zip(texts, checkpoint.encode("text", texts), strict=True))
    # The longest output, with its prefix, must have position encodings.
    positions = getattr(checkpoint.config, "max_position_embeddings", sys.maxsize)
    get_length = Decoding(beam=1).get_max_output_length
    description: Description = {
        "name": name,
        "settings": settings,
        "prefixes": prefixes,
        "max_pieces": next(
            (n for n in range(IMPORTED_MAX_PIECES, 1, -1) if get_length(n + 1) + 2 < positions), 1
        ),
        "files": [str(f.relative_to(directory)) for f in directory.rglob("*") if f.is_file()],
    }
    write_json(directory / DESCRIPTION, description)
    return _verify_checkpoint(name, checkpoint, directory, directory / CTRANSLATE2, context)


def select_direction(spec: PretrainedSpec, context: Context) -> dict[str, str]:
    return {"model": _write_direction(spec.converted, spec.languages, spec.directory)}


def _write_direction(converted: Path, direction: Direction, directory: Path) -> str:
    """Hard-link the converted files, add the direction's metadata, and return the model's name."""
    description: Description = read_json(converted / DESCRIPTION)
    name, ids = description["name"], description["prefixes"]
    prefixes = find_prefixes(name, description["settings"], ids, direction)
    for file in description["files"]:
        (directory / file).parent.mkdir(parents=True, exist_ok=True)
        (directory / file).hardlink_to(converted / file)
    metadata = ModelMetadata(
        format=1,
        languages=direction,
        decoder="ctranslate2",
        max_pieces=description["max_pieces"],
        pretrained=name,
        source_prefix=ids.get(prefixes.source, []),
        target_prefix=ids.get(prefixes.target, []),
    )
    write_metadata(directory, metadata)
    return name


def resolve_model(name: str, direction: Direction | None, context: Context) -> Path:
    """Return the model directory for `name`. A Hugging Face model is converted into the cache."""
    if not _is_checkpoint_name(name):
        languages = read_metadata(Path(name)).languages
        if direction and [*map(get_base_code, languages)] != [*map(get_base_code, direction)]:
            raise BackforthError(
                f"{name} translates {' to '.join(languages)}, not {' to '.join(direction)}."
            )
        return Path(name)
    local = hub.find_local_directory(name) if hub.is_pretrained_name(name) else Path(name)
    files = hub.list_local_files(local) if local else []
    identity = [(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    key = compute_key([ConvertSpec.version, identity or hub.parse_hub_name(name)])
    cache = get_tool_directory("pretrained") / key

    def convert(directory: Path) -> None:
        label, paths = name, files
        if not local:
            repository, branch = hub.parse_hub_name(name)
            revision = hub.resolve_revision(repository, branch)
            check_settings(name, revision["settings"], direction)
            label = f"{hub.SCHEME}{repository}@{revision['commit']}"
            paths = hub.download_files(repository, revision["commit"], list(revision["sizes"]))
        print(f"Converting {label} into {cache}.", file=sys.stderr)
        _convert_to_ctranslate2(label, paths, directory, context)

    converted = _build_once(cache / "converted", convert)
    source, target = direction or get_stated_languages(
        read_json(converted / DESCRIPTION)["settings"]
    )
    if not (source and target):
        raise BackforthError(f"{name} has several directions. Give --languages, as in en-de.")
    return _build_once(
        cache / compute_key([source, target]),
        lambda directory: _write_direction(converted, (source, target), directory),
    )


def _is_checkpoint_name(name: str) -> bool:
    """Return whether `name` is `hf:...` or a directory in the layout of `transformers`."""
    is_checkpoint = Path(name, "config.json").exists() and not Path(name, METADATA).exists()
    return hub.is_pretrained_name(name) or is_checkpoint


def _build_once(directory: Path, build: Callable[[Path], object]) -> Path:
    def install() -> None:
        with TemporaryDirectory(dir=directory.parent) as temporary:
            (staging := Path(temporary, directory.name)).mkdir()
            build(staging)
            staging.rename(directory)

    install_once(directory.parent, directory.exists, install)
    return directory
