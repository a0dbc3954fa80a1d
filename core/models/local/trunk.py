"""The keys and values of the trunk, computed once and stored once, and a hybrid's states at its cuts."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ...progress import Progress
from .architectures import Attend, Layer
from .attention import additive, attend_part, merge
from .recurrent import Recur, Recurrent, State, blank_states, scan

CHUNK = 512  # tokens per forward call: bounds activations and attention scores


def forward(
    model: PreTrainedModel,
    tokens: Sequence[int],
    positions: Tensor,
    attend: Attend,
    read: Sequence[int] = (),
    *,
    recur: Recur | None,
) -> Tensor:
    """Runs a routed model. Returns logits [len(read), vocabulary] after the tokens at `read`."""
    device = positions.device
    return model(
        input_ids=torch.tensor([tokens], device=device),
        position_ids=positions[None],
        logits_to_keep=torch.tensor(read, dtype=torch.long, device=device),
        use_cache=False,
        attend=attend,
        recur=recur,
    ).logits[0]


def visible_keys(positions: Tensor, num_keys: int, window: int | None) -> Tensor:
    """[queries, keys]: causal, within the layer's window."""
    distance = positions[:, None] - torch.arange(num_keys, device=positions.device)
    return (distance >= 0) & (distance < window) if window else distance >= 0


class TrunkCache:
    """A hybrid's is computed only as far as the lengths at which its recurrent states are wanted."""

    def __init__(
        self,
        model: PreTrainedModel,
        tokens: Sequence[int],
        progress: Progress,
        lengths: Collection[int],
        hidden: range = range(0),
    ) -> None:
        """No query sees the positions in `hidden`."""
        self.hidden = hidden
        self._model, self.tokens, self.length = model, tuple(tokens), len(tokens)
        self.layers: list[Tensor] = []  # by `Layer.cache`: [keys and values, key heads, tokens, head size]
        self.states = {0: blank_states(model)}  # by length of the trunk, then by recurrent layer
        self.is_hybrid = bool(self.states[0])
        self._prefill(0, max(1, *lengths) if self.is_hybrid else self.length, lengths, progress)

    @property
    def bytes_per_token(self) -> int:
        return sum(layer.nbytes for layer in self.layers) // self.length

    @property
    def nbytes(self) -> int:
        held = [
            *self.layers,
            *(part for states in self.states.values() for state in states for part in state),
        ]
        return sum(tensor.nbytes for tensor in held)

    def keep(self, lengths: Collection[int], progress: Progress, most: int = 0) -> None:
        """Adds the states at `lengths`, going on from the nearest. Others stay if all are within `most`."""
        if not self.is_hybrid or not (missing := set(lengths) - set(self.states)):
            return
        start = max(length for length in self.states if length < min(missing))
        if len(self.states) + len(missing) > most:
            self.states = {length: self.states[length] for length in {0, start, *lengths} - missing}
        self._prefill(start, max(missing), missing, progress)

    def _prefill(self, start: int, stop: int, lengths: Collection[int], progress: Progress) -> None:
        running = self.states[start]
        for first in range(start, stop, CHUNK):
            progress.check()
            end = min(first + CHUNK, stop)
            stops = sorted({end, *(length for length in lengths if first < length < end)})
            found: dict[int, list[State]] = {first: running} | {length: [] for length in stops}
            positions = torch.arange(first, end, device=self._model.device)
            attend, recur = partial(self._extend, first, positions), partial(_scan_through, found)
            forward(self._model, self.tokens[first:end], positions, attend, recur=recur)
            running = found[end]
            self.states |= {length: found[length] for length in stops if length in lengths}

    def _extend(self, start: int, positions: Tensor, layer: Layer) -> Tensor:
        key_heads, num_tokens, size = layer.key.shape
        if layer.cache == len(self.layers):
            self.layers.append(layer.value.new_zeros(2, key_heads, self.length, size))
        end = start + num_tokens
        key, value = self.layers[layer.cache][:, :, :end]
        key[:, start:], value[:, start:] = layer.key, layer.value
        # The query heads that share a key head become more queries of that head.
        query = layer.query.reshape(1, key_heads, -1, size)
        visible = visible_keys(positions, end, layer.window)
        visible[:, self.hidden.start : self.hidden.stop] = False
        mask = additive(visible, query.dtype).repeat(len(layer.query) // key_heads, 1)[None, None]
        output = merge(layer, attend_part(layer, query, key[None], value[None], mask))
        return self.blinded(output.reshape(-1, num_tokens, size).transpose(0, 1), positions, layer.window)

    def blinded(self, output: Tensor, positions: Tensor, window: int | None) -> Tensor:
        """Zero for a query whose whole window is hidden. Softmax would spread it over the hidden keys."""
        if not window or len(self.hidden) < window:
            return output
        blind = (positions - window + 1 >= self.hidden.start) & (positions < self.hidden.stop)
        return output.masked_fill(blind[:, None, None], 0)


def _scan_through(states: dict[int, list[State]], layer: Recurrent) -> Tensor:
    """`states` is by rising length. The chunk follows the first, and each later one gains this layer's."""
    first, outputs = min(states), []
    for start, end in pairwise(states):
        output, state = scan(layer, states[start][layer.number], slice(start - first, end - first))
        outputs.append(output)
        states[end].append(state)
    return torch.cat(outputs)
