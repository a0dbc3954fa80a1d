"""The reports of works that run side by side, shown as if those ran one after another."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ..progress import Progress


class _Held(Progress):
    """Keeps its messages, and how far its stage has come, until it is shown."""

    def __init__(self, outer: Progress) -> None:
        super().__init__(outer.stop)
        self._outer, self._shown, self.is_over = outer, False, False
        self._kept: list[Callable[[], None]] = []
        self._stage, self._left = "", 0.0

    def start(self, stage: str, total: float | None = None) -> None:
        self._stage, self._left = stage, total or 0
        if self._shown or total is None:
            self._pass(partial(self._outer.start, stage, total))

    def advance(self, units: float = 1) -> None:
        self._left -= units
        if self._shown:
            self._outer.advance(units)

    def skip(self, units: float) -> None:
        self._left -= units
        if self._shown:
            self._outer.skip(units)

    def drew(self, tokens: int) -> None:
        self._outer.drew(tokens)

    def tail(self, going: int, seconds: float) -> None:
        if self._shown:
            self._outer.tail(going, seconds)

    def text(self, piece: str) -> None:
        self._pass(partial(self._outer.text, piece))

    def tell(self, message: str) -> None:
        self._pass(partial(self._outer.tell, message))

    def note(self, message: str) -> None:
        self._pass(partial(self._outer.note, message))

    def show(self) -> None:
        self._shown = True
        for report in self._kept:
            report()
        if self._left > 0 and not self.is_over:
            self._outer.start(self._stage, self._left)

    def _pass(self, report: Callable[[], None]) -> None:
        if self._shown:
            report()
        else:
            self._kept.append(report)


class InTurn:
    def __init__(self, outer: Progress) -> None:
        self._outer, self._line = outer, deque[_Held]()

    @contextmanager
    def next(self) -> Iterator[Progress]:
        self._line.append(held := _Held(self._outer))
        if len(self._line) == 1:
            held.show()
        try:
            yield held
        finally:
            held.is_over = True
            while self._line and self._line[0].is_over:
                self._line.popleft()
                if self._line:
                    self._line[0].show()
