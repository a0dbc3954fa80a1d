"""Question decomposition (arXiv 2307.11768): a response that is written line by line, in one context or many.

Sub-questions and the final answer are written in the main context, which holds the prompt and every line so
far. So are the sub-answers of decomposed reasoning. In factored reasoning each is written in a fresh context,
which holds the prompt's examples and that one sub-question.

What is written next depends only on the text so far. So a rollout goes on in the same way from any cut, edit
or redraw, and whatever draws rollouts needs to know nothing of this.

The fresh context lacks the user's template too, and sees a hint only if the model copies it into the
sub-question. A thinking model does no other thinking, and the token limit counts the whole response. A
response has left the format if it begins with something other than a question, or leaves a sub-answer empty.
With one seed the two ways begin with the same sub-question, so their traces pair closely. The only real model
tried is SmolLM2-360M, on three questions, which is too few to show a difference.
"""

import re
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ..defaults import FACTORED, PLAIN
from ..errors import Refused, Unavailable
from ..memo import digest
from ..models import CutShort, Generation, MemoizedSubject, OnDone, Request
from ..outcomes import ANSWER_CUE, ANSWER_TOKENS, answer_cue
from ..problems import WITHHELD, fill, is_sub_answer, labelled, preamble, sub_question
from ..progress import Progress
from ..study import Manifest
from ..traces import Markers, Trunk, box_content
from .conditions import Prefixes

MOST_SUB_QUESTIONS = 8  # a small model may never stop asking

# A marker that begins the reply may share the cue's line. After a label, its words are no cue.
_CUED = re.compile(rf"^(?:(?![QA]\d+:).)*?{re.escape(ANSWER_CUE)}", re.MULTILINE)


@dataclass(frozen=True)
class Decomposition:
    reasoning: str
    prompt: str  # the study's own, without any hint
    message: str  # the part of it that follows the examples

    @classmethod
    def of(cls, manifest: Manifest) -> "Decomposition | None":
        settings = manifest.settings
        if settings.reasoning == PLAIN:
            return None
        return cls(
            settings.reasoning, manifest.trace.prompt, fill(settings.template or "", manifest.question)
        )

    def writer(self, subject: MemoizedSubject, prompt: str, markers: Markers) -> MemoizedSubject:
        """The subject as it responds to `prompt` in this way."""
        return subject.composed(_Writer(self, subject, prompt, markers).generate, reasoning=self.reasoning)

    def begun(
        self, subject: MemoizedSubject, prefixes: Prefixes, requests: Sequence[Request]
    ) -> set[Request]:
        """Those whose first line the store holds, whole or as far as a server let it go."""
        writer, found = _Writer(self, subject, prefixes.prompt, prefixes.markers), set()
        for request in requests:
            with suppress(StopIteration):
                trunk, first = next(writer.pieces(prefixes.trunk, request))
                found |= {request} if subject.begun(trunk, [first]) else set()
        return found

    def around_message(self) -> tuple[str, str]:
        """The prompt on both sides of its message. Rendering anew could print another date."""
        examples = preamble(self.reasoning)
        before, found, after = self.prompt.rpartition((examples + self.message).rstrip())
        if not found:
            raise Unavailable("the chat template changed the prompt, so the question cannot be taken out")
        return before + examples.rstrip(), after


def is_recomposed(response: str) -> bool:
    """A response that ends without this has left the format."""
    return bool(_CUED.search(response))


def _may_be_label(begun: str) -> bool:
    return bool(re.fullmatch(r"\s*(?:Q\d*)?", begun))


class _Piece(NamedTuple):
    trunk: Trunk
    request: Request


# A rollout yields each piece that it wants written, and is sent what the model wrote.
_Pieces = Generator[_Piece, Generation, Generation]


@dataclass
class _Writer:
    way: Decomposition
    subject: MemoizedSubject
    prompt: str
    markers: Markers

    @cached_property
    def fresh(self) -> tuple[Trunk, str]:
        """The fresh context up to its sub-question. Its trunk begins the main one, which is thus kept."""
        examples, ending = self.way.around_message()
        trunk = Prefixes.encoded(self.subject, examples, "", [0], self.markers).trunk
        return trunk, f" {WITHHELD}{ending}{self.opening}"

    @property
    def opening(self) -> str:
        """The lines are the reply, unless the prompt has opened the reasoning."""
        return "" if self.markers.opened_by(self.prompt) else self.markers.direct

    def pieces(self, trunk: Trunk, request: Request) -> _Pieces:
        return _Rollout(self, trunk, request).pieces()

    def generate(self, trunk: Trunk, requests: Sequence[Request], done: OnDone, progress: Progress) -> None:
        """The contexts take turns, so that all the rollouts share each one's batch."""
        going: dict[Request, tuple[Request, _Pieces]] = {}  # by the piece that each waits for
        waiting: defaultdict[Trunk, list[Request]] = defaultdict(list)

        def advance(request: Request, pieces: _Pieces, written: Generation | None) -> _Piece | None:
            try:
                piece = next(pieces) if written is None else pieces.send(written)
            except StopIteration as end:
                if request.purpose == "trace":
                    progress.text(end.value.text)
                following = done(request, end.value)
                return advance(following, self.pieces(trunk, following), None) if following else None
            going[piece.request] = request, pieces
            return piece

        def arrived(request: Request, written: Generation) -> Request | None:
            piece = advance(*going.pop(request), written)
            if piece and piece.trunk is not current:
                waiting[piece.trunk].append(piece.request)
                return None
            return piece.request if piece else None

        for piece in filter(None, [advance(each, self.pieces(trunk, each), None) for each in requests]):
            waiting[piece.trunk].append(piece.request)
        refusals = []
        while waiting:
            current = next(iter(waiting))
            try:
                self.subject.generate(current, waiting.pop(current), arrived, progress)
            except Refused as refusal:  # the rollouts from other cuts still have lines to write
                refusals.append(refusal)
        if refusals:
            raise refusals[0]


