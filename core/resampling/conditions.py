"""A prompt and a response with cuts in it: the trace itself, or a changed copy with a trunk of its own."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import AnchorlabError, Unavailable
from ..models import MemoizedSubject
from ..traces import Cut, Trace, Trunk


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


def in_place(original: str, edit: str) -> str:
    """`edit`, with the whitespace that is around `original`."""
    return original[: len(original) - len(original.lstrip())] + edit + original[len(original.rstrip()) :]
