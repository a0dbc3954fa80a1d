"""What New run was asked to do. It is written down, so that a run can be resumed after the app restarts.

Orders and uploads lie beside the memo store and not among the studies, which may come from anyone: an order
names a server, and resuming it sends the user's key there.
"""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from .._running import run, run_problems, run_samples
from .._study import Study
from ..core.address import Address
from ..core.errors import AnchorlabError, count_of
from ..core.memo import digest
from ..core.progress import Progress
from ..core.study import find_studies, replace_file
from ..core.traces.samples import safe_name
from . import jobs, site

EVERY_SAMPLE = "all"
Source = Literal["question", "transcript", "problems"]


class Order(BaseModel):
    model_config = ConfigDict(frozen=True)

    source: Source
    question: str
    model: str
    file: Path | None = None
    options: dict[str, Any]  # the run's other keywords. The base URL is without its password
    plan: dict[str, int] = {"rollouts": 0}  # or a search
    finished: bool = False

    @property
    def name(self) -> str:
        """The same choices give the same name, so running again tops a study up."""
        words = re.findall(r"[a-z0-9]{1,12}", (self.file.stem if self.file else self.question).lower())[:4]
        brought = [self.source, self.file.parent.name] if self.file else []
        return "-".join([*words, digest([self.question, self.model, self.options, *brought])[:6]])

    @property
    def folder(self) -> Path:
        """Of its study, or of its studies."""
        return site.current().home_of_new / self.name

    @property
    def title(self) -> str:
        if "search" in self.plan:
            return "Searching"
        return "Resampling" if self.plan["rollouts"] else "Getting the trace" + "s" * self.many

    @property
    def many(self) -> bool:
        return self.source == "problems" or self.options.get("sample") == EVERY_SAMPLE

    def studies(self) -> list[Study]:
        return [Study(path) for path in find_studies(self.folder)]

    def perform(self, progress: Progress, base_url: str = "") -> None:
        """`base_url` is as typed. It lends its password if it is the order's address."""
        options = self.options | self.plan | {"out": self.folder, "progress": progress}
        with suppress(AnchorlabError):
            if Address.of_subject(base_url).url == options.get("base_url"):
                options["base_url"] = base_url
        self._record(finished=False)
        progress.start(f"Loading {self.model}")
        try:
            self._run(options)
        except AnchorlabError:
            if not find_studies(self.folder):  # there is nothing to resume
                self.forget()
            raise
        self._record(finished=True)

    def forget(self) -> None:
        _order_file(self.name).unlink(missing_ok=True)

    def _run(self, options: dict[str, Any]) -> None:
        if not (self.many and self.file):
            run(self.question or None, self.model, trace=self.file, **options)
            return
        table = (run_problems if self.source == "problems" else run_samples)(self.file, self.model, **options)
        if len(failed := table[table["status"] == "failed"]):
            first, runs = failed.iloc[0], count_of(len(table), "run")
            raise AnchorlabError(f"{len(failed):,} of {runs} failed, first {first['id']}: {first['error']}")

    def _record(self, finished: bool) -> None:
        _write(
            _order_file(self.name), self.model_copy(update={"finished": finished}).model_dump_json().encode()
        )


def named(name: str | None) -> Order | None:
    """A name from a URL is only ever looked up."""
    return next((order for order in _recorded() if order.name == name), None)


def unfinished() -> list[Order]:
    """Stopped, failed, or cut short with the app."""
    busy = jobs.running()
    return [order for order in _recorded() if not (order.finished or (busy and busy.study == order.folder))]


def keep_upload(name: str, content: bytes) -> Path:
    """Its suffix stays, since that says how to read it."""
    given = Path(name)
    file = site.current().uploads / hashlib.sha256(content).hexdigest()[:16] / safe_name(given.stem)
    _write(file := Path(f"{file}{re.sub(r'[^.A-Za-z0-9]', '', given.suffix)[:12]}"), content)
    return file


def _recorded() -> list[Order]:
    found = []
    for file in sorted(_order_file("*").parent.glob("*.json")):
        with suppress(OSError, ValidationError):
            found.append(Order.model_validate_json(file.read_bytes()))
    return found


def _order_file(name: str) -> Path:
    return (
        site.current().uploads.with_name("orders")
        / digest(str(site.current().home_of_new))[:16]
        / f"{name}.json"
    )


def _write(file: Path, content: bytes) -> None:
    with suppress(OSError):  # writing into it says what is wrong
        file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(file, lambda partial: partial.write_bytes(content))
