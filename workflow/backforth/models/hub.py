"""The names, revisions and files of Hugging Face models."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

lazy from httpx2 import HTTPError
lazy from huggingface_hub import hf_hub_download, model_info

from backforth.config.runtime import Context
from backforth.errors import BackforthError
from backforth.specs.models import SnapshotResult, SnapshotSpec
from backforth.utils.files import create_symlink, read_json

SCHEME = "hf:"
TIMEOUT_SECONDS = 15
# They tell a model's family, and for some families its directions.
SETTINGS_FILES = ("config.json", "tokenizer_config.json")
_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?")
_SMALL_FILE = re.compile(r"README\.md|[\w.-]+\.(json|model|spm)")
# In order of preference. Pickled weights are read with PyTorch's `weights_only`.
_WEIGHTS_FILES = (
    re.compile(r"model(-\d+-of-\d+)?\.safetensors"),
    re.compile(r"pytorch_model(-\d+-of-\d+)?\.bin"),
)


class HubUnreachableError(BackforthError):
    """The hub gave no answer, or HF_HUB_OFFLINE is set."""


class Revision(TypedDict):
    commit: str
    # In bytes, by file name.
    sizes: dict[str, int]
    settings: dict[str, Any]


def is_pretrained_name(name: str) -> bool:
    return name.startswith(SCHEME)


def find_local_directory(name: str) -> Path | None:
    """Return the directory of `hf:./PATH`, `hf:/PATH` or `hf:~/PATH`, or None for a hub name."""
    path = name.removeprefix(SCHEME)
    return Path(path).expanduser() if path.startswith((".", "/", "~")) else None


def parse_hub_name(name: str) -> tuple[str, str]:
    """Return the repository and the revision."""
    if not (match := _NAME.fullmatch(name.removeprefix(SCHEME))):
        raise BackforthError(
            f"'{name}' is neither hf:OWNER/NAME[@REVISION] nor a directory such as hf:./NAME."
        )
    return match[1], match[2] or "main"


def _select_files(model_name: str, file_names: list[str]) -> list[str]:
    """Return the settings, the tokenizer and one format of the weights, and so no code."""
    for pattern in _WEIGHTS_FILES:
        if "config.json" in file_names and (weights := list(filter(pattern.fullmatch, file_names))):
            return sorted([*filter(_SMALL_FILE.fullmatch, file_names), *weights])
    raise BackforthError(
        f"{model_name} needs config.json, and model.safetensors or pytorch_model.bin."
    )


def list_local_files(directory: Path) -> list[Path]:
    file_names = [path.name for path in directory.glob("*")]
    return [directory / name for name in _select_files(str(directory), file_names)]


def read_settings(files: list[Path]) -> dict[str, Any]:
    """Return the entries of those `files` that are SETTINGS_FILES."""
    contents = (read_json(file) for file in files if file.name in SETTINGS_FILES)
    return {key: value for content in contents for key, value in content.items()}


@contextmanager
def _convert_hub_errors(repository: str, revision: str) -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        error_type = BackforthError if status in (401, 403, 404) else HubUnreachableError
        raise error_type(
            f"Could not download {SCHEME}{repository}@{revision}: {error}\nCheck the name and the "
            "network, set HF_TOKEN for a private model, or name a local copy as hf:./DIRECTORY."
        ) from error


def resolve_revision(repository: str, revision: str) -> Revision:
    """Ask the hub for the commit that `revision` names now."""
    with _convert_hub_errors(repository, revision):
        info = model_info(
            repository, revision=revision, files_metadata=True, timeout=TIMEOUT_SECONDS
        )
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
    names, commit = _select_files(repository, list(sizes)), str(info.sha)
    files = download_files(repository, commit, [name for name in names if name in SETTINGS_FILES])
    return {
        "commit": commit,
        "sizes": {name: sizes[name] for name in names},
        "settings": read_settings(files),
    }


def download_files(
    repository: str, commit: str, names: list[str], directory: Path | None = None
) -> list[Path]:
    """Download to `directory`, by default to the hub's cache."""
    with _convert_hub_errors(repository, commit):
        return [
            Path(hf_hub_download(repository, name, revision=commit, local_dir=directory))
            for name in names
        ]


def download_snapshot(spec: SnapshotSpec, context: Context) -> SnapshotResult:
    if not spec.files:
        raise BackforthError(
            f"{SCHEME}{spec.repository}@{spec.revision} was not resolved to a commit, since the "
            "hub was unreachable when this run began. Run the target `downloads` with a network."
        )
    files = download_files(spec.repository, spec.revision, list(spec.files), spec.location)
    for file in files:
        create_symlink(spec.directory / file.name, file)
    return {"bytes": sum(file.stat().st_size for file in files)}
