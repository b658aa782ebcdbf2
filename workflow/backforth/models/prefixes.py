"""How each family of pretrained models is told its direction, and which directions it has."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from backforth.errors import BackforthError
from backforth.text.languages import find_language, get_base_code, get_script, parse_language

Direction = tuple[str, str]

# The families by their `model_type`.
FAMILIES = {"marian": "OPUS-MT", "m2m_100": "M2M100 and NLLB", "t5": "T5 and MADLAD"}
# The group that matches is the language. In the order OPUS-MT, M2M100, NLLB and MADLAD.
LANGUAGE_TOKEN = re.compile(
    r">>(\w+)<<|__([a-z]{2,3})__|([a-z]{3}_[A-Z][a-z]{3})|<2([a-z]{2,3}(?:[_-]\w+)?)>"
)
_TASK = re.compile(r"translation_(\w+)_to_(\w+)")


class Prefixes(NamedTuple):
    """The text that starts each source line, and the token that starts each translation."""

    source: str = ""
    target: str = ""


def _find_label(language: str, labels: Iterable[str]) -> str | None:
    """Return the label of `language`, and never one of another script."""
    labels = [label for label in labels if get_base_code(label) == get_base_code(language)]
    labels = [label for label in labels if _get_script(label) == _get_script(language)]
    # Of two equally close labels, such as cmn and cmn_Hans, the one that states its script.
    for candidates in (labels, [label for label in labels if "_" in label]):
        if (index := find_language(language, candidates)) is not None:
            return candidates[index]
    return None


def _get_script(label: str) -> str | None:
    script = get_script(label)
    return "Kore" if script == "Hang" else script  # NLLB's Korean is kor_Hang.


def get_task_prefixes(settings: Mapping[str, Any]) -> dict[Direction, str]:
    """Return T5's prefix for each direction."""
    tasks = (settings.get("task_specific_params") or {}).items()
    return {
        (m[1], m[2]): task["prefix"].strip() for key, task in tasks if (m := _TASK.fullmatch(key))
    }


def get_stated_languages(settings: Mapping[str, Any]) -> list[str | None]:
    """Return OPUS-MT's source and target language. None stands for several, or an unstated one."""
    labels = (str(settings.get(f"{side}_lang")).rpartition("/")[2] for side in ("source", "target"))
    return [label if _is_single_language(label) else None for label in labels]


def _is_single_language(label: str) -> bool:
    """An ISO 639-5 group, such as `roa`, has a name such as "Romance languages"."""
    language = parse_language(label) if len(label) <= 3 else None
    return language is not None and "languages" not in language.display_name()


def _make_direction_error(name: str, direction: Direction, detail: str) -> BackforthError:
    return BackforthError(f"{name} does not translate {' to '.join(direction)}: {detail}.")


def check_settings(name: str, settings: Mapping[str, Any], direction: Direction | None) -> Prefixes:
    """Raise for a family or direction that the settings rule out. Return any prefix they give."""
    if (model_type := settings.get("model_type")) not in FAMILIES:
        raise BackforthError(
            f"{name} has the model_type '{model_type}'. The supported families are "
            f"{'; '.join(FAMILIES.values())}. Any other translator can run as a command."
        )
    if direction is None:
        return Prefixes()
    codes = tuple(map(get_base_code, direction))
    if tasks := get_task_prefixes(settings):
        for languages, prefix in tasks.items():
            if tuple(map(get_base_code, languages)) == codes:
                return Prefixes(prefix)
        directions = ", ".join(map(" to ".join, tasks))
        raise _make_direction_error(name, direction, f"its directions are {directions}")
    for side, code, label in zip(
        ("source", "target"), codes, get_stated_languages(settings), strict=True
    ):
        if label and get_base_code(label) != code:
            raise _make_direction_error(name, direction, f"its {side} language is {label}")
    return Prefixes()


def find_prefixes(
    name: str, settings: Mapping[str, Any], vocabulary: Iterable[str], direction: Direction
) -> Prefixes:
    """`settings` may have the model card's `language` list."""
    if (prefixes := check_settings(name, settings, direction)).source:
        return prefixes
    matches = filter(None, map(LANGUAGE_TOKEN.fullmatch, vocabulary))
    tokens = {match[match.lastindex or 0]: match[0] for match in matches}

    def find_token(language: str) -> str:
        if label := _find_label(language, tokens):
            return tokens[label]
        similar = [label for label in tokens if get_base_code(label) == get_base_code(language)]
        hint = f" (name one of {', '.join(similar)})" if similar else ""
        raise _make_direction_error(name, direction, f"it has no token for {language}{hint}")

    source, target = direction
    if settings["model_type"] == "m2m_100":
        return Prefixes(find_token(source), find_token(target))
    listed = set(map(get_base_code, settings.get("language") or ()))
    stated_source = get_stated_languages(settings)[0]
    if not stated_source and len(listed) > 2 and get_base_code(source) not in listed:
        raise _make_direction_error(name, direction, f"its model card does not list {source}")
    return Prefixes("" if settings["model_type"] == "marian" and not tokens else find_token(target))


def find_marian_token(name: str, tokens: Iterable[str], direction: Direction) -> str:
    """Return the target language's token, or "" for a model with one target language."""
    language_tokens = (token for token in tokens if token.startswith(">>"))
    return find_prefixes(name, {"model_type": "marian"}, language_tokens, direction).source
