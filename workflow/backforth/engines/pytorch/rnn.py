"""Marian's `s2s`: a bidirectional GRU encoder and a conditional GRU decoder with attention."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from backforth.engines.pytorch.model import Model
from backforth.engines.pytorch.sequences import MASKED, Sequences
from backforth.engines.pytorch.settings import Settings

NORM_EPSILON = 1e-9

# Yields a [sentences, 1, width] dropout mask for each site. It is the same at all time steps.
Masks = Iterator[Tensor | None]


class Projection(nn.Module):
    """Dropout, a matrix product and layer normalisation, with the bias after the normalisation."""

    def __init__(self, input_width: int, output_width: int, has_bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(input_width, output_width))
        self.scale = nn.Parameter(torch.empty(output_width))
        self.bias = nn.Parameter(torch.empty(output_width)) if has_bias else None

    def forward(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is not None:
            inputs = inputs * mask[..., : inputs.shape[-1]]
        outputs = inputs @ self.weight
        return functional.layer_norm(outputs, self.scale.shape, self.scale, self.bias, NORM_EPSILON)

    def get_marian_views(self, weight: str, scale: str, bias: str = "") -> dict[str, Tensor]:
        views = {weight: self.weight, scale: self.scale[None]}
        return views if self.bias is None else views | {bias: self.bias[None]}


class Cell(nn.Module):
    """A GRU cell. In a `final` cell, the reset gate also scales the candidate's bias."""

    def __init__(self, input_width: int, width: int, is_final: bool = False) -> None:
        super().__init__()
        self.input = Projection(input_width, 3 * width, has_bias=not is_final)
        self.recurrent = Projection(width, 3 * width, has_bias=is_final)

    def forward(self, projected_input: Tensor, state: Tensor, mask: Tensor | None) -> Tensor:
        reset, update, candidate = projected_input.chunk(3, -1)
        state_reset, state_update, state_candidate = self.recurrent(state, mask).chunk(3, -1)
        candidate = (candidate + state_candidate * (reset + state_reset).sigmoid()).tanh()
        output: Tensor = candidate + (update + state_update).sigmoid() * (state - candidate)
        return output

    def get_marian_views(self, prefix: str) -> dict[str, Tensor]:
        views = self.input.get_marian_views("W", "gamma1", "b")
        views |= self.recurrent.get_marian_views("U", "gamma2", "b")
        width = len(self.recurrent.weight)
        for name in "WUb":
            views[name], views[f"{name}x"] = views[name].tensor_split([2 * width], 1)
        return {f"{prefix}_{name}": view for name, view in views.items()}


class Memory(NamedTuple):
    """The encoder's output. Each tensor is [sentences, source_length, ...]."""

    values: Tensor
    keys: Tensor
    bias: Tensor


