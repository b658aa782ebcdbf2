"""What all architectures share: tied embeddings, the loss, and Marian's names for parameters."""

import logging
from abc import ABC, abstractmethod
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from backforth.engines.pytorch.compilation import Compiler
from backforth.engines.pytorch.sequences import Sequences
from backforth.engines.pytorch.settings import Settings

log = logging.getLogger(__name__)


class DecoderState(Protocol):
    """Incremental decoding of a batch, with `beam_size` hypotheses for each sentence.

    `advance` and `reorder_hypotheses` change the state only in place, for CUDA graphs.
    """

    def reserve_steps(self, step_count: int) -> None:
        """Prepare for all steps below `step_count`."""

    def advance(self, previous_ids: Tensor, step: Tensor) -> Tensor:
        """Map ids [sentences, beam_size] to the output layer's input [..., width]."""

    def reorder_hypotheses(self, parents: Tensor) -> None:
        """Continue each hypothesis from the one that `parents` [sentences, beam_size] names."""

    def select_sentences(self, indices: Tensor) -> None:
        """Drop all other sentences from the batch."""


class Model(nn.Module, ABC):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.compiler, self.use_flash = Compiler(), False
        # cuDNN's attention builds a plan for each new shape, and nearly every batch has one.
        torch.backends.cuda.enable_cudnn_sdp(False)
        self.width: int = settings["dim-emb"]
        self.embedding = nn.Parameter(torch.empty(settings["dim-vocabs"][0], self.width))
        self.output_bias = nn.Parameter(torch.empty(len(self.embedding)))

    @abstractmethod
    def get_marian_views(self) -> dict[str, Tensor]:
        """Views that cover all parameters, with the names and shapes of a model.npz."""

    @abstractmethod
    def get_dropout_shape(self, max_length: int) -> tuple[int, int, int]:
        """(dropout sites, rows, width) of the masks that Marian draws for one pass."""

    @abstractmethod
    def forward(self, sides: list[Sequences], masks: Tensor | None = None) -> Tensor:
        """Return the output layer's input for each token of the last side."""

    @abstractmethod
    def start_decoding(self, source: Sequences, beam_size: int) -> DecoderState: ...

    def disable_fast_path(self, cause: object) -> bool:
        """Turn off torch.compile, or else flash attention. Return False if both were off."""
        if self.compiler.enabled:
            name, self.compiler.enabled = "torch.compile", False
        elif self.use_flash:
            name, self.use_flash = "Flash attention", False
        else:
            return False
        log.warning("%s failed; continuing without it, more slowly: %.500s", name, cause)
        return True

    @torch.no_grad()
    def initialize_parameters(self, seed: int) -> None:
        """Marian's initialisation: Glorot uniform, by fan-out alone for the embeddings."""
        generator = torch.Generator().manual_seed(seed)
        for name, view in self.get_marian_views().items():
            if len(view) == 1:
                view.fill_("_gamma" in name or "_ln_scale" in name)
            else:
                limit = (3 / self.width if name == "Wemb" else 6 / sum(view.shape)) ** 0.5
                view.copy_(torch.empty(view.shape).uniform_(-limit, limit, generator=generator))

    def embed_previous(self, target: Sequences) -> Tensor:
        """Embed each token's predecessor. Marian starts a sequence with a zero vector."""
        vectors = functional.embedding(target.ids.roll(1), self.embedding)
        return vectors * (target.positions > 0)[:, None]

    def compute_loss(
        self, sides: list[Sequences], smoothing: float = 0.0, masks: Tensor | None = None
    ) -> Tensor:
        """Return the cross-entropy of each token of the last side."""
        states, targets = self(sides, masks), sides[-1].ids
        return self.compiler(Model._compute_cross_entropy, self, states, targets, smoothing)

    def _compute_cross_entropy(self, states: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        logits = functional.linear(states, self.embedding, self.output_bias).float()
        if not torch.compiler.is_compiling():
            return functional.cross_entropy(
                logits, targets, reduction="none", label_smoothing=smoothing
            )
        # This form fuses into one kernel each way, and never stores float32 logits.
        is_target = torch.arange(logits.shape[1], device=logits.device) == targets[:, None]
        weights = is_target * (1 - smoothing) + smoothing / logits.shape[1]
        return logits.logsumexp(1) - (logits * weights).sum(1)


def apply_dropout(values: Tensor, mask: Tensor | None, rows: Tensor) -> Tensor:
    return values if mask is None else values * mask[rows]
