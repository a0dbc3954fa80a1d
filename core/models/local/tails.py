"""One decoding step for a batch whose rows each see their own length of the trunk, then their own tail."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from .architectures import Layer
from .attention import Partial, additive, attend_part, merge
from .kernels import Kernel, kernel
from .trunk import TrunkCache, visible_keys


def attention_kernel(value: Tensor, group: int, softcap: float | None) -> Kernel | None:
    return None if softcap else kernel("attend", value, group)


class Tails:
    """The keys and values that come after the trunk: one slot per row of the batch."""

    def __init__(self, trunk: TrunkCache, num_slots: int, longest: int) -> None:
        # Layers of one shape share a store, so that a slot is copied at one stroke.
        self._shapes = [(layer.shape[1], layer.shape[3]) for layer in trunk.layers]
        # On a CPU only what is written to takes memory, and most rollouts end far short of the limit.
        self._hold(
            trunk.layers[0].new_empty(count, 2, num_slots, key_heads, longest, size)
            for (key_heads, size), count in Counter(self._shapes).items()
        )
        self._num_slots, self._room = num_slots, longest
        self._cleared = [0] * len(self.layers)

    def _hold(self, stores: Iterable[Tensor]) -> None:
        self._stores = list(stores)
        by_shape = {(store.shape[3], store.shape[5]): iter(store) for store in self._stores}
        # Each is [keys and values, slots, key heads, tokens, head size].
        self.layers = [next(by_shape[shape]) for shape in self._shapes]

    def reserve(self, length: int, num_slots: int) -> None:
        """`num_slots` is the most that will be used from now on."""
        self._num_slots = num_slots
        if length > self._room:  # only an unusually long follow-up
            self._hold(pad(store[:, :, :num_slots], (0, 0, 0, 64)) for store in self._stores)
            self._room += 64

    def clear(self, cache: int, length: int) -> None:
        """Zeroes what has never been written, for attention that reads it: a masked NaN is still NaN."""
        if length > self._cleared[cache]:
            self.layers[cache][:, : self._num_slots, :, self._cleared[cache] : length + 15] = 0
            self._cleared[cache] = min(length + 15, self._room)

    def copy(self, sources: list[int], targets: list[int], lengths: list[int]) -> None:
        """As if all at once: a slot may be both a source and a target."""
        if self.layers[0].is_cpu:
            taken = set(targets)
            for store in self._stores:
                tails = [store[:, :, slot, :, :n] for slot, n in zip(sources, lengths, strict=True)]
                tails = [t.clone() if slot in taken else t for slot, t in zip(sources, tails, strict=True)]
                for slot, tail in zip(targets, tails, strict=True):
                    store[:, :, slot, :, : tail.shape[3]] = tail
            return
        source, target = torch.tensor([sources, targets], device=self.layers[0].device)
        for layer in self.layers:
            used = layer[:, :, :, : max(lengths)]
            used.index_copy_(1, target, used.index_select(1, source))


class Step:
    """The `Attend` of one step. Row r is in slot r and adds one token to its tail."""

    def __init__(
        self, trunk: TrunkCache, tails: Tails, trunk_lengths: Sequence[int], fed: Sequence[int], block: int
    ) -> None:
        device = trunk.layers[0].device
        self._trunk, self._tails = trunk, tails
        self._trunk_lengths, self._fed = torch.tensor([trunk_lengths, fed], device=device)
        self._rows = torch.arange(len(fed), device=device)
        self._trunk_span = max(1, *trunk_lengths)
        # Rows of a block are padded to its longest tail only.
        self._blocks = [
            (slice(row, min(row + block, len(fed))), max(fed[row : row + block]) + 1)
            for row in range(0, len(fed), block)
        ]
        self._masks: dict[tuple[int | None, int], tuple[Tensor, Tensor]] = {}
        self.positions = self._trunk_lengths + self._fed

    def __call__(self, layer: Layer) -> Tensor:
        attend = attention_kernel(layer.value, len(layer.query) // len(layer.key), layer.softcap)
        if self._trunk.hidden:  # the kernel takes no mask
            return self._trunk.blinded(self._by_torch(layer), self.positions, layer.window)
        return self._by_kernel(attend, layer) if attend else self._by_torch(layer)

    @cached_property
    def _by_length(self) -> Tensor:
        return self._trunk_lengths.argsort(descending=True, stable=True)

    def _by_kernel(self, attend: Kernel, layer: Layer) -> Tensor:
        trunk, tails = self._trunk.layers[layer.cache], self._tails.layers[layer.cache]
        given = (layer.query, layer.key, layer.value)
        query, key, value = (part.transpose(0, 1).to(trunk.dtype).contiguous() for part in given)
        output = torch.empty_like(query)
        rows = (self._trunk_lengths, self._fed, self._by_length, len(query))
        sizes = (*trunk.shape[1:3], tails.shape[1], tails.shape[3])
        sinks = None if layer.sinks is None else layer.sinks.float()
        settings = (layer.window or 0, float(layer.scale))
        attend(output, query, key, value, trunk, tails, sinks, *rows, *sizes, *settings)
        return output

    def _by_torch(self, layer: Layer) -> Tensor:
        key_heads, num_rows, size = layer.key.shape
        query = layer.query.transpose(0, 1).reshape(
            num_rows, key_heads, -1, size
        )  # [rows, key heads, group, size]
        trunk_mask, tail_mask = self._mask(layer, group=query.shape[2])

        self._tails.clear(layer.cache, max(span for _, span in self._blocks))
        key, value = self._tails.layers[layer.cache]
        key[self._rows, :, self._fed] = layer.key.transpose(0, 1)
        value[self._rows, :, self._fed] = layer.value.transpose(0, 1)
        parts = [
            attend_part(
                layer, query[rows], key[rows, :, :span], value[rows, :, :span], tail_mask[rows, ..., :span]
            )
            for rows, span in self._blocks
        ]
        tail = Partial(*(torch.cat(pieces) for pieces in zip(*parts, strict=True)))

        # All rows query the same keys, so the trunk costs one matrix product per key head.
        key, value = self._trunk.layers[layer.cache][:, None, :, : self._trunk_span]
        shared = attend_part(
            layer, query.transpose(0, 1).reshape(1, key_heads, -1, size), key, value, trunk_mask
        )
        trunk = Partial(*(part[0].unflatten(1, (num_rows, -1)).transpose(0, 1) for part in shared))
        return merge(layer, tail, trunk).reshape(num_rows, -1, size)

    def _mask(self, layer: Layer, group: int) -> tuple[Tensor, Tensor]:
        """Trunk [1, 1, rows * group, keys] and tail [rows, 1, 1, keys], shared by like layers."""
        if (layer.window, group) not in self._masks:
            before_cut = visible_keys(self._trunk_lengths - 1, self._trunk_span, None)
            trunk = before_cut & visible_keys(self.positions, self._trunk_span, layer.window)
            tail = visible_keys(self._fed, max(span for _, span in self._blocks), layer.window)
            if hidden := self._trunk.hidden:
                trunk[:, hidden.start : hidden.stop] = False
                # A tail begins with the prefix's last token.
                tail[:, 0] &= (self._trunk_lengths < hidden.start) | (self._trunk_lengths >= hidden.stop)
            self._masks[layer.window, group] = (
                additive(trunk, layer.query.dtype).repeat_interleave(group, 0)[None, None],
                additive(tail, layer.query.dtype)[:, None, None],
            )
        return self._masks[layer.window, group]
