"""Keeping a completions server busy: calls under a limit, repeated when they fail."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_random_exponential

from ...address import Address
from ...credit import ADVICE, OutOfCredit
from ...defaults import KEY_VARIABLE
from ...errors import AnchorlabError, Refused
from ...progress import Progress
from .connection import Body, Connection, Streaming
from .replies import Failure, Reply

T = TypeVar("T")

_POLL_SECONDS = 0.05
_TIMEOUTS = 3
_LONGEST_WAIT = 60  # seconds between two attempts
_FAILURES_IN_A_ROW = 8  # else a dead server would cost each of thousands of calls its full back-off
_LONGEST_REASON = 300
RESUMES = "; what finished is kept, and the same command resumes"


@dataclass(frozen=True)
class Patience:
    attempts: int = 8
    backoff: float = 0.5  # seconds at most before the second attempt; it doubles
    # A call times out only once the server has answered *no* call for this long, which spares long
    # rollouts and those that wait in the server's queue.
    silence: float = 120
    silence_per_token: float = 0.1


class Client:
    """Calls run on a thread of their own, and results are handed over on the caller's."""

    def __init__(
        self,
        address: Address,
        concurrency: int,
        patience: Patience,
        streaming: Streaming,
        portal: BlockingPortal,
    ) -> None:
        self._connection = Connection(address, streaming)
        self.address, self._concurrency, self._patience = address, concurrency, patience
        self.repeated: Counter[str] = Counter()  # attempts that failed and were made again, by kind
        self.failed: list[tuple[Any, Failure]] = []  # the items of `serve` that got no reply
        self._portal, self._slots = portal, asyncio.Semaphore(concurrency)
        self._last_reply, self._halted = time.monotonic(), False

    @classmethod
    @contextmanager
    def open(
        cls, address: Address, concurrency: int, patience: Patience, streaming: Streaming
    ) -> Iterator[Self]:
        with start_blocking_portal(name="subject") as portal:
            client = cls(address, concurrency, patience, streaming, portal)
            with portal.wrap_async_context_manager(client._connection.opened()):
                yield client

    def page(self, url: str) -> Any:
        return self._portal.call(self._connection.page, url)

    def ask(
        self, bodies: Sequence[Body], progress: Progress, attempts: int | None = None
    ) -> list[Reply | Failure]:
        """One result per body, in order."""
        results: dict[int, Reply | Failure] = {}
        self._pump(deque(range(len(bodies))), bodies.__getitem__, results.__setitem__, progress, attempts)
        return [results[number] for number in range(len(bodies))]

    def serve(
        self,
        waiting: deque[T],
        body: Callable[[T], Body],
        arrived: Callable[[T, Reply], None],
        progress: Progress,
        mended: Callable[[T, Failure], bool] | None = None,
    ) -> None:
        """Sends from the left of `waiting`, to which `arrived` may add. `arrived` may raise a `Failure`.

        One call's failure does not stop the others. `raise_failure` reports it, unless it is `mended`.
        """
        in_a_row = 0

        def settle(item: T, result: Reply | Failure) -> None:
            nonlocal in_a_row
            try:
                if isinstance(result, Failure):
                    raise result
                arrived(item, result)
                in_a_row = 0
            except Failure as failure:
                if mended and mended(item, failure):
                    return
                self.failed.append((item, failure))
                in_a_row += not failure.is_of_prompt
                self._halted |= in_a_row >= _FAILURES_IN_A_ROW or failure.kind == "unpaid"
            if self._halted:
                waiting.clear()

        self._pump(waiting, body, settle, progress, None)
        if self._halted:
            self.raise_failure()

    @property
    def outages(self) -> int:
        """Signs so far that the server may have been restarted."""
        return sum(self.repeated[kind] for kind in ("unreachable", "timeout", "broken"))

    def raise_failure(self) -> None:
        failures = [failure for _, failure in self.failed]
        failures.sort(key=lambda failure: failure.kind != "unpaid")
        if passing := [failure for failure in failures if not failure.is_of_prompt]:
            raise self.error(passing[0], RESUMES)
        if failures:
            reason = self.reason(failures[0])
            too_long = failures[0].is_of_length
            remedy = "a longer context, or lower max-tokens in a new study" if too_long else "another server"
            raise Refused(f"{self.address.url} refused: {reason}. Asking again will not help: use {remedy}")

    def reason(self, failure: Failure) -> str:
        """One line, without credentials."""
        return " ".join(self.address.redact(str(failure)).split())[:_LONGEST_REASON].rstrip(".")

    def error(self, failure: Failure, advice: str = "") -> AnchorlabError:
        if failure.kind == "unpaid":
            return OutOfCredit(f"{self.address.url} is out of credit ({self.reason(failure)}); {ADVICE}")
        if failure.status in (401, 403):
            advice = f"; check the key in {KEY_VARIABLE}"
        elif failure.status in (404, 405):
            advice = "; it needs this model and a /completions route, as a chat route cannot continue a trace"
        return AnchorlabError(f"cannot sample from {self.address.url}: {self.reason(failure)}{advice}")

    def _pump(
        self,
        waiting: deque[T],
        body: Callable[[T], Body],
        arrived: Callable[[T, Reply | Failure], None],
        progress: Progress,
        attempts: int | None,
    ) -> None:
        sent: dict[Future[Reply | Failure], T] = {}
        finished: SimpleQueue[Future[Reply | Failure]] = SimpleQueue()
        self._halted, told = False, False
        try:
            while waiting or sent:
                progress.check()
                # Twice the limit, so that a free slot never waits for this thread to store a result.
                while waiting and len(sent) < 2 * self._concurrency:
                    item = waiting.popleft()
                    call = self._portal.start_task_soon(self._call, body(item), attempts)
                    sent[call] = item
                    call.add_done_callback(finished.put)
                with suppress(Empty):
                    call = finished.get(timeout=_POLL_SECONDS)
                    arrived(sent.pop(call), call.result())
                if not told and self.repeated["busy"] > self._concurrency:
                    progress.note(
                        f"{self.address.url} is limiting the rate; a lower concurrency may be faster."
                    )
                    told = True
        finally:
            paid_for = [(item, call) for call, item in sent.items() if not call.cancel()]
            for item, call in paid_for:
                if not call.cancelled() and not call.exception():
                    arrived(item, call.result())

    async def _call(self, body: Body, attempts: int | None) -> Reply | Failure:
        patience, failed = self._patience, list[Failure]()
        silence = patience.silence + patience.silence_per_token * body["max_tokens"]
        backoff = wait_random_exponential(patience.backoff, _LONGEST_WAIT, min=patience.backoff / 2)

        def count(*kinds: str) -> int:
            return sum(failure.kind in kinds for failure in failed)

        def again(error: BaseException) -> bool:
            if not isinstance(error, Failure) or error.kind in ("refused", "unpaid") or self._halted:
                return False
            failed.append(error)
            if error.kind == "busy":  # no fault, for as long as other calls get through
                return time.monotonic() - max(began, self._last_reply) < silence
            tries = count("unreachable", "timeout", "broken")
            return tries < (attempts or patience.attempts) and count("timeout") < _TIMEOUTS

        def wait(state: RetryCallState) -> float:
            self.repeated[failed[-1].kind] += 1
            asked = failed[-1].retry_after
            return backoff(state) if asked is None else min(max(asked, patience.backoff), _LONGEST_WAIT)

        async def attempt() -> Reply:
            if self._halted:
                raise Failure("refused", "not sent, as the calls before it failed")
            return await self._unless_silent(body, silence * 2 ** count("timeout"))

        # The slot is held while backing off, which is what eases the load on a struggling server.
        async with self._slots:
            began = time.monotonic()
            try:
                return await AsyncRetrying(retry=retry_if_exception(again), wait=wait)(attempt)
            except Failure as failure:
                return failure

    async def _unless_silent(self, body: Body, silence: float) -> Reply:
        began, posting = time.monotonic(), asyncio.create_task(self._connection.complete(body))
        try:
            while (left := max(began, self._last_reply) + silence - time.monotonic()) > 0:
                await asyncio.wait([posting], timeout=left)
                if posting.done():
                    reply, self._last_reply = posting.result(), time.monotonic()
                    return reply
            raise Failure("timeout", f"no reply for {silence:.0f} seconds")
        finally:
            posting.cancel()
