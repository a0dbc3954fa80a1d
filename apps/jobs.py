"""Work that a button starts. It runs in a thread, one job at a time, and outlives its page.

Whatever the app writes to a study goes through here. A correction that is made while a job writes to its
study is saved when the job ends, fails or is stopped.
"""

import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from threading import Lock, Thread, current_thread
from typing import Any

from ..core.errors import AnchorlabError, AnchorlabWarning, first_line
from ..core.progress import Cancelled, Progress, time_left
from . import site

Work = Callable[[Progress], object]
_READ_ONLY = "This app is read-only."
_turn = Lock()  # held to start a job, to end one, and to save a correction
_latest: "Job | None" = None


class Job(Progress):
    def __init__(self, title: str, work: Work, study: Path | None = None) -> None:
        super().__init__()
        self.title, self.work, self.study = title, work, study
        self.state = "running"  # and then "done", "stopped" or "failed"
        self.waiting: list[tuple[str, Callable[[], object]]] = []  # corrections, with what each is
        self.thread = Thread(target=self._perform, daemon=True)
        self._written = ""
        self._notes: list[str] = []
        self.start(title)

    @property
    def running(self) -> bool:
        return self.state == "running"

    def start(self, stage: str, total: float | None = None) -> None:
        self._stage, self._total, self._done, self._began = stage, total, 0.0, time.monotonic()
        self._skipped = 0.0
        self._tail: tuple[int, float] | None = None

    def advance(self, units: float = 1) -> None:
        self._done += units

    def skip(self, units: float) -> None:
        self._done, self._skipped = self._done + units, self._skipped + units

    def tail(self, going: int, seconds: float) -> None:
        self._tail = going, seconds

    def text(self, piece: str) -> None:
        self._written += piece

    def note(self, message: str) -> None:
        if (line := site.current().explain(message)) not in self._notes:
            self._notes.append(line)

    tell = note

    def status(self) -> dict[str, Any]:
        share = min(self._done / self._total, 1.0) if self.running and self._total else None
        new, elapsed = self._done - self._skipped, time.monotonic() - self._began
        left = elapsed * max(self._total - self._done, 0) / new if self._total and new > 0 else None
        waiting = [f"To be saved when this job ends: {what}." for what, _ in self.waiting]
        return {
            "title": "Stopping" if self.running and self.stop.is_set() else self._stage,
            "state": self.state,
            "share": share,
            "left": time_left(left, self._tail) if self.running else None,
            "text": "\n".join([self._written * self.running, *self._notes, *waiting]).strip(),
        }

    def _perform(self) -> None:
        state = "failed"
        try:
            self.work(self)
            state, self._stage = "done", f"{self.title}: done"
        except Cancelled:
            state, self._stage = "stopped", "Stopped. What was finished is kept."
        except Exception as error:
            self._stage = _explained(error)
        with _turn:
            for what, save in self.waiting:
                try:
                    save()
                    self.note(f"Saved: {what}.")
                except Exception as error:
                    state = "failed"
                    self.note(f"Not saved: {what}, as {_explained(error)}.")
            self.waiting, self.state = [], state


def start(title: str, work: Work, study: Path | None = None) -> Job:
    """Everything in the app that writes, or that calls a model or a rater, starts here or in `correct`."""
    global _latest
    with _turn:
        if site.current().read_only:
            raise AnchorlabError(_READ_ONLY)
        if busy := running():
            raise AnchorlabError(f"“{title}” was not started, as “{busy.title}” is still running.")
        _latest = Job(title, work, study)
        _latest.thread.start()
        return _latest


def correct(what: str, save: Callable[[], object], study: Path) -> bool:
    """Whether it is saved already. A study has one writer, so it waits for a job that writes there."""
    with _turn:
        if site.current().read_only:
            raise AnchorlabError(_READ_ONLY)
        if (busy := running()) and busy.study and study.is_relative_to(busy.study):
            busy.waiting.append((what, save))
            return False
        save()
        return True


def running() -> Job | None:
    return _latest if _latest and _latest.running else None


def hear_warnings() -> None:
    """A job's warnings go into its notes. Those of a page are dropped, since the page shows them itself."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if not issubclass(category, AnchorlabWarning):
            usual(message, category, *where, **more)
        elif (job := running()) and job.thread is current_thread():
            job.note(str(message))

    warnings.simplefilter("always", AnchorlabWarning)
    warnings.showwarning = show


def unsaved(patience: float) -> list[str]:
    """For when the app ends: stops a job that corrections wait for, and gives those that still do."""
    job, deadline = running(), time.monotonic() + patience
    while job and job.waiting and time.monotonic() < deadline:
        job.stop.set()
        time.sleep(0.05)
    return [what for what, _ in job.waiting] if job else []


def _explained(error: Exception) -> str:
    if isinstance(error, AnchorlabError):
        return site.current().explain(error)
    traceback.print_exception(error)  # nobody else would see it
    return f"{type(error).__name__}: {first_line(error)}"
