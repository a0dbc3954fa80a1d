"""The progress of a job, with buttons to stop and resume it. Every page has it, at the foot of the window."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import anywidget
import marimo as mo
import traitlets

from ...core.errors import AnchorlabError
from .. import jobs, site
from . import page
from .controls import Controls

Where = PathLike[str]  # a study, or the folder of those that a job makes


class JobPanel(anywidget.AnyWidget):
    """Cells that call `changes` run again when a job ends or a correction is saved."""

    _esm = page.static("job.js")
    _css = page.static("page.css") + page.static("job.css")
    status = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self.changes, self._announce = mo.state(None, allow_self_loops=True)
        self._job = jobs.running()  # after a reload, it is still there to watch or stop
        self._said: dict[str, str] = {}
        self._show(bool(self._job))
        self.on_msg(self._receive)

    def start(self, title: str, work: jobs.Work, study: Where) -> bool:
        """Whether it started. If not, the panel says why."""
        with self._answering():
            self._job = jobs.start(title, work, Path(study))
            return True
        return False

    def correct(self, what: str, save: Callable[[], object], study: Where) -> None:
        with self._answering():
            if jobs.correct(what, save, Path(study)):
                self._said = {"saved": f"Saved: {what}."}
                self._announce(None)

    def refuse(self, error: AnchorlabError) -> None:
        with self._answering():
            raise error

    @contextmanager
    def _answering(self) -> Iterator[None]:
        """Around what a button does: one of our errors is shown as the reason why nothing happened."""
        before, self._said = self._job, {}
        try:
            yield
        except AnchorlabError as error:
            self._said = {"refused": site.current().explain(error)}
        watching = self.status.get("state") == "running" or self._job is not before
        self._job = jobs.running() or (self._job if watching else None)
        self._show(watching)

    def _receive(self, _: object, message: Any, buffers: object) -> None:
        job = self._job
        if message == "resume" and job and job.study:
            self.start(job.title, job.work, job.study)
            return
        if message == "stop" and job:
            job.stop.set()
        if message == "close":
            self._job, self._said = jobs.running(), {}
        self._show(self.status.get("state") == "running")

    def _show(self, was_running: bool) -> None:
        status = self._job.status() | _named(self._job.study) if self._job else {}
        if was_running and status.get("state") != "running":
            self._announce(None)
        self.status = status | self._said


def _named(path: Path | None) -> dict[str, str]:
    name = path and site.current().name_of(path)
    return {"study": name, "link": page.url("trace", name)} if name else {"study": path.name if path else ""}


def button(
    panel: JobPanel, title: str, work: Callable[..., object], study: Where, fields: Controls | None = None
) -> mo.ui.button:
    """`work` gets a `Progress`, and as keywords the values that `fields` had when the button was pressed."""

    def press(_: object) -> None:
        try:
            values = fields.value if fields else {}
        except AnchorlabError as error:
            panel.refuse(error)
        else:
            panel.start(title, partial(work, **values), study)

    return mo.ui.button(label=title, on_change=press)
