"""The places where each thought shows most clearly, gathered one study at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stats import Floats
from .tallies import BASES, Flags
from .written import Written

MOST = 5  # for a thought, each from another study
COLUMNS = ["study", "index", "text", "own", "difference"]

Example = tuple[str, int, str, bool, float]


class Examples:
    """It keeps the best in both directions, as a thought's own is known only at the end."""

    def __init__(self) -> None:
        self._best: defaultdict[tuple[int, str, int], list[tuple[float, Example]]] = defaultdict(list)

    def add(self, study: str, written: Written, has: Flags, tally: Mapping[str, Floats]) -> None:
        drawn = [written.drawn[name].to_numpy() for name in ("cut", "text", "share")]
        ranks = {(basis, sign): sign * tally[f"{basis}_clarity"] for basis in BASES for sign in (1, -1)}
        for (basis, sign), rank in (ranks | {("", 0): tally["shares"] * len(written.own)}).items():
            strengths = rank.max(0, initial=0)
            for thought in np.flatnonzero(strengths > 0).tolist():
                best = self._best[thought, basis, sign]
                if len(best) == MOST and strengths[thought] <= best[-1][0]:
                    continue
                cut = int(rank[:, thought].argmax())
                text = _wording(written, drawn, has[:, thought], cut, bool(basis))
                gap = tally[f"{basis}_gaps"][cut, thought] if basis else np.nan
                example = study, cut, written.texts[text], bool(text == written.own[cut]), float(gap)
                best.append((strengths[thought], example))
                best[:] = sorted(best, key=lambda each: -each[0])[:MOST]

    def of(self, thought: int, basis: str, effect: float) -> list[Example]:
        """Without an effect to show, the places where it was written most often."""
        sign = 1 if effect > 0 else -1 if effect < 0 else 0
        return [each for _, each in self._best[thought, basis, sign] or self._best[thought, "", 0]]


def _wording(written: Written, drawn: Sequence[NDArray[Any]], has: Flags, cut: int, measured: bool) -> int:
    """The trace's own sentence if it has the thought, or else the commonest replacement that does."""
    texts, shares = (each[drawn[0] == cut] for each in drawn[1:])
    counted = (texts >= 0) & has[texts] & ~(written.gives_away[texts] & measured)
    if (own := written.own[cut]) in texts[counted]:
        return int(own)
    return int(np.bincount(texts[counted], shares[counted]).argmax())
