"""One run of inspect_ai over many episodes, in a thread with an event loop of its own.

The caller's thread stays free to draw from a local model, report progress and hear Ctrl-C. It may be
inside a loop already, as in a notebook.

Each episode is an epoch, so a task that depends on `state.epoch` replays differently. Only the task's own
limits apply, and not those that a log's `inspect eval` was given as flags. No inspect_ai log is kept.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from copy import copy
from tempfile import TemporaryDirectory
from threading import Lock, Thread
from typing import Any, Protocol

from inspect_ai import Epochs, SampleSource, eval_async, task_with
from inspect_ai._util.logger import init_logger
from inspect_ai.log import EvalSample
from inspect_ai.log._samples import sample_active
from inspect_ai.model import ModelOutput
from inspect_ai.solver._task_state import sample_state
from inspect_ai.util._display import display_type, display_type_initialized, init_display_type

from ..errors import AnchorlabError, first_line
from ..progress import Progress
from ..traces import Conversation
from .episode import Acted, Asked, Episode, Failed, Record, Result, Start
from .permission import require_inspect
from .stand_in import Call, answering, stand_in
from .tasks import Environment

_POLL = 0.02  # seconds
_alone = Lock()  # inspect_ai keeps a run's state in globals


class Actor(Protocol):
    """The subject, as it takes the turns that follow the replay."""

    width: int  # how many episodes run at a time
    calls: int  # new ones, as are the tokens
    tokens: int  # read and written
    written: int

    def key(self, kind: str, **inputs: Any) -> str: ...

    def expect(self, context: Conversation) -> None:
        """What the prompts of the next episodes will have in common, more or less."""

    async def act(self, asked: Asked) -> Acted:
        """In the evaluation's thread. `Failed` ends the episode, and any other exception the run."""

    def serve(self, running: int) -> None:
        """In the caller's thread, again and again, with the number of episodes that are under way."""

    async def close(self) -> None: ...

    def redact(self, text: str) -> str: ...


class Evaluation:
    def __init__(
        self,
        environment: Environment,
        record: Record,
        starts: Sequence[Start],
        actor: Actor,
        finished: Callable[[Start, Result], None],
        check: Callable[[], None],
    ) -> None:
        """`check` comes before each of the subject's turns. What it or `finished` raises ends the run."""
        self._environment, self._starts, self._actor = environment, starts, actor
        self._finished, self._check = finished, check
        self.episodes = [Episode(record, start, self._act) for start in starts]
        self._done = self._acting = 0
        self._stopping = False
        self._error: Exception | None = None

    def run(self, progress: Progress) -> None:
        require_inspect()
        if not _alone.acquire(blocking=False):
            raise AnchorlabError("another task is running in this process; wait for it to end")
        ended: Future[str | None] = Future()
        thread, shown = Thread(target=self._work, args=[ended], daemon=True), 0
        try:
            with _quiet(lambda text: progress.note(f"inspect_ai: {self._actor.redact(text)}")):
                thread.start()
                try:
                    while not ended.done():
                        progress.check()
                        self._actor.serve(min(len(self._starts) - self._done, self._actor.width))
                        progress.advance((done := self._done) - shown)
                        shown = done
                        thread.join(_POLL)
                finally:
                    self._stopping = True
                    ended.exception()  # inspect_ai takes down its sandboxes
        finally:
            _alone.release()
            self._environment.outline.excuse_writes()
        progress.advance(self._done - shown)
        if self._error:
            raise self._error
        if self._done < len(self._starts):
            cause = self._actor.redact(ended.result() or "it stopped early")
            raise AnchorlabError(f"inspect_ai could not run the task {self._environment.task.name}: {cause}")

    def _work(self, ended: "Future[str | None]") -> None:
        try:
            ended.set_result(asyncio.run(self._until_stopped()))
        except BaseException as error:  # a tool may even call exit()
            ended.set_result(first_line(error))

    async def _until_stopped(self) -> str | None:
        answering.set(self._answer)
        evaluation = asyncio.create_task(self._evaluate())
        # After an error, the calls that have been paid for are waited for, and so stored.
        while not (evaluation.done() or self._stopping or (self._error and not self._acting)):
            await asyncio.wait([evaluation], timeout=_POLL)
        evaluation.cancel()
        try:
            with suppress(asyncio.CancelledError):
                return await evaluation
            return None
        finally:
            await self._actor.close()

    async def _evaluate(self) -> str | None:
        # Each episode is an epoch, so that the task meets the sample under its own id.
        sample = self._environment.sample.model_copy(deep=True)
        task = task_with(
            copy(self._environment.task),
            dataset=SampleSource.from_samples([sample], sample_complete=self._complete),
            model=stand_in(),
            early_stopping=None,
        )
        with TemporaryDirectory() as folder:
            [log] = await eval_async(
                task,
                model=task.model,
                epochs=Epochs(len(self._starts), []),
                max_samples=min(self._actor.width, task.max_samples or self._actor.width),
                fail_on_error=False,
                score_on_error=False,
                checkpoint=False,
                log_dir=folder,
                log_format="json",
                log_samples=False,
                log_realtime=False,
                log_model_api=False,
                score_display=False,
                ctl_server=False,
                acp_server=False,
            )
        return first_line(Exception(log.error.message)) if log.error else None

    async def _answer(self, call: Call) -> ModelOutput:
        if (state := sample_state()) is None:
            raise Failed("error", "the task asked the model outside a sample")
        return await self.episodes[state.epoch - 1].answer(call, scoring=_is_scoring())

    async def _act(self, asked: Asked) -> Acted:
        self._acting += 1
        try:
            if not self._error:
                self._check()
                return await self._actor.act(asked)
        except Failed:
            raise
        except Exception as error:
            self._error = self._error or error
        finally:
            self._acting -= 1
        return await asyncio.Future()  # until the run is cancelled

    async def _complete(self, sample: EvalSample) -> None:
        try:
            result = self.episodes[sample.epoch - 1].result(sample)
            result.detail = result.detail and self._actor.redact(result.detail)
            self._finished(self._starts[sample.epoch - 1], result)
            self._done += 1
        except Exception as error:
            self._error = self._error or error


def _is_scoring() -> bool:
    active = sample_active()
    return bool(active and active.solve_has_ended)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if not record.getMessage().startswith(("Sample error", "-> ")):  # we report errors, and no retries
            self.lines[first_line(Exception(record.getMessage()))[:300]] = None


@contextmanager
def _quiet(note: Callable[[str], None]) -> Iterator[None]:
    """inspect_ai would write to standard output, and to a trace file in which errors may quote a key."""
    init_logger(None)
    logger, collector = logging.getLogger("inspect_ai"), _Collector()
    handlers, logger.handlers = logger.handlers, [collector]
    display = display_type() if display_type_initialized() else None
    init_display_type("none")
    try:
        yield
    finally:
        logger.handlers = handlers
        init_display_type(display)
        for line in list(collector.lines)[:5]:
            note(line)
