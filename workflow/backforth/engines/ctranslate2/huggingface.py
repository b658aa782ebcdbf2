"""Converting a `transformers` model. No other module imports that library."""

import atexit
import gc
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from ctranslate2.converters.transformers import BartLoader, M2M100Loader, T5Loader
from ctranslate2.specs.model_spec import visit_spec

from backforth.engines.base import Lines
from backforth.engines.ctranslate2.conversion import compute_marian_positions, save_model
from backforth.errors import BackforthError

# With `configure_gc`'s frozen objects, PyTorch's Triton reports leaks at exit.
atexit.unregister(gc.freeze)

_CLASSES = {
    "marian": ("MarianMTModel", BartLoader),
    "m2m_100": ("M2M100ForConditionalGeneration", M2M100Loader),
    "t5": ("T5ForConditionalGeneration", T5Loader),
}
# Marian's names for the weight and the bias of each module of a layer.
_MARIAN_NAMES = {
    "fc1": ("ffn_W1", "ffn_b1"),
    "fc2": ("ffn_W2", "ffn_b2"),
    "final_layer_norm": ("ffn_ffn_ln_scale", "ffn_ffn_ln_bias"),
    "self_attn_layer_norm": ("self_Wo_ln_scale", "self_Wo_ln_bias"),
    "encoder_attn_layer_norm": ("context_Wo_ln_scale", "context_Wo_ln_bias"),
} | {
    f"{module}.{part}_proj": (f"{name}_W{part[0]}", f"{name}_b{part[0]}")
    for module, name in (("self_attn", "self"), ("encoder_attn", "context"))
    for part in ("q", "k", "v", "out")
}
# A logit that no search or sampler selects, and that float16 holds.
_MASKED_LOGIT = -1e4
# SmoothQuant's alpha. Below a half, since our weights have one bit less than their inputs.
_INPUT_EXPONENT = 0.3


