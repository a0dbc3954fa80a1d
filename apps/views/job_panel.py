"""The progress of a job, with a button to stop it."""

from typing import Any

import anywidget
import marimo as mo
import traitlets

from .. import jobs
from .page import static


class JobPanel(anywidget.AnyWidget):
    """Cells that read its value run again when a job ends."""

    _esm = static("job.js")
    _css = static("page.css") + static("job.css")
    status = traitlets.Dict().tag(sync=True)
    finished = traitlets.Int(0).tag(sync=True)

    def __init__(self) -> None:
        self.job = jobs.running()  # after a reload, it is still there to watch or stop
        super().__init__(status=self.job.status() if self.job else {})
        self.on_msg(self._receive)

    def start(self, title: str, work: jobs.Work, about: object = None) -> None:
        """`about` stays with the job, for the cells that show what it made."""
        if not (self.job and self.job.running):  # or the page would lose its Stop button
            self.job = jobs.start(title, work)
            self.job.about = about
            self.status = self.job.status()

    def _receive(self, _: object, message: Any, buffers: object) -> None:
        if self.job:
            if message == "stop":
                self.job.stop.set()
            self.status = self.job.status()
            self.send_state("status")  # also if unchanged: the page may have missed it


def button(panel: JobPanel, title: str, work: jobs.Work) -> mo.ui.button:
    return mo.ui.button(label=title, on_change=lambda _: panel.start(title, work))
