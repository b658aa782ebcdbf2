"""The files of a self-contained model directory."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from backforth.config.training import Engine
from backforth.errors import BackforthError
from backforth.text.tokenizer import TOKENS, JsonTokenizer, Tokenizer, open_tokenizer
from backforth.utils.files import write_json
from backforth.utils.frozen import FrozenModel

METADATA = "model.json"
WEIGHTS = "model.npz"
CTRANSLATE2 = "ctranslate2"
VOCABULARY = "vocabulary.spm"
# In place of the SentencePiece files, for T5, MADLAD and NLLB.
TOKENIZER = "tokenizer.json"


class ModelMetadata(FrozenModel):
    format: Literal[1]
    languages: tuple[str, str]
    # The decoder for beam search. None for a language model.
    decoder: Literal["ctranslate2", "command"] | Engine | None
    max_pieces: int
    engine: Engine = "marian"
    # The name and commit of a Hugging Face model, which has no WEIGHTS and so no engine.
    pretrained: str | None = None
    # The token ids that select the direction.
    source_prefix: list[int] = []
    target_prefix: list[int] = []


def write_metadata(directory: Path, metadata: ModelMetadata) -> None:
    write_json(directory / METADATA, metadata.model_dump(exclude_defaults=True))


def read_metadata(directory: Path) -> ModelMetadata:
    if not (directory / METADATA).is_file():
        raise BackforthError(
            f"{directory} is not a model: it has no {METADATA}. "
            "Trained models are under results/EXPERIMENT/models/."
        )
    try:
        return ModelMetadata.model_validate_json((directory / METADATA).read_bytes())
    except ValidationError as error:
        raise BackforthError(
            f"{directory / METADATA} is damaged, or from a later release of backforth."
        ) from error


def load_tokenizer(directory: Path, threads: int = 1) -> Tokenizer:
    if (directory / TOKENIZER).exists():
        return JsonTokenizer(directory / TOKENIZER, directory / TOKENS)
    return open_tokenizer(directory / VOCABULARY, threads)
