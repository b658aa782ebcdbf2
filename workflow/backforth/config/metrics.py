"""The schema of a table's `metrics`. docs/metrics.md describes each key."""

import shlex
from typing import Self

from pydantic import Field, model_validator

from backforth.utils.frozen import FrozenModel

SACREBLEU_METRICS = ("BLEU", "chrF")
DEFAULT_COMET_CHECKPOINT = "hf:Unbabel/wmt22-comet-da"


class MetricConfig(FrozenModel):
    name: str = Field(min_length=1)
    # COMET's: hf:OWNER/NAME[@REVISION], a model's directory, or its .ckpt file.
    checkpoint: str | None = None
    # It prints a score for each line of the files {source}, {reference} and {output}.
    command: str | None = None
    lower_is_better: bool = False
    # Whether `command` takes a GPU in a study that uses them. COMET always does.
    gpu: bool = False

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if self.name in SACREBLEU_METRICS:
            if self.checkpoint or self.command or self.lower_is_better or self.gpu:
                raise ValueError(f"{self.name} is built in, and takes no settings")
        elif self.command is not None:
            if self.checkpoint:
                raise ValueError("give either `checkpoint` or `command`")
            if not any("{output}" in word for word in shlex.split(self.command)):
                raise ValueError("`command` must name {output}, the file that it scores")
        elif not self.checkpoint and self.name != "COMET":
            raise ValueError(
                f"'{self.name}' is not BLEU, chrF or COMET, so it needs `checkpoint` or `command`"
            )
        return self