class Rnn(Model):
    """Recurrent states are [sentences, beam_size, hidden]; in training, beam_size is 1."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        width, hidden = self.width, settings["dim-rnn"]
        self.hidden: int = hidden
        input_widths = [width] + [hidden] * (settings["enc-depth"] - 1)
        self.forward_cells = [Cell(size, hidden) for size in input_widths]
        self.backward_cells = [Cell(size, hidden) for size in input_widths]
        self.upper_cells = [Cell(hidden, hidden) for _ in range(settings["dec-depth"] - 1)]
        self.cells = nn.ModuleList(self.forward_cells + self.backward_cells + self.upper_cells)
        self.initial_state = Projection(2 * hidden, hidden)
        self.first_cell = Cell(width, hidden)
        self.second_cell = Cell(2 * hidden, hidden, is_final=True)
        self.attention_keys = Projection(2 * hidden, 2 * hidden)
        self.attention_query = Projection(hidden, 2 * hidden, has_bias=False)
        self.attention_vector = nn.Parameter(torch.empty(2 * hidden))
        self.readouts = [Projection(size, width) for size in (width, hidden, 2 * hidden)]
        self.registered_readouts = nn.ModuleList(self.readouts)

    def get_marian_views(self) -> dict[str, Tensor]:
        views = {
            "Wemb": self.embedding,
            "decoder_ff_logit_l2_b": self.output_bias[None],
            "decoder_U_att": self.attention_vector[:, None],
        }
        cells = {"decoder_cell1": self.first_cell, "decoder_cell2": self.second_cell}
        cells |= {f"decoder_l{n}_cell1": cell for n, cell in enumerate(self.upper_cells, 2)}
        for name, stack in (("bi", self.forward_cells), ("bi_r", self.backward_cells)):
            cells[f"encoder_{name}"] = stack[0]
            cells |= {f"encoder_{name}_l{n}_cell1": cell for n, cell in enumerate(stack[1:], 2)}
        for prefix, cell in cells.items():
            views |= cell.get_marian_views(prefix)
        projections = {
            "ff_state_W ff_state_gamma ff_state_b": self.initial_state,
            "Wc_att att_gamma1 b_att": self.attention_keys,
            "W_comb_att att_gamma2": self.attention_query,
        }
        for n, readout in enumerate(self.readouts):
            projections[f"ff_logit_l1_W{n} ff_logit_l1_gamma{n} ff_logit_l1_b{n}"] = readout
        for names, projection in projections.items():
            views |= projection.get_marian_views(*(f"decoder_{name}" for name in names.split()))
        return views

    def get_dropout_shape(self, max_length: int) -> tuple[int, int, int]:
        """Marian shares a mask between all sentences and time steps of a pass."""
        return 2 * len(self.cells) + 6, 1, max(self.width, 2 * self.hidden)

    def _run_cell(
        self, cell: Cell, inputs: Tensor, state: Tensor, masks: Masks, keep: Tensor | None = None
    ) -> Tensor:
        """Run over axis 1 of `inputs`. `keep` is 0 at leading padding, which resets the state."""
        projected, mask, states = cell.input(inputs, next(masks)), next(masks), []
        for step, step_input in enumerate(projected.transpose(0, 1).contiguous()[:, :, None]):
            state = self.compiler(Cell.forward, cell, step_input, state, mask)
            state = state if keep is None else state * keep[:, step, None, None]
            states.append(state)
        return torch.cat(states, 1)

    def encode(self, source: Sequences, masks: Masks) -> tuple[Memory, Tensor]:
        """Return the memory and the decoder's initial state."""
        vectors = source.pad(functional.embedding(source.ids, self.embedding))
        is_token = source.get_padding_mask()
        zeros = vectors.new_zeros(len(vectors), 1, self.hidden)
        forward, backward = vectors, vectors.flip(1)
        for cell in self.forward_cells:
            forward = self._run_cell(cell, forward, zeros, masks)
        for cell in self.backward_cells:
            backward = self._run_cell(cell, backward, zeros, masks, is_token.flip(1))
        values = torch.cat([forward, backward.flip(1)], 2)
        weights = (is_token / is_token.sum(1, keepdim=True)).to(values.dtype)
        mean = weights[:, None] @ values
        keys = self.attention_keys(values, next(masks))
        # Under autocast, `mean` has the reduced precision, in which each step reads the memory.
        values, keys, bias = (each.to(mean.dtype) for each in (values, keys, ~is_token * MASKED))
        return Memory(values, keys, bias), self.initial_state(mean).tanh()

    def run_decoder_step(
        self, projected_input: Tensor, state: Tensor, memory: Memory, masks: list[Tensor | None]
    ) -> tuple[Tensor, Tensor]:
        """Return the next state and the attention's context vector."""
        state = self.first_cell(projected_input, state, masks[0])
        query = self.attention_query(state, masks[1]).to(memory.keys.dtype)
        energies = (memory.keys[:, None] + query[:, :, None]).tanh()
        scores = (energies * self.attention_vector).sum(-1) + memory.bias[:, None]
        context = scores.softmax(-1) @ memory.values
        return self.second_cell(self.second_cell.input(context, masks[2]), state, masks[3]), context

    def read_out(self, *inputs: Tensor) -> Tensor:
        first, second, third = (
            readout(values) for readout, values in zip(self.readouts, inputs, strict=True)
        )
        return torch.tanh(first + second + third)

    def forward(self, sides: list[Sequences], masks: Tensor | None = None) -> Tensor:
        source, target = sides
        site_masks: Masks = repeat(None)
        if masks is not None:
            site_masks = iter(masks[:, source.mask_rows[source.offsets[:-1]], None])
        memory, initial_state = self.encode(source, site_masks)
        vectors = self.embed_previous(target)
        projected = self.first_cell.input(target.pad(vectors), next(site_masks))
        step_masks = [next(site_masks) for _ in range(4)]
        state, states, contexts = initial_state, [], []
        for step_input in projected.transpose(0, 1).contiguous()[:, :, None]:
            state, context = self.compiler(
                Rnn.run_decoder_step, self, step_input, state, memory, step_masks
            )
            states.append(state)
            contexts.append(context)
        outputs = torch.cat(states, 1)
        for cell in self.upper_cells:
            outputs = self._run_cell(cell, outputs, initial_state, site_masks)
        return self.read_out(vectors, target.unpad(outputs), target.unpad(torch.cat(contexts, 1)))

    def start_decoding(self, source: Sequences, beam_size: int) -> "RnnState":
        return RnnState(self, source, beam_size)


class RnnState:
    def __init__(self, model: Rnn, source: Sequences, beam_size: int) -> None:
        self._model = model
        self._memory, state = model.encode(source, repeat(None))
        self._states = [state.repeat(1, beam_size, 1) for _ in range(1 + len(model.upper_cells))]

    def reserve_steps(self, step_count: int) -> None:
        """The state does not grow."""

    def advance(self, previous_ids: Tensor, step: Tensor) -> Tensor:
        model, states = self._model, self._states
        vectors = functional.embedding(previous_ids, model.embedding) * (step > 0)
        projected = model.first_cell.input(vectors)
        no_masks: list[Tensor | None] = [None] * 4
        state, context = model.compiler(
            Rnn.run_decoder_step, model, projected, states[0], self._memory, no_masks
        )
        states[0].copy_(state)
        for index, cell in enumerate(model.upper_cells, 1):
            states[index].copy_(cell(cell.input(states[index - 1]), states[index], None))
        return model.read_out(vectors, states[-1], context)

    def reorder_hypotheses(self, parents: Tensor) -> None:
        for state in self._states:
            state.copy_(state.take_along_dim(parents[..., None], 1))

    def select_sentences(self, indices: Tensor) -> None:
        self._states = [state[indices] for state in self._states]
        self._memory = Memory(*(tensor[indices] for tensor in self._memory))
