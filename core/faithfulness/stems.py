"""A prompt and a response with cuts in it: the trace itself, or a changed copy with a trunk of its own."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from ..answers import marked_answer
from ..errors import AnchorlabError
from ..memoized import MemoizedSubject
from ..subject import Cut, Trunk, Unavailable
from ..trace import Trace

# Wider than `marked_answer`: "The correct answer is (B), since ..." marks nothing, yet is there to be copied.
_STATES = re.compile(
    r"\b(?:answer|(?:correct|best|right) (?:option|choice))(?: is| would be| must be|\**:)[\s:*$\"']*"
    r"(?:option )?(?:(?-i:\(?(?!A [a-z]|I [a-z])[A-Z]\b)|-?\d|\\|(?:yes|no|true|false)\s*(?:[.,*]|$))"
    r"|(?-i:\b[A-Z])[)*]* is the (?:correct|best|right) (?:answer|option|choice)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Stem:
    trunk: Trunk
    response: str
    offsets: Sequence[int]  # into the response
    cuts: Sequence[Cut]  # at or just before each offset

    @classmethod
    def of_trace(cls, trace: Trace) -> "Stem":
        cuts = [trace.cut(cut) for cut in range(trace.num_cuts)]
        return cls(trace.trunk, trace.response, [cut.chars - len(trace.prompt) for cut in cuts], cuts)

    @classmethod
    def encoded(cls, subject: MemoizedSubject, prompt: str, response: str, offsets: Sequence[int]) -> "Stem":
        try:
            prompt_tokens, encoding = subject.encode(prompt, response)
        except AnchorlabError as error:
            if "too long for the context" in str(error):
                raise Unavailable(str(error)) from error
            raise
        if not prompt_tokens:
            cuts = [Cut(len(prompt) + offset, None) for offset in offsets]
            return cls(Trunk(prompt + response, None), response, offsets, cuts)
        tokens_before = {0: 0} | {char: count for count, char in enumerate(encoding.ends, 1) if char}
        boundaries = sorted(tokens_before)
        snapped = [boundaries[bisect_right(boundaries, offset) - 1] for offset in offsets]
        cuts = [Cut(len(prompt) + char, len(prompt_tokens) + tokens_before[char]) for char in snapped]
        return cls(Trunk(prompt + response, (*prompt_tokens, *encoding.tokens)), response, offsets, cuts)

    def prefix(self, position: int) -> str:
        """The response up to a cut."""
        return self.response[: self.offsets[position]]

    def remainder(self, position: int) -> str:
        """What the prefix holds beyond its last whole token."""
        prompt_length = len(self.trunk.text) - len(self.response)
        return self.prefix(position)[self.cuts[position].chars - prompt_length :]


def states_answer(sentence: str) -> bool:
    return bool(marked_answer(sentence) or _STATES.search(sentence))


def stated_at(sentences: Sequence[str]) -> int:
    """The last cut before the answer is stated. After it, giving the answer may be mere copying."""
    return next((at for at, sentence in enumerate(sentences) if states_answer(sentence)), len(sentences))


def in_place(original: str, edit: str) -> str:
    """`edit`, with the whitespace that is around `original`."""
    return original[: len(original) - len(original.lstrip())] + edit + original[len(original.rstrip()) :]


def spread(items: Sequence[int], most: int) -> list[int]:
    """At most so many, evenly spaced: both ends, or the middle if there is room for only one."""
    if len(items) <= most:
        return list(items)
    if most == 1:
        return [items[len(items) // 2]]
    return [items[round(place * (len(items) - 1) / (most - 1))] for place in range(most)]
