"""What runs on a Ray worker: one session, and a scratch copy of each study that it is given."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil
import ray

from ..errors import first_line, memory_explained
from ..progress import Progress
from ..version import VERSION
from .connection import Share
from .tasks import Setup
from .transfer import Parcel, deliver, pack, stamps


class Reply(NamedTuple):
    value: Any = None
    error: str | None = None
    notes: tuple[str, ...] = ()
    home: Path | None = None  # the study's folder on the driver
    written: Parcel | None = None


@dataclass
class _Notes(Progress):
    notes: list[str] = field(default_factory=list)

    def note(self, message: str) -> None:
        self.notes.append(message)


class Actor:
    def __init__(self, setup: Setup, driver_node: str | None, share: Share) -> None:
        self._progress, self._open, context = _Notes(), ExitStack(), ray.get_runtime_context()
        self._scratch = Path(context.get_temp_dir())
        if context.get_node_id() != driver_node:
            # SQLite must not be shared over a network, so every other machine keeps a store of its own.
            setup = setup._replace(
                cache=os.environ.get("ANCHORLAB_WORKER_CACHE") or self._scratch / "anchorlab-cache"
            )
        if not share.gpus and setup.model.memory_gib is None and not setup.model.base_url:
            # Each would otherwise take most of what is free. Half is left for the weights.
            node = next(node for node in ray.nodes() if node["NodeID"] == context.get_node_id())
            free = psutil.virtual_memory().available * share.cpus / node["Resources"]["CPU"]
            setup = setup._replace(model=replace(setup.model, memory_gib=free / 2**31))
        self._setup = setup

    @cached_property
    def _session(self) -> Any:
        return self._open.enter_context(self._setup.open(self._setup, self._progress))

    def identity(self) -> Reply:
        """What must be the same on every worker for their results to belong together."""
        try:
            record = self._session.subject.record
        except Exception as error:
            return Reply(error=first_line(error))
        return Reply({"anchorlab": VERSION, "model": record.fingerprint, "dtype": record.dtype})

    def work(
        self, work: Callable[..., Any], home: Path, parcel: Parcel, arguments: dict[str, Any], identity: Any
    ) -> Reply:
        if (own := self.identity()).error:
            return own._replace(home=home)
        if differing := [name for name in identity if own.value[name] != identity[name]]:
            return Reply(error=f"the workers differ in their {differing[0]}", home=home)
        with TemporaryDirectory(dir=self._scratch) as scratch:
            folder = Path(scratch, home.name or "study")
            deliver(folder, parcel, {})
            value = error = None
            try:
                with memory_explained():
                    value = work(self._session, folder, **arguments)
            except Exception as failure:  # what it wrote before failing still goes back
                error = first_line(failure).replace(str(folder), str(home))
            after = pack(folder, stamps(folder))
        written = {name: content for name, content in after.items() if content != parcel.get(name)}
        notes = tuple(note.replace(str(folder), str(home)) for note in self._progress.notes)
        self._progress.notes.clear()
        if isinstance(value, dict) and value.get("error"):
            value["error"] = value["error"].replace(str(folder), str(home))
        return Reply(value, error, notes, home, written)
