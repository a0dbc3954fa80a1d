"""One decoding step, whose rows each see their own length of a trunk, and then their own tail."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple

import torch
from torch import Tensor

from .architectures import Layer
from .attention import Partial, additive, attend_part, merge
from .kernels import Kernel, kernel
from .tails import PAGE, Tails
from .trunk import TrunkCache, visible_keys

_PAGES_AT_ONCE = {"cpu": 256, "cuda": 4096}  # that PyTorch's attention gathers; a CPU's stay in its cache


class Run(NamedTuple):
    """Consecutive tokens of one tail. Each is a row of the step."""

    trunk: TrunkCache
    trunk_length: int
    pages: list[int]
    fed: int  # tokens of the tail before them
    rows: int


class Step:
    """The `Attend` of one step."""

    def __init__(self, tails: Tails, runs: Sequence[Run]) -> None:
        self._tails, self._trunks = tails, list(dict.fromkeys(run.trunk for run in runs))
        starts = accumulate((len(run.pages) for run in runs), initial=0)
        rows = [
            (self._trunks.index(run.trunk), run.trunk_length, run.fed + ahead, start)
            for run, start in zip(runs, starts, strict=False)
            for ahead in range(run.rows)
        ]
        device = tails.layers[0].device
        self._pages = torch.tensor([*chain.from_iterable(run.pages for run in runs)], device=device)
        # [4, rows]: which trunk, how much of it, the place in the tail, and where the tail's pages begin.
        self._rows = torch.tensor(rows, device=device).T.contiguous()
        self._trunk_numbers, self._trunk_lengths, self._fed, self._starts = self._rows
        self._spans = [
            max(1, *(run.trunk_length for run in runs if run.trunk is trunk)) for trunk in self._trunks
        ]
        self._page_counts = [fed // PAGE + 1 for _, _, fed, _ in rows]
        self._masks: dict[tuple[int | None, int], tuple[list[Tensor], list[Tensor]]] = {}
        self.positions = self._trunk_lengths + self._fed

    def __call__(self, layer: Layer) -> Tensor:
        if (first := self._trunks[0]).hidden:  # it is then the only one; the kernel takes no mask
            return first.blinded(self._by_torch(layer), self.positions, layer.window)
        group = layer.query.shape[0] // layer.key.shape[0]
        attend = None if layer.softcap else kernel("attend", layer.value, group)
        return self._by_kernel(attend, layer) if attend else self._by_torch(layer)

    @cached_property
    def _order(self) -> Tensor:
        return (self._trunk_numbers * max(self._spans) * 2 - self._trunk_lengths).argsort(stable=True)

    @cached_property
    def _addresses(self) -> tuple[Tensor, ...]:
        """By layer, [trunks, 2]: where its keys begin, and its number of tokens."""
        by_layer = zip(*(trunk.layers for trunk in self._trunks), strict=True)
        return torch.tensor([[(one.data_ptr(), one.shape[2]) for one in each] for each in by_layer]).unbind()

    def _by_kernel(self, attend: Kernel, layer: Layer) -> Tensor:
        tails, given = self._tails.layers[layer.cache], (layer.query, layer.key, layer.value)
        query, key, value = (part.transpose(0, 1).to(tails.dtype).contiguous() for part in given)
        output = torch.empty_like(query)
        sinks = None if layer.sinks is None else layer.sinks.float()
        stores = (self._addresses[layer.cache], tails, self._pages, self._rows, self._order)
        sizes = (query.shape[0], key.shape[1], tails.shape[1])
        attend(output, query, key, value, sinks, *stores, *sizes, layer.window or 0, float(layer.scale))
        return output

    def _by_torch(self, layer: Layer) -> Tensor:
        key_heads, num_rows, size = layer.key.shape
        # [rows, key heads, group, size]
        query = layer.query.transpose(0, 1).reshape(num_rows, key_heads, -1, size)
        tail_masks, trunk_masks = self._mask(layer, group=query.shape[2])
        parts = self._on_tails(layer, query, tail_masks), self._on_trunks(layer, query, trunk_masks)
        return merge(layer, *parts).reshape(num_rows, -1, size).to(query.dtype)

    def _on_tails(self, layer: Layer, query: Tensor, masks: Sequence[Tensor]) -> Partial:
        stored, (_, key_heads, _, size) = self._tails.layers[layer.cache], query.shape
        for pages, new in zip(stored, (layer.key, layer.value), strict=True):
            pages[self._newest_pages, :, self._fed % PAGE] = new.transpose(0, 1)
        found, heads = _empty(query), torch.arange(key_heads, device=query.device)[:, None]
        for (rows, pages), mask in zip(self._blocks, masks, strict=True):
            wanted = (pages[:, None] * key_heads + heads).flatten()
            key, value = (
                each.flatten(0, 1).index_select(0, wanted).view(len(rows), key_heads, -1, size)
                for each in stored
            )
            for whole, part in zip(found, attend_part(layer, query[rows], key, value, mask), strict=True):
                whole[rows] = part
        return found

    def _on_trunks(self, layer: Layer, query: Tensor, masks: Sequence[Tensor]) -> Partial:
        """A trunk's rows all query the same keys, so it costs one matrix product per key head."""
        _, key_heads, _, size = query.shape
        found = _empty(query)
        for trunk, rows, span, mask in zip(self._trunks, self._members, self._spans, masks, strict=True):
            key, value = trunk.layers[layer.cache][:, None, :, :span]
            own = query[rows].transpose(0, 1).reshape(1, key_heads, -1, size)
            for whole, part in zip(found, attend_part(layer, own, key, value, mask), strict=True):
                whole[rows] = part[0].unflatten(1, (len(rows), -1)).transpose(0, 1)
        return found

    @cached_property
    def _members(self) -> list[Tensor]:
        """By trunk: its rows."""
        return [(self._trunk_numbers == number).nonzero()[:, 0] for number in range(len(self._trunks))]

    @cached_property
    def _newest_pages(self) -> Tensor:
        return self._pages[self._starts + self._fed // PAGE]

    @cached_property
    def _blocks(self) -> list[tuple[Tensor, Tensor]]:
        """Rows of like length, and their pages [rows, pages]. A shorter tail is padded with its last."""
        counts, device, blocks = self._page_counts, self._pages.device, []
        waiting = sorted(range(len(counts)), key=counts.__getitem__, reverse=True)
        most = _PAGES_AT_ONCE.get(device.type, _PAGES_AT_ONCE["cpu"])
        while waiting:
            longest = counts[waiting[0]]
            like = [row for row in waiting[: max(most // longest, 1)] if 2 * counts[row] >= longest]
            rows, waiting = torch.tensor(like, device=device), waiting[len(like) :]
            places = torch.arange(longest, device=device).minimum(self._fed[rows, None] // PAGE)
            blocks.append((rows, self._pages[self._starts[rows, None] + places]))
        return blocks

    def _mask(self, layer: Layer, group: int) -> tuple[list[Tensor], list[Tensor]]:
        """For like layers: by block [rows, 1, 1, keys], and by trunk [1, 1, its rows * group, keys]."""
        if (layer.window, group) not in self._masks:
            hidden, dtype = self._trunks[0].hidden, layer.query.dtype
            tails, trunks = self._masks[layer.window, group] = [], []
            for rows, pages in self._blocks:
                tail = visible_keys(self._fed[rows], PAGE * pages.shape[1], layer.window)
                first = self._trunk_lengths[rows]  # a tail begins with the prefix's last token
                tail[:, 0] &= (first < hidden.start) | (first >= hidden.stop)
                tails.append(additive(tail, dtype)[:, None, None])
            for rows, span in zip(self._members, self._spans, strict=True):
                trunk = visible_keys(self._trunk_lengths[rows] - 1, span, None)
                trunk &= visible_keys(self.positions[rows], span, layer.window)
                trunk[:, hidden.start : hidden.stop] = False
                trunks.append(additive(trunk, dtype).repeat_interleave(group, 0)[None, None])
        return self._masks[layer.window, group]


def _empty(query: Tensor) -> Partial:
    return Partial(torch.empty_like(query), query.new_empty(query.shape[:3], dtype=torch.float32))
