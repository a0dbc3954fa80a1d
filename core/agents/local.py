"""Later turns of a subject that continues raw text. They are drawn as any rollout is."""

import asyncio
import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from queue import SimpleQueue
from typing import Any, NamedTuple

from ..errors import AnchorlabError, Unavailable
from ..models import MemoizedSubject, Sampling
from ..progress import Progress
from ..resampling import Drawer, Prefixes
from ..traces import Conversation
from .episode import Acted, Asked, Failed, with_ids
from .messages import as_output, read_messages, read_tools, rough_tokens, usage_of
from .trunks import conditions_for

_WIDTH = 32
_PATIENCE = 1.0  # seconds without a new request, after which a batch does not wait for slower tools


class _Request(NamedTuple):
    asked: Asked
    conversation: Conversation
    prompt: Prefixes
    future: "Future[Acted]"


class LocalActor:
    def __init__(
        self,
        subject: MemoizedSubject,
        sampling: Sampling,
        progress: Progress,
        width: int | None = None,
        date: str | None = None,
    ) -> None:
        self.subject, self._sampling, self._progress = subject, sampling, progress
        self.width, self.date = width or _WIDTH, date or subject.date
        self.calls = self.tokens = self.written = 0
        self._waiting: SimpleQueue[tuple[Asked, Future[Acted]]] = SimpleQueue()
        self._last_asked = 0.0
        self._base: Prefixes | None = None

    def expect(self, context: Conversation) -> None:
        try:
            prompt = self.subject.prompt_of(context, self.date).prompt
            self._base = Prefixes.encoded(self.subject, prompt, "", [0])
        except AnchorlabError:  # an episode that comes as far will say why
            self._base = None

    def key(self, kind: str, **inputs: Any) -> str:
        subject = self.subject
        how = [subject.record.dtype, subject.template_options, subject.markers.model_dump(), self.date]
        return subject.key(kind, how=how, sampling=asdict(self._sampling), **inputs)

    async def act(self, asked: Asked) -> Acted:
        future: Future[Acted] = Future()
        self._waiting.put((asked, future))
        self._last_asked = time.monotonic()
        return await asyncio.wrap_future(future)

    def serve(self, running: int) -> None:
        count = self._waiting.qsize()
        if not count or (count < running and time.monotonic() - self._last_asked < _PATIENCE):
            return
        encoded = cache(lambda prompt: Prefixes.encoded(self.subject, prompt, "", [0]))
        requests = []
        for asked, future in (self._waiting.get() for _ in range(count)):
            try:
                conversation = _conversation(asked)
                requests.append(_Request(asked, conversation, encoded(self._prompt(conversation)), future))
            except Unavailable as error:
                _settle(future, Failed("cut off", str(error)))
            except Failed as failure:
                _settle(future, failure)
        self._draw(requests)

    def _draw(self, requests: list[_Request]) -> None:
        subject = self.subject
        conditions = conditions_for(subject, self._base, (request.prompt for request in requests))
        draws = [
            (condition._replace(purpose=f"episode {request.asked.stream}"), request.asked.number)
            for condition, request in zip(conditions, requests, strict=True)
        ]
        drawer = Drawer(subject, self._sampling, Progress(self._progress.stop), open_ended=True)
        drawn, written = subject.drawn.copy(), subject.generated_tokens
        drawer.draw(draws, "Playing on")
        new = subject.drawn - drawn
        self.calls += new.total()
        self.written += subject.generated_tokens - written
        for draw, (_, conversation, prompt, future) in zip(draws, requests, strict=True):
            row = drawer.drawn[draw]
            turn = subject.message_of(conversation, prompt.prompt, row["text"])
            turn = with_ids(turn, f"{len(conversation.turns):03d}")
            turn = turn.model_copy(update={"truncated": row["finish"] == "length"})
            usage = usage_of(
                prompt.trunk.end.tokens or rough_tokens(*conversation.messages), row["num_tokens"]
            )
            self.tokens += usage.total_tokens * (draw[0].purpose in new)
            _settle(future, Acted(as_output(turn, usage), turn))

    def _prompt(self, conversation: Conversation) -> str:
        try:
            conversation.check_usable()
            prompt, notices = self.subject.prompt_of(conversation, self.date)
        except AnchorlabError as error:
            raise Failed("error", str(error).partition(";")[0]) from error
        for notice in notices:
            self._progress.note(notice)
        return prompt

    async def close(self) -> None:
        self._waiting = SimpleQueue()

    def redact(self, text: str) -> str:
        return text


def _conversation(asked: Asked) -> Conversation:
    messages = [asked.known.get(each.id or "") or read_messages([each])[0] for each in asked.call.messages]
    return Conversation(messages=tuple(messages), tools=read_tools(asked.call.tools))


def _settle(future: "Future[Acted]", answer: Acted | Failed) -> None:
    with suppress(InvalidStateError):  # the task's time limit has ended that episode
        if isinstance(answer, Failed):
            future.set_exception(answer)
        else:
            future.set_result(answer)
