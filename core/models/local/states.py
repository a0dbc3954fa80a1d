"""The recurrent states of a batch that is being decoded: one slot per row.

A follow-up is tokenized together with the rollout before it, which often changes the rollout's last token.
A state cannot be run backwards, so its last few updates are held beside it, where they can be dropped.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .kernels import kernel
from .recurrent import Recurrent, State

UNDO = 4  # tokens


def bytes_per_slot(states: Sequence[State]) -> int:
    return sum(store.nbytes for state in states for store in _stores(state, 1))


def _stores(like: State, num_slots: int) -> tuple[Tensor, Tensor, Tensor]:
    """Memory, history and updates. An update is a key, a change of its value and a log decay; 0 is none."""
    (heads, key_size, value_size), (tokens, channels) = like.memory.shape, like.history.shape
    return (
        like.memory.new_empty(num_slots, heads, key_size, value_size),
        like.history.new_empty(num_slots, UNDO + tokens, channels),
        like.memory.new_empty(num_slots, heads, UNDO, key_size + value_size + 1),
    )


class States:
    def __init__(self, like: Sequence[State], num_slots: int) -> None:
        self._layers = [_stores(state, num_slots) for state in like]
        # By slot: the tokens of its tail that it has taken in, and how many of them it can no longer drop.
        self._counts = [(0, 0)] * num_slots

    def copy(self, sources: list[int], targets: list[int]) -> None:
        """As if all at once: a slot may be both a source and a target."""
        source, target = torch.tensor([sources, targets], device=self._layers[0][0].device)
        for stores in self._layers:
            for store in stores:
                store.index_copy_(0, target, store.index_select(0, source))
        for slot, counts in zip(targets, [self._counts[slot] for slot in sources], strict=True):
            self._counts[slot] = counts

    def resume(self, slot: int, fed: int, at_cut: Sequence[State]) -> int:
        """Readies a slot for the token after the first `fed` of its tail.

        Returns `fed`, or 0 if that is too far back and the slot has gone back to the cut.
        """
        taken, settled = self._counts[slot]
        if fed == 0 or fed < settled:
            fed = settled = 0
            for (memory, history, updates), state in zip(self._layers, at_cut, strict=True):
                memory[slot], history[slot, UNDO:], updates[slot] = state.memory, state.history, 0
        elif dropped := taken - fed:
            for _, history, updates in self._layers:
                history[slot], updates[slot] = history[slot].roll(dropped, 0), updates[slot].roll(dropped, 1)
                updates[slot, :, :dropped] = 0
        self._counts[slot] = fed + 1, max(settled, fed + 1 - UNDO)
        return fed

    def step(self, layer: Recurrent) -> Tensor:
        """The `Recur` of one step. Row r is in slot r and adds one token."""
        memory, history, updates = (store[: len(layer.mixed)] for store in self._layers[layer.number])
        query, key, value = layer.split(_convolved(layer, history))
        probes = torch.stack([query, key], 2)  # [rows, heads, 2, key size]
        probes *= (probes.square().sum(-1, keepdim=True) + 1e-6).rsqrt()
        query, key = probes.unbind(2)

        # What the query and the key recall: from the memory, and from the updates that it does not yet hold.
        recalled = _settle_and_recall(memory, updates, probes)
        keys, changes, log_decays = updates[:, :, 1:].split([layer.key_size, layer.value_size, 1], -1)
        log_decay = layer.log_decay[..., None]
        fading = torch.cat([log_decays[..., 0], log_decay], -1).flip(-1).cumsum(-1).flip(-1).exp()[:, :, None]
        recalled = recalled * fading[..., :1] + (probes @ keys.mT * fading[..., 1:]) @ changes

        change = (value - recalled[:, :, 1]) * layer.strength[..., None]
        _push(updates.transpose(1, 2), torch.cat([key, change, log_decay], -1))
        output = recalled[:, :, 0] + (query * key).sum(-1, keepdim=True) * change
        return (output * layer.key_size**-0.5).to(layer.mixed.dtype)


def _push(queue: Tensor, newest: Tensor) -> None:
    """queue: [rows, tokens, ...], oldest first."""
    for place in range(queue.shape[1] - 1):
        queue[:, place] = queue[:, place + 1]
    queue[:, -1] = newest


def _convolved(layer: Recurrent, history: Tensor) -> Tensor:
    """[rows, channels] in float32."""
    _push(history, layer.mixed)
    filters = layer.filters.T.float().contiguous()
    total = history[:, -1] * filters[-1]
    for back in range(2, len(filters) + 1):
        total.addcmul_(history[:, -back], filters[-back])
    return total


def _settle_and_recall(memory: Tensor, updates: Tensor, probes: Tensor) -> Tensor:
    """Applies the oldest update to the memory. Returns probes @ memory."""
    rows, heads, key_size, value_size = memory.shape
    if settle := kernel("settle", memory, key_size):
        recalled = memory.new_empty(rows, heads, 2, value_size)
        settle(recalled, memory, updates, probes, rows * heads, UNDO)
        return recalled
    key, change, log_decay = updates[:, :, :1].split([key_size, value_size, 1], -1)
    return probes @ memory.mul_(log_decay.exp()).addcmul_(key.mT, change)
