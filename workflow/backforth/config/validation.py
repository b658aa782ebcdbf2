"""Config errors, each with its key, its cause and the nearest valid name."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from backforth.errors import BackforthError, format_suggestion

ConfigPath = tuple[str | int, ...]


class ConfigError(BackforthError):
    def __init__(self, problems: list[tuple[ConfigPath, str]]) -> None:
        super().__init__(
            "\n".join(f"{format_config_path(key)}: {cause}" for key, cause in problems)
        )
        self.problems = problems


def format_config_path(key: ConfigPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)[1:]


def make_config_error(key: ConfigPath, cause: str) -> ConfigError:
    return ConfigError([(key, cause)])


@contextmanager
def locate_errors(key: ConfigPath) -> Iterator[None]:
    """Convert a BackforthError that the block raises to a config error at `key`."""
    try:
        yield
    except BackforthError as error:
        raise make_config_error(key, str(error)) from None


def require_known(key: ConfigPath, noun: str, name: str, valid: Iterable[str]) -> None:
    names = list(valid)
    if name not in names:
        raise make_config_error(
            key, f"there is no {noun} '{name}'. {format_suggestion(name, names)}"
        )


def validate_config[Model: BaseModel](
    model: type[Model], raw: Any, config_path: ConfigPath = ()
) -> Model:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        causes: dict[ConfigPath, list[str]] = {}
        for details in error.errors():
            key = _get_written_path(details["loc"], raw, keep_last=details["type"] == "missing")
            causes.setdefault(config_path + key, []).append(_describe_error(model, dict(details)))
        raise ConfigError(
            [(key, " Or: ".join(messages)) for key, messages in causes.items()]
        ) from None


def _get_written_path(location: ConfigPath, raw: Any, *, keep_last: bool) -> ConfigPath:
    """Omit the path components that Pydantic adds for unions and short forms."""
    key: list[str | int] = []
    for index, part in enumerate(location):
        if isinstance(raw, dict) and part in raw:
            key.append(str(part))
            raw = raw[part]
        elif isinstance(raw, list) and isinstance(part, int) and part < len(raw):
            key.append(part)
            raw = raw[part]
        elif keep_last and index == len(location) - 1:
            key.append(part)
    return tuple(key)


def _describe_error(model: type[BaseModel], details: dict[str, Any]) -> str:
    kind, value = details["type"], details["input"]
    if kind == "extra_forbidden":
        *parents, name = details["loc"]
        return (
            f"there is no such key. {format_suggestion(str(name), _get_valid_keys(model, parents))}"
        )
    if kind == "missing":
        return "this is required."
    if kind in ("literal_error", "union_tag_invalid"):
        context = details["ctx"]
        value = context.get("tag", value)
        expected = context.get("expected") or context["expected_tags"]
        valid = re.findall(r"'([^']*)'", expected)
        return f"{value!r} is not one of {expected}. {format_suggestion(str(value), valid)}"
    if isinstance(value, bool) and kind == "string_type":
        return "YAML reads no, yes, on and off as booleans. Put the word in quotes."
    cause = str(details["msg"]).removeprefix("Value error, ")
    return f"{cause}." if isinstance(value, dict | list) else f"{cause} (found {value!r})."


def _get_valid_keys(model: type[BaseModel], location: list[str | int]) -> list[str]:
    models = [model]
    for part in location:
        fields = [s.model_fields[str(part)] for s in models if part in s.model_fields]
        inner = [nested for field in fields for nested in _find_models(field.annotation)]
        tagged = [s for s in models if _get_kind(s) == (part,)]
        models = tagged or inner or models
    return [name for s in models for name in s.model_fields]


def _get_kind(model: type[BaseModel]) -> tuple[Any, ...]:
    return get_args(model.model_fields["kind"].annotation) if "kind" in model.model_fields else ()


def _find_models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _find_models(argument)
