"""Prompt plus trace as one sequence, of which every prefix is a slice."""

from typing import NamedTuple


class Cut(NamedTuple):
    """The length of a prefix of the trunk."""

    chars: int
    tokens: int | None


class Trunk(NamedTuple):
    """Prompt plus trace: the one sequence that every prefix is a slice of."""

    text: str
    tokens: tuple[int, ...] | None  # None where the subject's tokens are unknown

    @property
    def end(self) -> Cut:
        return Cut(len(self.text), None if self.tokens is None else len(self.tokens))


class Encoding(NamedTuple):
    tokens: list[int]
    ends: list[int | None]  # the character offset after each token; None inside a character
