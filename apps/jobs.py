"""Work that a button starts. It runs in a thread, one job at a time, and outlives its page."""

import time
import traceback
from collections.abc import Callable
from itertools import count
from threading import Lock, Thread
from typing import Any

from ..core.errors import AnchorlabError, first_line
from ..core.progress import Cancelled, Progress, time_left
from . import site

Work = Callable[[Progress], object]
_numbers = count(1)
_starting = Lock()
_latest: "Job | None" = None


class Job(Progress):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.number, self.title, self.running, self.failed = next(_numbers), title, True, False
        self.about: object = None
        self._stage, self._written = title, ""
        self._notes: list[str] = []
        self.start(title)

    def start(self, stage: str, total: float | None = None) -> None:
        self._stage, self._total, self._done, self._began = stage, total, 0.0, time.monotonic()
        self._tail: tuple[int, float] | None = None

    def advance(self, units: float = 1) -> None:
        self._done += units

    def tail(self, going: int, seconds: float) -> None:
        self._tail = going, seconds

    def text(self, piece: str) -> None:
        self._written += piece

    def note(self, message: str) -> None:
        self._notes.append(message)

    tell = note

    def fail(self, message: str) -> None:
        self._stage, self.failed, self.running = message, True, False

    def status(self) -> dict[str, Any]:
        share = min(self._done / self._total, 1.0) if self.running and self._total else None
        left = share and (time.monotonic() - self._began) * (1 - share) / share
        return {
            "number": self.number,
            "title": "Stopping" if self.running and self.stop.is_set() else self._stage,
            "running": self.running,
            "failed": self.failed,
            "share": share,
            "left": time_left(left, self._tail) if self.running else None,
            "text": "\n".join([self._written * self.running, *self._notes]).strip(),
        }

    def perform(self, work: Work) -> None:
        try:
            work(self)
            self._stage = f"{self.title}: done"
        except Cancelled:
            self._stage = "Stopped. What was finished is kept, and starting again resumes from there."
        except AnchorlabError as error:
            self.fail(site.current().explain(error))
        except Exception as error:  # nobody else would see it
            traceback.print_exc()
            self.fail(f"{type(error).__name__}: {first_line(error)}")
        finally:
            self.running = False


def start(title: str, work: Work) -> Job:
    """Everything in the app that writes, or that calls a model or a rater, starts here."""
    global _latest
    job = Job(title)
    with _starting:
        if site.current().read_only:
            job.fail("This app is read-only.")
        elif busy := running():
            job.fail(f"Another job is still running: {busy.title}.")
        else:
            _latest = job
            Thread(target=job.perform, args=[work], daemon=True).start()
    return job


def running() -> Job | None:
    return _latest if _latest and _latest.running else None
