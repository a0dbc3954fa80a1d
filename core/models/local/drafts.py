"""Guessing how a rollout goes on from what has been written: by itself, in the trace, or by its siblings.

A step checks the guesses beside the token that it would have run anyway. A guess is kept only if the
rollout's own random number chooses it, so drafts change no rollout.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

_MATCHES = (2, 3, 4, 6, 8, 12, 16, 24, 32)  # lengths of the endings that are looked up
_LONGEST = 32  # tokens of a draft
_REMEMBERED = 50_000  # tokens of finished siblings
_PRIOR = 10  # guesses that the chances begin with


def spelled(tokens: Iterable[int]) -> str:
    """One character a token, so that Python's own search for a string finds them."""
    return "".join(map(chr, tokens))


class Draft(NamedTuple):
    tokens: Sequence[int] = ()
    match: int = 0  # the tokens before it that were also before its source


class Written:
    """A trace, and the latest of its finished rollouts."""

    def __init__(self, tokens: Sequence[int]) -> None:
        self.trace, self.siblings = spelled(tokens), ""

    def add(self, tokens: Sequence[int]) -> None:
        self.siblings = self.siblings[-_REMEMBERED:] + spelled(tokens)


class Drafter:
    """Learns how often a guess is right, by how many tokens before it have matched."""

    def __init__(self) -> None:
        self._right = [_PRIOR * match / (match + 2) for match in range(_MATCHES[-1] + 1)]
        self._made = [_PRIOR] * len(self._right)

    def draft(self, own: str, written: Written, worthwhile: float, most: int) -> Draft:
        """As many tokens, up to `most`, as are all right with a chance of `worthwhile`."""
        match, following = 0, ""
        sources = [own, written.trace, written.siblings]
        for length in _MATCHES:
            if length >= len(own) or self._chance(length) < worthwhile:
                continue
            while sources and (at := sources[0].rfind(own[-length:], 0, -1)) < 0:
                del sources[0]  # nor will it hold a longer ending
            if not sources:
                break
            match, following = length, sources[0][at + length : at + length + _LONGEST]
            if sources[0] is own:  # a loop goes round again
                following *= _LONGEST // len(following) + 1
        count, chance = 0, 1.0
        while count < min(most, _LONGEST, len(following)):
            if (chance := chance * self._chance(match + count)) < worthwhile:
                break
            count += 1
        return Draft([*map(ord, following[:count])], match)

    def learn(self, match: int, right: bool) -> None:
        self._made[match := min(match, _MATCHES[-1])] += 1
        self._right[match] += right

    def _chance(self, match: int) -> float:
        return self._right[match := min(match, _MATCHES[-1])] / self._made[match]