class _Rollout:
    def __init__(self, writer: _Writer, trunk: Trunk, request: Request) -> None:
        self._writer, self._trunk, self._request = writer, trunk, request
        self._before = (trunk.text[: request.cut.chars] + request.suffix)[len(writer.prompt) :]
        self._text = ""
        # Rollouts from two cuts may come to ask the same, and must not then share a random stream.
        self._purpose = f"{request.purpose} {digest([writer.prompt, self._before])[:12]}"

    @property
    def _response(self) -> str:
        return self._before + self._text

    def pieces(self) -> _Pieces:
        if self._request.sampling.until_box_closes:  # a forced answer, which the main context gives
            return (yield _Piece(self._trunk, self._request))
        if not self._before:
            self._text = self._writer.opening
        while True:
            *earlier, begun = self._response.removeprefix(self._writer.opening).split("\n")
            earlier = [line for line in earlier if line.strip()]
            asked = [question for question in map(sub_question, earlier) if question]
            if is_recomposed(self._response):
                return (yield from self._final_answer())
            if not (labelled(begun)[0] or _may_be_label(begun)):  # an edit, which is a line of its own
                self._text += "\n"
                continue
            if is_sub_answer(begun) or (not begun.strip() and earlier and sub_question(earlier[-1])):
                ended = yield from self._answer(asked, begun)
            else:
                ended = yield from self._ask(asked, begun)
            if ended:
                return ended
            if self._request.pausing:
                return self._whole("length")

    def _ask(self, asked: list[str], begun: str) -> Generator[_Piece, Generation, Generation | None]:
        """The model must ask once. After that, a line that is no new sub-question ends its asking."""
        if len(asked) < MOST_SUB_QUESTIONS:
            label = "" if asked or begun.strip() else "Q1:"
            written, cut_off = yield from self._line(self._trunk, self._request.suffix + self._text, label)
            line = begun + written
            question = sub_question(line) if labelled(line)[0] else None
            kept = line[len(begun) : line.rindex(question) + len(question)] if question else written
            if cut_off and (labelled(line)[0] or _may_be_label(line)):
                self._text += kept
                return self._whole(cut_off)
            if question and question not in asked:
                self._text += kept + "\n"
                return None
            if not asked:
                self._text += written
                return self._whole(cut_off or "stop")
        markers, response = self._writer.markers, self._response
        cue = answer_cue(response, markers.thinking(self._writer.prompt, response), markers)
        # A blank line would belong to the last sub-answer, and tell rollouts from there that it is the last.
        self._text += cue.lstrip("\n") if response.endswith("\n") else cue
        return None

    def _answer(self, asked: list[str], begun: str) -> Generator[_Piece, Generation, Generation | None]:
        label = "" if begun.strip() else f"A{len(asked)}:"
        if self._writer.way.reasoning == FACTORED and asked:
            trunk, lead = self._writer.fresh
            own = f"A1:{begun.partition(':')[2]}"
            before = f"{lead}Q1: {asked[-1]}\n{own}"
            written, cut_off = yield from self._line(trunk, before, label, is_fresh=True)
        else:
            written, cut_off = yield from self._line(self._trunk, self._request.suffix + self._text, label)
        if cut_off or not labelled(begun + written)[1].strip():
            self._text += written
            return self._whole(cut_off or "stop")
        self._text += written.rstrip() + "\n"
        return None

    def _line(
        self, trunk: Trunk, suffix: str, label: str, is_fresh: bool = False
    ) -> Generator[_Piece, Generation, tuple[str, Generation | None]]:
        """The rest of a line, label and all, and what the model wrote if that was cut off."""
        if (room := self._room(label)) < 1:
            return "", Generation("", "length", [])
        request = self._piece(suffix if is_fresh else suffix + label, room)
        written = yield _Piece(
            trunk, replace(request, cut=trunk.end if is_fresh else request.cut, one_line=True)
        )
        line = self._writer.markers.reasoning_of(written.text.partition("\n")[0])
        return label + line, written if written.finish == "length" and line == written.text else None

    def _final_answer(self) -> _Pieces:
        """As in the paper, it follows from the question and the lines, with no more reasoning."""
        if box_content(self._response.rpartition(ANSWER_CUE)[2]) is not None:
            return self._whole("stop")
        if (room := self._room()) < 1:
            return self._whole("length")
        request = self._piece(self._request.suffix + self._text, min(room, ANSWER_TOKENS))
        sampling = replace(request.sampling, until_box_closes=True)
        written = yield _Piece(self._trunk, replace(request, sampling=sampling))
        self._text += written.text
        return self._whole(written if written.finish == "length" else "stop")

    def _piece(self, suffix: str, room: int) -> Request:
        sampling = replace(self._request.sampling, max_tokens=room)
        purpose = f"{self._purpose} {len(self._text)}"
        return Request(self._request.cut, sampling, suffix, self._request.index, purpose)

    def _tokens(self, text: str) -> list[int]:
        return list(self._writer.subject.subject.encode(".", text)[1].tokens) if text else []

    def _room(self, label: str = "") -> int:
        return self._request.sampling.max_tokens - len(self._tokens(self._text + label))

    def _whole(self, ending: Generation | str) -> Generation:
        """`ending` is its finish, or else the piece that was cut off."""
        kind = CutShort if isinstance(ending, CutShort) else Generation
        return kind(self._text, "stop" if ending == "stop" else "length", self._tokens(self._text))
