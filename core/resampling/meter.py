"""How far a batch of rollouts has come, and how long its last ones may still take."""

import time
from collections import deque
from collections.abc import Sequence
from math import inf

from ..progress import Progress, Relay

_TAIL = 0.2  # of the rollouts, or of the tokens that were expected
_RECENT_STEPS = 20


class Meter(Relay):
    """Rollouts finish in waves. Counting their tokens meanwhile steadies the time left.

    The last few take as long as the longest of them, whatever share of the tokens they are, and nothing tells
    how long that is. So in the tail the time to the token limit is reported instead.
    """

    def __init__(self, outer: Progress, stage: str, expected: Sequence[float], limit: int) -> None:
        """`expected` has each rollout's tokens, and `limit` is the most that one may have."""
        super().__init__(outer)
        self._total, self._count, self._going, self._limit = (
            sum(expected),
            len(expected),
            len(expected),
            limit,
        )
        self._finished = self._in_flight = self._shown = 0.0
        self._began, self._pace = time.monotonic(), inf
        self._steps: deque[float] = deque(maxlen=_RECENT_STEPS)
        self._active = 0  # rollouts in the last step
        self._is_recalled = False  # whether the last news was from the memo store
        outer.start(stage, self._total)

    def drew(self, tokens: int) -> None:
        super().drew(tokens)
        self._in_flight, self._active, self._is_recalled = self._in_flight + tokens, tokens, False
        self._steps.append(time.monotonic())
        self._report()

    def recalled(self, tokens: int) -> None:
        """It may be only part of a rollout, such as one sentence under a ban."""
        self._in_flight, self._is_recalled = self._in_flight + tokens, True
        self._report()

    def finished(self, expected: float, drawn: int) -> None:
        """A rollout has ended; or, with nothing `expected`, a follow-up to one."""
        self._finished, self._going = self._finished + expected, self._going - bool(expected)
        self._in_flight = max(self._in_flight - drawn, 0)
        # A server shows no steps. Its first rollouts did not wait, so theirs is the time of one token.
        if (elapsed := time.monotonic() - self._began) > 1 and not self._is_recalled:
            self._pace = min(self._pace, elapsed / drawn)
        self._report()
        self._is_recalled = False

    def _report(self) -> None:
        # The last rollouts may run longer than expected, and the bar is full only once they have ended.
        done = min(self._finished + self._in_flight, (self._finished + 3 * self._total) / 4)
        (self.skip if self._is_recalled else self.advance)(max(done - self._shown, 0))
        self._shown = max(done, self._shown)
        late = self._going <= _TAIL * self._count or self._shown >= (1 - _TAIL) * self._total
        if self._going > 0 and late and (seconds := self._to_the_limit()) < inf:
            self.tail(self._going, seconds)

    def _to_the_limit(self) -> float:
        if len(self._steps) < 2:
            return self._pace * self._limit
        step = (self._steps[-1] - self._steps[0]) / (len(self._steps) - 1)
        turns = max(self._going / max(self._active, 1), 1)  # some may still wait for a place in the batch
        return step * turns * max(self._limit - self._in_flight / self._going, 1)
