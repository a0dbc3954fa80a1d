"""Ranking earlier answers by how alike they are spelt, for the few that a rater is asked about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .math_check import MathCheck
from .normal_form import Form
from .quantities import MEASURES


class Likeness:
    def __init__(self, forms: Sequence[Form], math: MathCheck) -> None:
        self._forms = forms
        self._trigrams = [{f" {form.key} "[i : i + 3] for i in range(len(form.key) or 1)} for form in forms]
        self._sizes = np.array([len(each) for each in self._trigrams])
        having = defaultdict(list)
        for place, trigrams in enumerate(self._trigrams):
            for trigram in trigrams:
                having[trigram].append(place)
        self._having = {trigram: np.array(places) for trigram, places in having.items()}
        units = [form.quantity.unit if form.quantity else form.unit for form in forms]
        numbers = {unit: number for number, unit in enumerate(dict.fromkeys([frozenset(), *units]))}
        self._units = np.array([numbers[unit] for unit in units])
        self._measured = np.array([not unit.isdisjoint(MEASURES) for unit in units])
        self._opaque = np.array([form.kind == "text" or math.unparsed(form) for form in forms])

    def ranked(self, place: int, also: Sequence[int]) -> Iterator[int]:
        """Those before it that values may not tell from it, and `also`. Of equals, the earliest first."""
        wanted = self._incomparable(place)
        wanted[list(also)] = True
        if not wanted.any():
            return
        shared = np.bincount(np.concatenate([self._having[each] for each in self._trigrams[place]]))[:place]
        overlap = np.where(wanted, shared / (self._sizes[:place] + self._sizes[place] - shared), -1)
        while overlap[best := int(overlap.argmax())] >= 0:
            overlap[best] = -1
            yield best

    def _incomparable(self, place: int) -> NDArray[np.bool_]:
        units, own = self._units[:place], self._units[place]
        other_unit = (units != own) & (units > 0) & (own > 0)
        if self._forms[place].quantity:
            other_unit &= self._measured[:place] & self._measured[place]
        return other_unit | self._opaque[:place] | self._opaque[place]
