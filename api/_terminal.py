"""Progress on standard error: a bar with the time left on a terminal, occasional lines elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from .core.errors import printable
from .core.progress import Progress, time_left

_LOG_SECONDS = 15


class TerminalProgress(Progress):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bar: bars.Progress | None = None
        self._mid_line = False
        self._logged = 0.0
        self._tail: tuple[int, float] | None = None

    def start(self, stage: str, total: float | None = None) -> None:
        self.end()
        if total is None:
            self._console.print(f"{printable(stage)}...", style="bold")
            return
        self._bar = bars.Progress(
            bars.TextColumn("{task.description}", style="bold", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.fields[left]}"),
            console=self._console,
            refresh_per_second=2,
            speed_estimate_period=600,  # rollouts finish in waves
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task(printable(stage), total=total, left="")
        self._tail = None
        self._bar.advance(self._task, 0)  # so that the wait for the first wave counts towards the speed
        self._bar.start()
        self._logged = time.monotonic()

    def advance(self, units: float = 1) -> None:
        if self._bar is None:
            return
        self._bar.advance(self._task, units)
        task = self._bar.tasks[0]
        task.fields["left"] = left = time_left(task.time_remaining, self._tail) or ""
        if self._bar.disable and time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            self._console.print(f"{task.description}: {task.percentage:.0f}%{left and ', '}{left}")

    def skip(self, units: float) -> None:
        if self._bar is not None:
            self._bar.tasks[0].completed += units

    def tail(self, going: int, seconds: float) -> None:
        self._tail = going, seconds
        self.advance(0)

    def text(self, piece: str) -> None:
        self._console.print(printable(piece), end="", style="dim")
        self._mid_line = True

    def tell(self, message: str) -> None:
        self._end_line()
        self._console.print(printable(message))

    def note(self, message: str) -> None:
        self._end_line()
        super().note(message)

    def end(self) -> None:
        self._end_line()
        if self._bar and not self._bar.disable:
            self._bar.update(self._task, left="")
            self._bar.stop()
        self._bar = None

    def _end_line(self) -> None:
        if self._mid_line:
            self._console.print()
            self._mid_line = False


@contextmanager
def reporting(progress: bool | Progress) -> Iterator[Progress]:
    """The public functions take True or False; the app passes its own reporter."""
    if progress is not True:
        yield progress or Progress()
        return
    terminal = TerminalProgress()
    try:
        yield terminal
    finally:
        terminal.end()
