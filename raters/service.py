"""A response model and prompts in, validated records out: concurrent, memoized and metered."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any, TypeVar

from pydantic import BaseModel

from ..core.errors import AnchorlabError
from ..core.memo import NAME, Memo, digest, memo_key
from ..core.progress import Progress
from .endpoints import find_endpoint
from .prompts import Failure, Prompt, Usage

__all__ = ["Failure", "Prompt", "Rater", "Usage"]

T = TypeVar("T", bound=BaseModel)

# Thinking counts against the vendors' limits; a local server's context is often small.
_MAX_TOKENS = {"openai": 16_384, "anthropic": 8_192, "compatible": 4_096}
# Without this, a dead server would cost every one of thousands of prompts its full back-off.
_OUTAGES_IN_A_ROW = 16
_POLL_SECONDS = 0.05


def was_used(name: str, memo: Memo) -> bool:
    """Whether the owner of this store has called that rater. A study that names one may come from anyone."""
    return memo.get(memo_key(NAME, digest(name))) is not None


class Rater:
    """An LLM that judges: `openai/MODEL`, `anthropic/MODEL`, or `MODEL@URL` for a compatible server.

    A name that ends in `#max_tokens=N` sets `max_tokens`, wherever only a name is taken.
    Nothing is contacted, and no key is needed, until a prompt is missing from the memo store.
    `timeout` bounds one request in seconds, and `retries` is how often the SDK repeats one.
    """

    def __init__(
        self,
        name: str,
        memo: Memo,
        *,
        base_url: str | None = None,
        concurrency: int = 8,
        progress: Progress | None = None,
        max_tokens: int | None = None,
        timeout: float = 300,
        retries: int = 3,
    ) -> None:
        if concurrency < 1:
            raise AnchorlabError(f"a rater's concurrency must be at least 1, not {concurrency}")
        if max_tokens is not None and max_tokens < 1:
            raise AnchorlabError(f"a rater's token limit must be at least 1, not {max_tokens}")
        self._endpoint = find_endpoint(name, base_url)
        self.name, self.usage = self._endpoint.name, Usage()
        self._memo, self._progress = memo, progress or Progress()
        self._concurrency, self._timeout, self._retries = concurrency, timeout, retries
        provider = self._endpoint.provider
        limit = "max_completion_tokens" if provider == "openai" else "max_tokens"
        usual, most = _MAX_TOKENS[provider], max_tokens or self._endpoint.max_tokens or _MAX_TOKENS[provider]
        self._settings: dict[str, Any] = {limit: most}
        if provider != "anthropic":  # whose API has no temperature
            self._settings["temperature"] = 0
        # A reply that ended within the usual limit stands under a higher one, and is not paid for again.
        self._within_usual = self._settings | {limit: usual} if most > usual else None

    def __repr__(self) -> str:
        return f"Rater({self.name!r})"

    def pending(self, schema: type[BaseModel], prompts: Sequence[Prompt]) -> int:
        """How many calls `rate` would make. Equal prompts share one."""
        distinct = dict(zip(self._keys(schema, prompts), prompts, strict=True))
        return sum(self._recall(key, schema, prompt) is None for key, prompt in distinct.items())

    def rate(
        self,
        schema: type[T],
        prompts: Sequence[Prompt],
        *,
        stage: str | None = None,
        progress: Progress | None = None,
    ) -> list[T | Failure]:
        """One result per prompt, in order. Each record is memoized as it arrives."""
        progress = progress or self._progress
        keys = self._keys(schema, prompts)
        distinct = dict(zip(keys, prompts, strict=True))
        results: dict[str, T | Failure] = {
            key: record
            for key, prompt in distinct.items()
            if (record := self._recall(key, schema, prompt)) is not None
        }
        self.usage.cached += len(results)
        missing = {key: prompt for key, prompt in distinct.items() if key not in results}

        def keep(key: str, reply: str | Failure) -> None:
            if isinstance(reply, Failure):
                results[key] = Failure(reply.reason)
                self.usage.failures += 1
            else:
                results[key] = schema.model_validate_json(reply)
                self._memo.set(key, reply)
            progress.advance()

        if missing:
            progress.check()
            progress.start(stage or f"Asking {self.name}", len(missing))
            self._memo.name(digest(self.name), self.name)
            self._run(schema, missing, keep, progress)
        return [results[key] for key in keys]

    def _keys(self, schema: type[BaseModel], prompts: Sequence[Prompt]) -> list[str]:
        endpoint, shape = self._endpoint, schema.model_json_schema()

        def key(prompt: Prompt, settings: Mapping[str, Any]) -> str:
            messages = prompt.messages(shape)  # they hold the schema
            model = f"{endpoint.provider}/{endpoint.model}"
            return memo_key("rating", model, url=endpoint.url, messages=messages, settings=settings)

        def chosen(prompt: Prompt) -> str:
            earlier = self._within_usual and key(prompt, self._within_usual)
            return (
                earlier if earlier and self._recall(earlier, schema, prompt) else key(prompt, self._settings)
            )

        return list(map(chosen, prompts))

    def _recall(self, key: str, schema: type[T], prompt: Prompt) -> T | None:
        if (reply := self._memo.get(key)) is None:
            return None
        try:
            record = schema.model_validate_json(reply)
            if prompt.check:
                prompt.check(record)
        except ValueError:  # validators are no part of the key, and may have become stricter
            return None
        return record

    def _run(
        self,
        schema: type[BaseModel],
        prompts: Mapping[str, Prompt],
        keep: Callable[[str, str | Failure], None],
        progress: Progress,
    ) -> None:
        """The calls get a thread and an event loop of their own, as the caller's may be running.

        Progress stays on the caller's thread, which is the only one a notebook can draw from.
        """
        arrived: SimpleQueue[tuple[str, str | Failure] | None] = SimpleQueue()
        stop = Event()
        with ThreadPoolExecutor(1, thread_name_prefix="rater") as thread:
            calls = thread.submit(lambda: asyncio.run(self._call_all(schema, prompts, arrived.put, stop)))
            calls.add_done_callback(lambda _: arrived.put(None))
            try:
                while not calls.done():
                    progress.check()
                    with suppress(Empty):
                        if result := arrived.get(timeout=_POLL_SECONDS):
                            keep(*result)
            finally:
                stop.set()
                thread.shutdown()
                while not arrived.empty():  # paid for, so kept even when the job is stopped
                    if result := arrived.get():
                        keep(*result)
        calls.result()

    async def _call_all(
        self,
        schema: type[BaseModel],
        prompts: Mapping[str, Prompt],
        deliver: Callable[[tuple[str, str | Failure]], None],
        stop: Event,
    ) -> None:
        self._endpoint.key()  # a missing key is reported before the slow import
        from .wire import Connection, Outage

        connection = Connection(
            self._endpoint, self._settings, self.usage, timeout=self._timeout, retries=self._retries
        )
        shape = schema.model_json_schema()
        waiting: Iterator[tuple[str, Prompt]] = iter(prompts.items())
        outages: list[Failure] = []

        async def work() -> None:
            for key, prompt in waiting:
                if stop.is_set():
                    return
                if len(outages) >= _OUTAGES_IN_A_ROW:
                    deliver((key, Failure(f"{outages[-1].reason} (not sent: the calls before it failed)")))
                    continue
                try:
                    reply = await connection.ask(schema, prompt.messages(shape), prompt.check)
                except Exception:
                    stop.set()
                    raise
                if isinstance(reply, Outage):
                    outages.append(reply)
                else:
                    outages.clear()
                deliver((key, reply))

        workers = [asyncio.create_task(work()) for _ in range(min(self._concurrency, len(prompts)))]
        while not stop.is_set() and not all(worker.done() for worker in workers):
            await asyncio.wait(workers, timeout=_POLL_SECONDS)
        for worker in workers:
            worker.cancel()
        endings = await asyncio.gather(*workers, return_exceptions=True)
        await connection.close()
        for ending in endings:
            if isinstance(ending, Exception):
                raise ending
