"""Replies are kept only once the server has shown, after sending them, that it has the same weights.

The check comes after any outage, every 256 replies or 10 seconds, and at the end. If it fails, the run stops
and the replies since the last one are dropped.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from ...progress import Progress
from .client import Client
from .connection import Body
from .replies import Failure, Reply
from .signature import OtherWeights

T = TypeVar("T")
R = TypeVar("R")

# A check is made after so many replies or seconds. That is also the most that a killed run loses.
_MOST_HELD, _SECONDS = 256, 10


class Custody:
    def __init__(self, client: Client, verify: Callable[[], None]) -> None:
        self._client, self._verify = client, verify
        self._held: list[Callable[[], None]] = []
        self._outages, self._verified, self._swapped = 0, time.monotonic(), False

    def serve(
        self,
        waiting: deque[T],
        body: Callable[[T], Body],
        read: Callable[[T, Reply], R],
        keep: Callable[[T, R], None],
        progress: Progress,
        mended: Callable[[T, Failure], bool] | None = None,
    ) -> None:
        """As `Client.serve`. `read` may raise a `Failure`, and `keep` may add to `waiting`."""

        def arrived(item: T, reply: Reply) -> None:
            result = read(item, reply)
            if self._outages != self._client.outages:
                self._check()
            self._held.append(lambda: keep(item, result))
            if len(self._held) >= _MOST_HELD or time.monotonic() - self._verified > _SECONDS:
                self._check()

        try:
            while waiting:
                self._client.serve(waiting, body, arrived, progress, mended)
                if self._held:
                    self._check()
        finally:
            # If the run is stopped or the server is gone, no check can be made. These came before any outage.
            self._release()

    def _check(self) -> None:
        outages = self._client.outages
        try:
            if not self._swapped:
                self._verify()
        except OtherWeights:
            self._swapped = True
            raise
        self._outages, self._verified = outages, time.monotonic()
        self._release()

    def _release(self) -> None:
        held, self._held = self._held, []
        for keep in () if self._swapped else held:
            keep()
