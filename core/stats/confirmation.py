"""Verdicts on candidates that are each chosen first and then measured on fresh rollouts, without end.

The k-th measurement may be wrong with a chance of its own, and these chances sum to 5%. One that is confirmed
hands its chance on to the next (the online fallback procedure). Each is looked at once, at a size that was
fixed beforehand, so the bound holds however the candidates were chosen and however long a search goes on.

The first candidate is tested one-sided at 2.5%, and the later ones share the rest.
"""

from collections.abc import Iterable
from typing import NamedTuple

from scipy.special import ndtri

from .estimates import Estimate, difference_interval

_MOST = 0.025  # one-sided, so that an anchor's 95% interval never holds 0


class Fresh(NamedTuple):
    """The rollouts after a sentence, and the others before it. `sign` is the direction that was foretold."""

    sentence: int
    sign: int
    hits: float
    n: int
    other_hits: float
    other_n: int
    squares: float | None = None
    other_squares: float | None = None

    @property
    def effect(self) -> Estimate:
        value, low, high = map(float, difference_interval(*self[2:]))
        return Estimate(value, low, high, self.n + self.other_n)

    def passes(self, z: float) -> bool:
        _, low, high = difference_interval(*self[2:], z=z)
        return bool(low > 0 if self.sign > 0 else high < 0)


def confirmations(measured: Iterable[Fresh]) -> tuple[list[bool], float]:
    """Whether each is confirmed, in the order of their choosing, and the z that the next one must pass."""
    verdicts, level = [], _MOST
    for number, each in enumerate(measured, 1):
        verdicts.append(each.passes(-ndtri(level)))
        level = min(_MOST / (number * (number + 1)) + level * verdicts[-1], _MOST)
    return verdicts, float(-ndtri(level))
