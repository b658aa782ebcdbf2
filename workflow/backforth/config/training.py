"""Architecture, training and decoding settings."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveInt

from backforth.config.fields import Probability
from backforth.utils.frozen import FrozenModel

Engine = Literal["marian", "pytorch"]
# Marian crops longer dev sentences.
MAX_PIECES = 999
# Marian samples by Gumbel-max with uniforms in [epsilon, 1 - epsilon].
SAMPLING_EPSILON = 1e-5
# That differs from the exact softmax with probability at most `candidates * epsilon` per piece.
# Up to this many candidates, the exact softmax is taken for it.
MAX_EXACT_CANDIDATES = 1000


class TrainingConfig(FrozenModel):
    """A model's shape and training. Only fields that were added to the key have defaults."""

    type: Literal["transformer", "rnn", "lm"]
    embedding: PositiveInt
    hidden: PositiveInt
    encoder_layers: PositiveInt
    decoder_layers: PositiveInt
    heads: PositiveInt
    pre_norm: bool
    dropout: Probability
    label_smoothing: Probability
    learning_rate: Annotated[float, Field(gt=0)]
    warmup: PositiveInt
    batch_words: PositiveInt
    max_pieces: Annotated[int, Field(ge=8, le=1000)]
    average_decay: Probability
    validate_every: PositiveInt
    patience: PositiveInt
    max_updates: PositiveInt | None
    engine: Engine = "marian"
    # Of a transformer's feed-forward layers. OPUS-MT has swish.
    activation: Literal["relu", "swish"] = "relu"
    # The dev metric that `patience` and the choice of the best checkpoint go by.
    stop_on: Literal["loss", "bleu", "chrf"] = "loss"
    # Further flags for Marian's training, without their dashes.
    marian: dict[str, bool | int | float | str | list[int | float | str]] = {}

    def count_parameters(self, vocabulary_size: int) -> int:
        """Return the approximate number of weights."""
        width, hidden = self.embedding, self.hidden
        if self.type == "rnn":
            layers = 2 * (self.encoder_layers + self.decoder_layers)
            return vocabulary_size * width + layers * 3 * hidden * (width + 2 * hidden)
        encoder = (self.type != "lm") * self.encoder_layers * (4 * width + 2 * hidden)
        decoder = self.decoder_layers * (8 * width + 2 * hidden)
        return width * (vocabulary_size + encoder + decoder)


class Decoding(FrozenModel):
    """Beam search, or where `beam` is None, sampling from the full softmax or its `top_k`."""

    beam: PositiveInt | None
    top_k: PositiveInt | None = None

    length_factor: ClassVar[int] = 3

    def needs_bounded_noise(self, vocabulary_size: int) -> bool:
        candidate_count = min(self.top_k or vocabulary_size, vocabulary_size)
        return self.beam is None and candidate_count > MAX_EXACT_CANDIDATES

    def get_max_output_length(self, source_length: int) -> int:
        """Return the length at which an output with no end-of-sentence token is cut."""
        return self.length_factor * (source_length + 1) + 10
