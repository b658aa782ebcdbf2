"""Marian's `transformer` and `lm-transformer`, post-norm and pre-norm."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from backforth.engines.pytorch.model import Model, apply_dropout
from backforth.engines.pytorch.sequences import MASKED, Sequences, attend_packed
from backforth.engines.pytorch.settings import ATTENTION_DROPOUT, Settings

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "swish": functional.silu,
}
NORM_EPSILON = 1e-6
MAX_POSITIONS = 4096
# Decoding steps by which the cache of keys and values grows.
CACHE_INCREMENT = 16


class Sublayer(nn.Module):
    """Two projections, with a residual connection and layer normalisation around them."""

    def __init__(self, settings: Settings, inner_width: int, output_input_width: int) -> None:
        super().__init__()
        width = settings["dim-emb"]
        self.is_pre_norm = settings["transformer-preprocess"] == "n"
        self.input = nn.Linear(width, inner_width)
        self.output = nn.Linear(output_input_width, width)
        self.norm = nn.LayerNorm(width, NORM_EPSILON)

    def project_input(self, states: Tensor) -> Tensor:
        projected: Tensor = self.input(self.norm(states) if self.is_pre_norm else states)
        return projected

    def add_output(self, states: Tensor, inner: Tensor, mask: Tensor | None = None) -> Tensor:
        output = self.output(inner)
        total: Tensor = states + output if mask is None else states.addcmul(output, mask)
        return total if self.is_pre_norm else self.norm(total).to(output.dtype)


class Layer(nn.Module):
    def __init__(self, settings: Settings, is_causal: bool, has_source: bool) -> None:
        super().__init__()
        width, hidden = settings["dim-emb"], settings["transformer-dim-ffn"]
        self.heads, self.is_causal = settings["transformer-heads"], is_causal
        self.attention_dropout: float = settings.get(ATTENTION_DROPOUT, 0.0)
        self.activation = ACTIVATIONS[settings["transformer-ffn-activation"]]
        self.self_attention = Sublayer(settings, 3 * width, width)
        self.feed_forward = Sublayer(settings, hidden, hidden)
        if has_source:
            self.source_attention = Sublayer(settings, width, width)
            self.source_projection = nn.Linear(width, 2 * width)

    def split_heads(self, states: Tensor, part_count: int) -> tuple[Tensor, ...]:
        return states.view(*states.shape[:-1], part_count, self.heads, -1).unbind(-3)

    def apply_feed_forward(self, states: Tensor, mask: Tensor | None = None) -> Tensor:
        inner = self.activation(self.feed_forward.project_input(states))
        return self.feed_forward.add_output(states, inner, mask)

    def forward(
        self,
        states: Tensor,
        layout: Sequences,
        masks: Tensor | None,
        use_flash: bool,
        memory: tuple[Tensor, Sequences] | None = None,
    ) -> Tensor:
        def get_mask(site: int) -> Tensor | None:
            return None if masks is None else masks[site][layout.mask_rows]

        options = use_flash, self.attention_dropout if torch.is_grad_enabled() else 0.0
        queries, keys, values = self.split_heads(self.self_attention.project_input(states), 3)
        inner = attend_packed(queries, keys, values, layout, layout, self.is_causal, *options)
        states = self.self_attention.add_output(states, inner, get_mask(0))
        if memory is not None:
            (queries,) = self.split_heads(self.source_attention.project_input(states), 1)
            keys, values = self.split_heads(self.source_projection(memory[0]), 2)
            inner = attend_packed(queries, keys, values, layout, memory[1], False, *options)
            states = self.source_attention.add_output(states, inner, get_mask(2))
        return self.apply_feed_forward(states, get_mask(1))

    def get_marian_views(self, prefix: str) -> dict[str, Tensor]:
        attention, feed_forward = self.self_attention, self.feed_forward
        linears = [
            ("self", "qkv", attention.input),
            ("self", "o", attention.output),
            ("ffn", "1", feed_forward.input),
            ("ffn", "2", feed_forward.output),
        ]
        norms = {"self_Wo": attention.norm, "ffn_ffn": feed_forward.norm}
        if hasattr(self, "source_attention"):
            linears += [
                ("context", "q", self.source_attention.input),
                ("context", "kv", self.source_projection),
                ("context", "o", self.source_attention.output),
            ]
            norms["context_Wo"] = self.source_attention.norm
        views = {}
        for name, parts, linear in linears:
            for index, part in enumerate(parts):
                views[f"{prefix}_{name}_W{part}"] = linear.weight.chunk(len(parts))[index].T
                views[f"{prefix}_{name}_b{part}"] = linear.bias.chunk(len(parts))[index][None]
        for name, norm in norms.items():
            views |= get_norm_views(norm, f"{prefix}_{name}", "_pre" * attention.is_pre_norm)
        return views


def get_norm_views(norm: nn.LayerNorm, prefix: str, suffix: str = "") -> dict[str, Tensor]:
    return {
        f"{prefix}_ln_scale{suffix}": norm.weight[None],
        f"{prefix}_ln_bias{suffix}": norm.bias[None],
    }


class Stack(nn.Module):
    """The encoder or the decoder."""

    def __init__(self, settings: Settings, layers: list[Layer]) -> None:
        super().__init__()
        self.layers = layers
        self.registered_layers = nn.ModuleList(layers)
        self.top_norm: nn.Module = nn.Identity()
        if layers and settings["transformer-postprocess-top"] == "n":
            self.top_norm = nn.LayerNorm(settings["dim-emb"], NORM_EPSILON)


class Transformer(Model):
    position_encodings: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        has_source = settings["type"] == "transformer"
        encoder_depth = settings["enc-depth"] if has_source else 0
        self.encoder = Stack(
            settings, [Layer(settings, False, False) for _ in range(encoder_depth)]
        )
        self.decoder = Stack(
            settings, [Layer(settings, True, has_source) for _ in range(settings["dec-depth"])]
        )
        half = self.width // 2
        frequencies = 10_000.0 ** -(torch.arange(half, dtype=torch.float64) / (half - 1))
        angles = torch.outer(torch.arange(MAX_POSITIONS), frequencies)
        encodings = torch.cat([angles.sin(), angles.cos()], 1).float()
        self.register_buffer("position_encodings", encodings, persistent=False)

    def get_marian_views(self) -> dict[str, Tensor]:
        views = {"Wemb": self.embedding, "decoder_ff_logit_out_b": self.output_bias[None]}
        for name, stack in (("encoder", self.encoder), ("decoder", self.decoder)):
            for number, layer in enumerate(stack.layers, 1):
                views |= layer.get_marian_views(f"{name}_l{number}")
            if isinstance(stack.top_norm, nn.LayerNorm):
                views |= get_norm_views(stack.top_norm, f"{name}_top")
        return views

    def get_dropout_shape(self, max_length: int) -> tuple[int, int, int]:
        """Marian shares a mask between the sentences of a pass, position by position."""
        return 2 + 3 * len(self.encoder.layers + self.decoder.layers), max_length, self.width

    def add_positions(self, vectors: Tensor, positions: Tensor) -> Tensor:
        return self.position_encodings[positions].add(vectors, alpha=self.width**0.5)

    def _run_stack(
        self,
        stack: Stack,
        vectors: Tensor,
        layout: Sequences,
        masks: Tensor | None,
        memory: tuple[Tensor, Sequences] | None = None,
    ) -> Tensor:
        device = vectors.device.type
        states = self.add_positions(vectors, layout.positions)
        states = apply_dropout(states, None if masks is None else masks[0], layout.mask_rows)
        if torch.is_autocast_enabled(device) and not stack.layers[0].feed_forward.is_pre_norm:
            states = states.to(torch.get_autocast_dtype(device))
        for index, layer in enumerate(stack.layers):
            layer_masks = None if masks is None else masks[1 + 3 * index : 4 + 3 * index]
            states = self.compiler(
                Layer.forward, layer, states, layout, layer_masks, self.use_flash, memory
            )
        output: Tensor = stack.top_norm(states)
        return output

    def encode(self, source: Sequences, masks: Tensor | None = None) -> Tensor:
        vectors = functional.embedding(source.ids, self.embedding)
        return self._run_stack(self.encoder, vectors, source, masks)

    def forward(self, sides: list[Sequences], masks: Tensor | None = None) -> Tensor:
        memory = (self.encode(sides[0], masks), sides[0]) if self.encoder.layers else None
        masks = None if masks is None else masks[1 + 3 * len(self.encoder.layers) :]
        target = sides[-1]
        return self._run_stack(self.decoder, self.embed_previous(target), target, masks, memory)

    def start_decoding(self, source: Sequences, beam_size: int) -> "TransformerState":
        return TransformerState(self, source, beam_size)


def attend_cached(queries: Tensor, cache: Tensor, bias: Tensor) -> Tensor:
    """Attention for one decoding step.

    queries: [sentences, beam_size, heads, head_width]
    cache:   [sentences, key_count, 2, heads, head_width], the keys and the values
    bias:    [sentences, 1, beam_size or 1, key_count]
    """
    keys, values = cache.permute(2, 0, 3, 1, 4)
    output = functional.scaled_dot_product_attention(queries.transpose(1, 2), keys, values, bias)
    return output.transpose(1, 2).flatten(2)


class TransformerState:
    """The cache is never reordered: a hypothesis attends to its ancestors' entries by a mask."""

    def __init__(self, model: Transformer, source: Sequences, beam_size: int) -> None:
        self._model, self._beam_size = model, beam_size
        memory = source.pad(model.encode(source))
        self._source_caches = [
            layer.source_projection(memory).view(*memory.shape[:2], 2, layer.heads, -1)
            for layer in model.decoder.layers
        ]
        source_bias = (~source.get_padding_mask() * MASKED).to(memory.dtype)
        # Attention kernels copy a bias whose rows are not aligned.
        aligned = functional.pad(source_bias, (0, -source.max_length % CACHE_INCREMENT))
        self._source_bias = aligned[:, None, None]
        self._caches = [cache[:, :0] for cache in self._source_caches]
        self._ancestry = memory.new_zeros(len(memory), beam_size, 0)
        self._ranks = torch.arange(beam_size, device=memory.device)
        self._own_entries = ((self._ranks[:, None] != self._ranks) * MASKED).to(memory.dtype)
        self._entry_count = 0

    def reserve_steps(self, step_count: int) -> None:
        self._entry_count, capacity = step_count * self._beam_size, self._ancestry.shape[2]
        if self._entry_count > capacity:
            step_count = max(step_count, self._source_caches[0].shape[1])
            step_count += -step_count % CACHE_INCREMENT
            extra_count = step_count * self._beam_size - capacity
            self._ancestry = functional.pad(self._ancestry, (0, extra_count), value=MASKED)
            for index, cache in enumerate(self._caches):
                self._caches[index] = functional.pad(cache, (0, 0) * 3 + (0, extra_count))

    def advance(self, previous_ids: Tensor, step: Tensor) -> Tensor:
        model, entries = self._model, step * self._beam_size + self._ranks
        self._ancestry.index_copy_(2, entries, self._own_entries.expand(len(previous_ids), -1, -1))
        bias = self._ancestry[:, None, :, : self._entry_count]
        source_bias = self._source_bias[..., : self._source_caches[0].shape[1]]
        vectors = functional.embedding(previous_ids, model.embedding) * (step > 0)
        states = model.add_positions(vectors, step)
        for layer, cache, source_cache in zip(
            model.decoder.layers, self._caches, self._source_caches, strict=True
        ):
            projected = layer.self_attention.project_input(states)
            projected = projected.view(*previous_ids.shape, 3, layer.heads, -1)
            cache.index_copy_(1, entries, projected[:, :, 1:])
            inner = attend_cached(projected[:, :, 0], cache[:, : self._entry_count], bias)
            states = layer.self_attention.add_output(states, inner)
            (queries,) = layer.split_heads(layer.source_attention.project_input(states), 1)
            inner = attend_cached(queries, source_cache, source_bias)
            states = layer.apply_feed_forward(layer.source_attention.add_output(states, inner))
        output: Tensor = model.decoder.top_norm(states)
        return output

    def reorder_hypotheses(self, parents: Tensor) -> None:
        self._ancestry.copy_(self._ancestry.take_along_dim(parents[..., None], 1))

    def select_sentences(self, indices: Tensor) -> None:
        for caches in (self._caches, self._source_caches):
            for index, cache in enumerate(caches):
                caches[index] = cache.index_select(0, indices)
        self._source_bias, self._ancestry = self._source_bias[indices], self._ancestry[indices]
