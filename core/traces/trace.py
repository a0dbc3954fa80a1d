"""A trace: the exact prompt, the response, and the sentences of its reasoning."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from ..errors import AnchorlabError
from ..limits import MAX_SENTENCES
from .actions import read_turn
from .calls import CallFormat
from .conversation import Message, Tool
from .sentences import Splitter, sentence_spans
from .thinking import THINK, Markers
from .trunk import Cut, Encoding, Trunk


class Sentence(BaseModel):
    """Offsets into the response. Characters are primary: imported traces have no tokens."""

    model_config = ConfigDict(frozen=True)

    start: int
    end: int
    token_start: int | None = None
    token_end: int | None = None


class Trace(BaseModel):
    model_config = ConfigDict(frozen=True)

    prompt: str
    response: str
    sentences: tuple[Sentence, ...]
    origin: Literal["sampled", "brought", "imported"]
    answer: str | None = None
    answer_cued: bool = False  # the response marks no answer, so the model was asked for it
    truncated: bool = False
    caveats: tuple[str, ...] = ()  # how a brought trace differs from what its model thought
    markers: Markers = THINK
    calls: CallFormat | None = None  # how its model writes tool calls, if it has tools
    date: str | None = None  # the day that the prompt gives as today, if it gives one
    prompt_tokens: tuple[int, ...] | None = None
    response_tokens: tuple[int, ...] | None = None

    @model_validator(mode="after")
    def _tiled(self) -> Self:
        adjacent = all(a.end == b.start for a, b in pairwise(self.sentences))
        inside = all(0 <= s.start < s.end <= len(self.response) for s in self.sentences)
        if not (self.sentences and adjacent and inside):
            raise ValueError("the sentences do not tile a part of the response")
        return self

    @property
    def thinking(self) -> bool:
        return self.markers.thinking(self.prompt, self.response)

    @property
    def texts(self) -> list[str]:
        return [self.response[sentence.start : sentence.end].strip() for sentence in self.sentences]

    @property
    def num_cuts(self) -> int:
        """Cut i lies before sentence i, and one more after the last sentence."""
        return len(self.sentences) + 1

    @property
    def trunk(self) -> Trunk:
        if self.prompt_tokens is None or self.response_tokens is None:
            return Trunk(self.prompt + self.response, None)
        return Trunk(self.prompt + self.response, self.prompt_tokens + self.response_tokens)

    def message(self, response: str, tools: Sequence[Tool] = ()) -> Message:
        """A whole response to the same prompt, as its reasoning, reply and calls."""
        return read_turn(self.prompt, response, self.markers, self.calls, tools)

    def prefix(self, cut: int) -> str:
        """The response up to a cut."""
        return self.response[: self._offsets(cut)[0]]

    def in_place(self, index: int, edit: str | None = None) -> str:
        """A sentence, or an edit of it, with the whitespace that is around it."""
        written = self.response[self.sentences[index].start : self.sentences[index].end]
        return written if edit is None else written.replace(written.strip(), edit, 1)

    def cut(self, cut: int) -> Cut:
        chars, tokens = self._offsets(cut)
        return Cut(
            len(self.prompt) + chars, None if tokens is None else len(self.prompt_tokens or ()) + tokens
        )

    def _offsets(self, cut: int) -> tuple[int, int | None]:
        if cut == len(self.sentences):
            return self.sentences[-1].end, self.sentences[-1].token_end
        return self.sentences[cut].start, self.sentences[cut].token_start


def split_trace(
    prompt: str,
    response: str,
    encoding: Encoding | None = None,
    splitter: Splitter | None = None,
    markers: Markers = THINK,
) -> tuple[Sentence, ...]:
    """The sentences of the reasoning. Given tokens, every cut falls between two of them."""
    start, end = markers.span(prompt, response)
    spans = sentence_spans(response[start:end], splitter)
    if len(spans) > MAX_SENTENCES:
        raise AnchorlabError(f"the trace has {len(spans):,} sentences; the limit is {MAX_SENTENCES:,}")
    cuts = [start + span[0] for span in spans] + [end] if spans else []
    if encoding is None:
        sentences = [Sentence(start=a, end=b) for a, b in pairwise(cuts)]
    else:
        tokens_before = {0: 0} | {char: count for count, char in enumerate(encoding.ends, 1) if char}
        boundaries = sorted(tokens_before)
        cuts = sorted({_snap(response, cut, boundaries) for cut in cuts})
        sentences = [
            Sentence(start=a, end=b, token_start=tokens_before[a], token_end=tokens_before[b])
            for a, b in pairwise(cuts)
        ]
    if not sentences:
        raise AnchorlabError(
            "the trace has no reasoning to study: it is empty, or nothing lies between its markers"
        )
    return tuple(sentences)


def _snap(response: str, cut: int, boundaries: list[int]) -> int:
    """Moves a cut that is inside a token: forward over spaces, else back, so no word leaks into a prefix."""
    at = bisect_right(boundaries, cut) - 1
    if boundaries[at] < cut and at + 1 < len(boundaries) and response[cut : boundaries[at + 1]].isspace():
        return boundaries[at + 1]
    return boundaries[at]
