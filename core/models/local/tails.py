"""The keys and values that come after the trunk, in pages that are handed out as rollouts grow."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

PAGE = 32  # tokens; kernels/attend.c has the same
_GROWTH = 1.5
_LINE = 64  # bytes that the processor fetches at once


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


class Tails:
    """A tail is a list of pages. Tails that begin alike share those pages until one writes to them."""

    def __init__(self, like: Sequence[Tensor], most: int) -> None:
        """like: a trunk's layers. most: pages."""
        # By `Layer.cache`: [keys and values, pages, key heads, PAGE, head size].
        self.layers = [layer.new_zeros(2, 0, layer.shape[1], PAGE, layer.shape[3]) for layer in like]
        self.most = most
        self._holders: list[int] = []  # by page
        self._free: list[int] = []

    @property
    def available(self) -> int:
        return self.most - len(self._holders) + len(self._free)

    def fork(self, pages: list[int]) -> list[int]:
        for page in pages:
            self._holders[page] += 1
        return pages.copy()

    def shorten(self, pages: list[int], length: int) -> None:
        """To the first `length` tokens."""
        while len(pages) > pages_for(length):
            self._release(pages.pop())

    def lacking(self, pages: list[int], length: int, more: int) -> int:
        """The pages that `lengthen` would take, at most."""
        return pages_for(length + more) - len(pages) + self._must_copy(pages, length)

    def lengthen(self, tails: Sequence[tuple[list[int], int, int]]) -> None:
        """Gives each tail, of a length, pages of its own for so many more tokens."""
        self._grow(sum(self.lacking(*tail) for tail in tails) - len(self._free))
        copies = []
        for pages, length, more in tails:
            if self._must_copy(pages, length):
                copies.append((shared := pages.pop(), own := self._take()))
                self._release(shared)
                pages.append(own)
            pages += [self._take() for _ in range(pages_for(length + more) - len(pages))]
        if copies:
            sources, targets = torch.tensor(copies, device=self.layers[0].device).T
            for layer in self.layers:
                layer.index_copy_(1, targets, layer.index_select(1, sources))

    def _must_copy(self, pages: list[int], length: int) -> bool:
        return length % PAGE > 0 and self._holders[pages[-1]] > 1

    def _take(self) -> int:
        self._holders[page := self._free.pop()] = 1
        return page

    def _release(self, page: int) -> None:
        self._holders[page] -= 1
        if not self._holders[page]:
            self._free.append(page)

    def _grow(self, lacking: int) -> None:
        """With zeros, as a masked NaN is still NaN. A layer at a time, so that little is held twice."""
        if lacking <= 0:
            return
        held = len(self._holders)
        added = max(lacking, min(int(held * (_GROWTH - 1)), self.most - held))
        for cache, layer in enumerate(self.layers):
            self.layers[cache] = _zeros(layer, (2, held + added, *layer.shape[2:]))
            self.layers[cache][:, :held] = layer
        self._holders += [0] * added
        self._free += reversed(range(held, held + added))


def _zeros(like: Tensor, shape: tuple[int, ...]) -> Tensor:
    if not like.is_cpu:
        return like.new_zeros(shape)
    # NumPy asks Linux for huge pages, with which attention reads the tails a quarter faster.
    size = math.prod(shape) * like.itemsize
    raw = torch.from_numpy(np.empty(size + _LINE, np.uint8))
    return raw[-raw.data_ptr() % _LINE :][:size].zero_().view(like.dtype).view(shape)
