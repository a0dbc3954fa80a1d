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

_PAGES_AT_ONCE = 4096  # that PyTorch's attention gathers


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
        self._masks: dict[tuple[int | None, int], list[Tensor]] = {}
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
        tail_mask, *trunk_masks = self._mask(layer, group=query.shape[2])
        parts = self._on_tails(layer, query, tail_mask), self._on_trunks(layer, query, trunk_masks)
        return merge(layer, *parts).reshape(num_rows, -1, size).to(query.dtype)

    def _on_tails(self, layer: Layer, query: Tensor, mask: Tensor) -> Partial:
        """Page by page, so that no tail is padded to the longest."""
        key, value = self._tails.layers[layer.cache]
        newest = self._pages[self._starts + self._fed // PAGE], slice(None), self._fed % PAGE
        key[newest], value[newest] = layer.key.transpose(0, 1), layer.value.transpose(0, 1)
        owners, _, pages = self._reads
        blocks = zip(*(each.split(_PAGES_AT_ONCE) for each in (owners, pages, mask)), strict=True)
        parts = [attend_part(layer, query[rows], key[some], value[some], own) for rows, some, own in blocks]
        outputs, log_masses = (torch.cat(pieces) for pieces in zip(*parts, strict=True))

        top = log_masses.new_full(query.shape[:3], -torch.inf)
        top.scatter_reduce_(0, owners[:, None, None].expand_as(log_masses), log_masses, "amax")
        weights = (log_masses - top[owners]).exp()
        mass = torch.zeros_like(top).index_add_(0, owners, weights)
        output = top.new_zeros(query.shape).index_add_(0, owners, outputs * weights[..., None])
        return Partial(output / mass[..., None], top + mass.log())

    def _on_trunks(self, layer: Layer, query: Tensor, masks: Sequence[Tensor]) -> Partial:
        """A trunk's rows all query the same keys, so it costs one matrix product per key head."""
        _, key_heads, _, size = query.shape
        found = Partial(torch.empty_like(query), query.new_empty(query.shape[:3], dtype=torch.float32))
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
    def _reads(self) -> tuple[Tensor, Tensor, Tensor]:
        """For each page that each row reads: the row, the page's place in its tail, and the page."""
        counts = self._fed // PAGE + 1
        owners = torch.repeat_interleave(counts)
        places = torch.arange(len(owners), device=owners.device) - (counts.cumsum(0) - counts)[owners]
        return owners, places, self._pages[self._starts[owners] + places]

    def _mask(self, layer: Layer, group: int) -> list[Tensor]:
        """Tails [reads, 1, 1, PAGE], then each trunk [1, 1, its rows * group, keys], for like layers."""
        if (layer.window, group) not in self._masks:
            (owners, places, _), hidden, dtype = self._reads, self._trunks[0].hidden, layer.query.dtype
            tail = visible_keys(self._fed[owners] - PAGE * places, PAGE, layer.window)
            # A tail begins with the prefix's last token.
            first = self._trunk_lengths[owners]
            tail[:, 0] &= (places > 0) | (first < hidden.start) | (first >= hidden.stop)
            masks = self._masks[layer.window, group] = [additive(tail, dtype)[:, None, None]]
            for rows, span in zip(self._members, self._spans, strict=True):
                trunk = visible_keys(self._trunk_lengths[rows] - 1, span, None)
                trunk &= visible_keys(self.positions[rows], span, layer.window)
                trunk[:, hidden.start : hidden.stop] = False
                masks.append(additive(trunk, dtype).repeat_interleave(group, 0)[None, None])
        return self._masks[layer.window, group]
