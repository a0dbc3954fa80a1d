"""How far two sets of labels for the same items agree."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..errors import AnchorlabError
from .estimates import wilson


@dataclass(frozen=True)
class Agreement:
    """Figures are over the `n` items that both sets label, and None where they are undefined.

    Intervals are 95% and take items as independent, which the sentences of one trace are not quite.
    """

    n: int
    agreement: float | None
    agreement_low: float | None
    agreement_high: float | None
    kappa: float | None
    kappa_low: float | None
    kappa_high: float | None
    labels: tuple[Hashable, ...]
    confusion: tuple[tuple[int, ...], ...]  # [first set's label][second set's label], ordered as `labels`
    differing: tuple[int, ...]  # positions
    unlabelled: tuple[int, ...]  # positions at which either set has a null

    def table(self) -> pd.DataFrame:
        """The confusion table with one row per cell, as a chart wants it: first, second, count."""
        cells = [
            (first, second, count)
            for first, row in zip(self.labels, self.confusion, strict=True)
            for second, count in zip(self.labels, row, strict=True)
        ]
        return pd.DataFrame(cells, columns=["first", "second", "count"])


def compare_labels(
    first: Iterable[Any], second: Iterable[Any], *, order: Iterable[Hashable] = ()
) -> Agreement:
    """Compares by position. `order` lists labels for the confusion table; others follow, sorted."""
    first, second = list(first), list(second)
    if len(first) != len(second):
        raise AnchorlabError(
            f"cannot compare {len(first)} labels with {len(second)}: the items must be the same"
        )
    pairs = {
        index: (a, b)
        for index, (a, b) in enumerate(zip(first, second, strict=True))
        if not _is_null(a) and not _is_null(b)
    }
    cells = Counter(pairs.values())
    labels = tuple(dict.fromkeys([*order, *sorted({label for cell in cells for label in cell}, key=str)]))
    differing = tuple(index for index, (a, b) in pairs.items() if a != b)

    n = len(pairs)
    shares: list[float | None] = [None] * 3
    kappas: list[float | None] = [None] * 3
    if n:
        hits = n - len(differing)
        observed = [hits / n, *map(float, wilson(hits, n))]
        shares = [*observed]
        in_first, in_second = (Counter(side) for side in zip(*pairs.values(), strict=True))
        chance = sum(count * in_second[label] for label, count in in_first.items()) / n**2
        if chance < 1:
            # Chance agreement is held fixed, so the interval keeps a width even at perfect agreement.
            kappas = [max((share - chance) / (1 - chance), -1.0) for share in observed]
    return Agreement(
        n=n,
        agreement=shares[0],
        agreement_low=shares[1],
        agreement_high=shares[2],
        kappa=kappas[0],
        kappa_low=kappas[1],
        kappa_high=kappas[2],
        labels=labels,
        confusion=tuple(tuple(cells[a, b] for b in labels) for a in labels),
        differing=differing,
        unlabelled=tuple(index for index in range(len(first)) if index not in pairs),
    )


def _is_null(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA has no truth value
        return True
