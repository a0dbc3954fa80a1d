"""A clean pass, kept so that an intervention runs only from the first position it can change."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..models.local.architectures import Layer
from ..models.local.attention import Partial, additive, attend_part, merge
from ..models.local.recurrent import Recurrent, State, scan
from .hooks import NO_HOOKS, Hooked, Hooks


def block_size(device: torch.device, cells_per_item: int) -> int:
    """How many queries or positions to take at once. A processor wants them in its cache, a GPU many."""
    return max((2**21 if device.type == "cpu" else 2**26) // cells_per_item, 1)


class Recording:
    def __init__(self, model: Hooked, tokens: Sequence[int], hooks: Hooks = NO_HOOKS) -> None:
        self.model, self.tokens = model, list(tokens)
        self._past: list[Tensor] = []  # by `Layer.cache`: [keys and values, key heads, tokens, head size]
        self._recurrent: list[Recurrent] = []
        self._states: dict[int, tuple[int, State | None]] = {}  # by layer: the last asked for, and its length

        def attend(layer: Layer) -> Tensor:
            if layer.cache == len(self._past):
                self._past.append(torch.stack([layer.key, layer.value]))
            return _attend(layer, None, 1, range(0))

        def recur(layer: Recurrent) -> Tensor:
            self._recurrent.append(layer)
            return scan(layer)[0]

        self.hidden = model.forward(tokens, attend, recur, hooks=hooks)[0]  # [tokens, hidden size]

    def rerun(
        self,
        start: int,
        extra: Sequence[int] = (),
        *,
        rows: int = 1,
        hooks: Hooks = NO_HOOKS,
        masked: range = range(0),
    ) -> Tensor:
        """Final hidden states [rows, tokens, hidden size] from `start` on, with `extra` tokens appended.

        No query sees the positions in `masked`. Recurrent layers take them in all the same.
        """

        def attend(layer: Layer) -> Tensor:
            return _attend(layer, self._past[layer.cache][:, :, :start] if start else None, rows, masked)

        def recur(layer: Recurrent) -> Tensor:
            return scan(layer, self._state(layer.number, start), rows=rows)[0]

        tokens = [*self.tokens[start:], *extra]
        return self.model.forward(tokens, attend, recur, start=start, rows=rows, hooks=hooks)

    def _state(self, number: int, length: int) -> State | None:
        """After `length` tokens. Only the recurrence is run again, and reruns mostly come in order."""
        reached, state = self._states.get(number, (0, None))
        if reached > length:
            reached, state = 0, None
        if reached < length:
            _, state = scan(self._recurrent[number], state, slice(reached, length))
        self._states[number] = length, state
        return state


def _attend(layer: Layer, past: Tensor | None, rows: int, masked: range) -> Tensor:
    """Each row attends to the past, which all share, and to its own tokens."""
    heads, key_heads, size = len(layer.query), len(layer.key), layer.query.shape[-1]
    group, length = heads // key_heads, layer.query.shape[1] // rows
    start = 0 if past is None else past.shape[2]
    query = layer.query.reshape(key_heads, group, rows, length, size).permute(2, 0, 1, 3, 4)
    key, value = (own.unflatten(1, (rows, length)).transpose(0, 1) for own in (layer.key, layer.value))
    output = value.new_empty(rows, length, heads, size)
    positions = torch.arange(start + length, device=query.device)

    # Small blocks skip more of the keys that causality hides, which is what counts on a processor.
    step = 128 if query.is_cpu else max(block_size(query.device, rows * heads * (start + length)), 128)
    for first in range(0, length, step):
        last = min(first + step, length)
        distance = positions[start + first : start + last, None] - positions[: start + last]
        visible = (distance >= 0) & (distance < layer.window) if layer.window else distance >= 0
        visible[:, masked.start : masked.stop] = False
        mask = additive(visible, query.dtype)

        # The query heads that share a key head become more queries of that head.
        block = query[:, :, :, first:last].flatten(2, 3)  # [rows, key heads, queries, size]
        own_mask = mask[:, start:].repeat(group, 1)[None, None]
        own = attend_part(layer, block, key[:, :, :last], value[:, :, :last], own_mask)
        if past is None:
            mixed = merge(layer, own)
        else:
            packed = block.transpose(0, 1).flatten(1, 2)[None]
            past_mask = mask[:, :start].repeat(rows * group, 1)[None, None]
            shared = attend_part(layer, packed, past[:1], past[1:], past_mask)
            shared = Partial(*(part[0].unflatten(1, (rows, -1)).transpose(0, 1) for part in shared))
            mixed = merge(layer, shared, own)
        # A mask can hide a whole sliding window. Softmax would then spread over the hidden keys.
        mixed = mixed.reshape(rows, heads, last - first, size).masked_fill(~visible.any(1, keepdim=True), 0)
        output[:, first:last] = mixed.transpose(1, 2)
    return output.flatten(0, 1)
