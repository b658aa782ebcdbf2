"""Config of an experiment's models."""

import shlex
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveInt

from backforth.config.corpora import Bitext, TextSources
from backforth.config.fields import Language, Name, Probability, StringList
from backforth.utils.frozen import FrozenModel


class NoiseConfig(FrozenModel):
    drop: Probability = 0.1
    replace: Probability = 0.1
    move: Annotated[int, Field(ge=0)] = 3


class SyntheticConfig(FrozenModel):
    method: Literal["back", "forward"]
    # A model, or an architecture to train on the bitext; or else `corpus`, for existing pairs.
    generator: str | None = None
    corpus: Bitext | None = None
    # The text to translate, in place of the experiment's.
    monolingual: TextSources | None = None
    decoding: Literal["sample", "beam", "top-k"] = "sample"
    top_k: PositiveInt = 10
    lines: PositiveInt | None = None
    noise: NoiseConfig | None = None
    tagged: bool = False
    repeats: PositiveInt = 1


class PostEditorConfig(FrozenModel):
    generator: str
    back_generator: str | None = None
    reverse: bool = False
    lines: PositiveInt | None = None


class ModelConfig(FrozenModel):
    architecture: str
    # The experiment's, in either order.
    languages: tuple[Language, Language] | None = None
    add: list[SyntheticConfig] = []
    bitext_repeats: PositiveInt = 1
    # Of the bitext's pairs that were first written in this language: train on only them; tag them.
    bitext_origin: Language | None = None
    tag_origin: Language | None = None
    post_editor: PostEditorConfig | None = None
    start_from: str | None = None


class MarianModelConfig(FrozenModel):
    languages: tuple[Language, Language]
    weights: str
    sentencepiece: Annotated[StringList, Field(max_length=2)]
    vocabulary: str | None = None


def _check_command(command: str) -> str:
    if not shlex.split(command):
        raise ValueError("give a program and its arguments")
    return command


class CommandConfig(FrozenModel):
    languages: tuple[Language, Language]
    command: Annotated[str, AfterValidator(_check_command)]
    files: list[str] = []
    batch_lines: PositiveInt = 100
    gpu: bool = False


class ModelSettings(FrozenModel):
    """The keys of an experiment that describe its models."""

    training: dict[str, Any] = {}
    dev_lines: PositiveInt = 3000
    synthetic_beam: PositiveInt = 4
    shards: PositiveInt = 1
    # Of iterated back-translation. The system BT is the first.
    rounds: Annotated[int, Field(ge=1, le=20)] = 1
    marian_models: dict[Name, MarianModelConfig] = {}
    commands: dict[Name, CommandConfig] = {}
    models: dict[Name, ModelConfig] = {}

    def get_model_names(self) -> set[str]:
        return {*self.models, *self.marian_models, *self.commands}
