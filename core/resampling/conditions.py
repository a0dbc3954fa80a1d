"""What a rollout is drawn under: a prompt, a prefix of the response, an edit, and sentences to reject."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..errors import AnchorlabError, Unavailable
from ..models import MemoizedSubject, reader_of
from ..study import Manifest
from ..traces import Cut, Markers, Trace, Trunk
from .rejection import Rejection


@dataclass(frozen=True, eq=False)
class Prefixes:
    """A prompt and a response with cuts in it: the trace itself, or a changed copy with its own trunk."""

    trunk: Trunk
    response: str
    offsets: Sequence[int]  # into the response
    cuts: Sequence[Cut]  # at or just before each offset
    markers: Markers

    @classmethod
    def of_trace(cls, trace: Trace) -> "Prefixes":
        cuts = [trace.cut(cut) for cut in range(trace.num_cuts)]
        return cls(
            trace.trunk, trace.response, [cut.chars - len(trace.prompt) for cut in cuts], cuts, trace.markers
        )

    @classmethod
    def encoded(
        cls,
        subject: MemoizedSubject,
        prompt: str,
        response: str,
        offsets: Sequence[int],
        markers: Markers | None = None,
    ) -> "Prefixes":
        """A copy of a trace takes that trace's `markers`, and anything else the subject's."""
        markers = markers or subject.markers
        try:
            prompt_tokens, encoding = subject.encode(prompt, response)
        except AnchorlabError as error:
            if "too long for the context" in str(error):
                raise Unavailable(str(error)) from error
            raise
        if not prompt_tokens:
            cuts = [Cut(len(prompt) + offset, None) for offset in offsets]
            return cls(Trunk(prompt + response, None), response, offsets, cuts, markers)
        tokens_before = {0: 0} | {char: count for count, char in enumerate(encoding.ends, 1) if char}
        boundaries = sorted(tokens_before)
        snapped = [boundaries[bisect_right(boundaries, offset) - 1] for offset in offsets]
        cuts = [Cut(len(prompt) + char, len(prompt_tokens) + tokens_before[char]) for char in snapped]
        return cls(
            Trunk(prompt + response, (*prompt_tokens, *encoding.tokens)), response, offsets, cuts, markers
        )

    @classmethod
    def as_read_by(cls, subject: MemoizedSubject, manifest: Manifest) -> "Prefixes":
        """The study's trace in the subject's tokens, which are its own if the subject wrote it."""
        own = cls.of_trace(manifest.trace)
        if manifest.model.fingerprint == subject.record.fingerprint:
            return own
        subject = reader_of(subject, manifest)
        return cls.encoded(subject, own.prompt, own.prefix(-1), own.offsets, own.markers)

    @cached_property
    def prompt(self) -> str:
        return self.trunk.text.removesuffix(self.response)

    @cached_property
    def thinking(self) -> bool:
        return self.markers.thinking(self.prompt, self.response)

    def prefix(self, position: int) -> str:
        """The response up to a cut."""
        return self.response[: self.offsets[position]]

    def remainder(self, position: int) -> str:
        """What the prefix holds beyond its last whole token."""
        prompt_length = len(self.prompt)
        return self.prefix(position)[self.cuts[position].chars - prompt_length :]


class Condition(NamedTuple):
    prefixes: Prefixes
    cut: int = 0
    edit: str = ""  # what follows the cut before the model goes on
    forced: bool = False  # the answer is called for at once
    purpose: str | None = None  # gives it random streams of its own
    rejection: Rejection | None = None  # which of the model's sentences are drawn again

    @property
    def prefix(self) -> str:
        return self.prefixes.prefix(self.cut) + self.edit


def reworded(prompt: str, old: str, new: str) -> str:
    """With other words in it. Rendering anew could change more than those."""
    before, found, after = prompt.rpartition(old.strip())
    if not found:
        raise Unavailable("the question is not in the stored prompt, so the prompt cannot be changed")
    return before + new.strip() + after
