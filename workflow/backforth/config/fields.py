"""Field types that several config sections share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

Probability = Annotated[float, Field(ge=0, lt=1)]


def _check_file_name(name: str) -> str:
    if not name.strip() or name.startswith(".") or "/" in name or not name.isprintable():
        raise ValueError("this name is used as a file name: no '/', and no leading '.'")
    return name


def allow_shorthand(key: str) -> BeforeValidator:
    """Let `value` stand for `{key: value}`."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict | BaseModel) else {key: value}
    )


Name = Annotated[str, AfterValidator(_check_file_name)]
Language = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,23}$")]


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


StringList = Annotated[list[str], BeforeValidator(_wrap_in_list), Field(min_length=1)]