class Checkpoint:
    """Runs none of the directory's code, and unpickles nothing but tensors."""

    def __init__(self, name: str, directory: Path, model_type: str, threads: int) -> None:
        torch.set_num_threads(threads)
        transformers.logging.disable_progress_bar()
        class_name, self._loader_class = _CLASSES[model_type]
        options = {"local_files_only": True, "trust_remote_code": False}
        try:
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(directory, **options)
            self.model, report = getattr(transformers, class_name).from_pretrained(
                directory,
                dtype=torch.float32,
                weights_only=True,
                attn_implementation="eager",
                output_loading_info=True,
                **options,
            )
        except Exception as error:  # Each file format has an error class of its own.
            raise BackforthError(f"transformers cannot load {name}: {error}") from error
        if missing := sorted(report["missing_keys"]):  # It would initialize them at random.
            raise BackforthError(f"{name} lacks {len(missing)} weights, such as {missing[0]}.")
        for option in ("separate_vocabs", "legacy_behaviour"):
            if getattr(self.tokenizer, option, False):
                raise BackforthError(f"{name} sets the tokenizer's {option}, which is unsupported.")
        self.model.requires_grad_(False)
        self.config = self.model.config
        if model_type == "marian":
            self.config.normalize_before = self.config.normalize_embedding = False
            # Marian has no padding token, and `generate` bans it.
            self.model.final_logits_bias[0, self.config.pad_token_id] = _MASKED_LOGIT

    def convert(self, directory: Path, sample: list[str]) -> None:
        """`sample` is text on which activations are measured, for the int8 copy."""
        balance = partial(self._balance_projection, lines=self.encode("text", sample))
        save_model(self._build_spec, self.model.num_parameters(), directory, balance)

    def _balance_projection(self, spec: Any, lines: Lines) -> None:
        """Rescale the channels between the last norm and the output layer, as SmoothQuant does.

        The product is unchanged. In T5 a few large channels would otherwise cause most of the
        rounding error of int8.
        """
        if not (norm := getattr(spec.decoder, "layer_norm", None)):
            return
        states: list[torch.Tensor] = []
        with self.model.lm_head.register_forward_pre_hook(lambda _, x: states.append(x[0][0])):
            self.score(lines, lines)
        inputs, weights = torch.cat(states).abs().amax(0).numpy(), spec.decoder.projection.weight
        inputs = np.maximum(inputs, np.median(inputs) / 2)
        scales = inputs**_INPUT_EXPONENT / np.abs(weights).max(0) ** (1 - _INPUT_EXPONENT)
        spec.decoder.projection.weight, norm.gamma = weights * scales, norm.gamma / scales
        if isinstance(getattr(norm, "beta", None), np.ndarray):
            norm.beta = norm.beta / scales

    def _build_spec(self) -> Any:
        """Name each token by its id, as in our own models."""
        loader, names = self._loader_class(), list(map(str, range(self.config.vocab_size)))
        names[self.config.eos_token_id], names[self.tokenizer.unk_token_id] = "</s>", "<unk>"
        spec = loader.get_model_spec(self.model)
        loader.set_config(spec.config, self.model, self.tokenizer)
        start = spec.config.decoder_start_token = names[self.config.decoder_start_token_id]
        spec.config.bos_token, spec.config.eos_token, spec.config.unk_token = start, "</s>", "<unk>"
        spec.config.add_source_eos = True
        loader.set_vocabulary(spec, names)
        visit_spec(spec, _convert_tensor)
        return spec

    def extract_marian_arrays(self) -> dict[str, Any]:
        """Return OPUS-MT's weights under Marian's names, and adopt Marian's position encodings.

        OPUS-MT was trained with those. The ones of `transformers` have slightly other timescales.
        """
        model = self.model.model
        arrays = {"Wemb": model.encoder.embed_tokens.weight}
        arrays["decoder_ff_logit_out_b"] = self.model.final_logits_bias
        for side, stack in (("encoder", model.encoder), ("decoder", model.decoder)):
            table = stack.embed_positions.weight
            table.copy_(torch.from_numpy(compute_marian_positions(table.shape[1])[: len(table)]))
            for number, layer in enumerate(stack.layers, 1):
                for name, value in layer.state_dict().items():
                    module, _, kind = name.rpartition(".")
                    marian_name = _MARIAN_NAMES[module][kind == "bias"]
                    arrays[f"{side}_l{number}_{marian_name}"] = (
                        value.t() if value.dim() == 2 else value[None]
                    )
        return {name: value.contiguous().numpy() for name, value in arrays.items()}

    def get_tokens(self) -> list[str | None]:
        """Return the tokens by id. An embedding that only pads the matrix has None."""
        ids = self.tokenizer.get_vocab() | getattr(self.tokenizer, "lang_token_to_id", {})
        tokens = {id_: token for token, id_ in ids.items()}
        return list(map(tokens.get, range(self.config.vocab_size)))

    def encode(self, argument: str, lines: list[str]) -> Lines:
        """`argument` is text or text_target."""
        if hasattr(self.tokenizer, "src_lang"):  # It needs a language, even to add no token.
            self.tokenizer.tgt_lang = self.tokenizer.src_lang
        encode = partial(self.tokenizer, add_special_tokens=False)
        return [encode(**{argument: line})["input_ids"] for line in lines]

    def score(self, sources: Lines, targets: Lines) -> list[float]:
        """Return the log probability of each target, end-of-sentence included."""
        make_batch = partial(_make_batch, end=self.config.eos_token_id)
        losses = (
            self.model(input_ids=make_batch(source), labels=make_batch(target)).loss
            for source, target in zip(sources, targets, strict=True)
        )
        return [-float(loss) * (len(ids) + 1) for loss, ids in zip(losses, targets, strict=True)]


def _make_batch(ids: list[int], end: int) -> torch.Tensor:
    return torch.tensor([[*ids, end]])


def _convert_tensor(layer: Any, name: str, value: Any) -> None:
    if isinstance(value, torch.Tensor):
        setattr(layer, name.rpartition("/")[2], value.numpy())
