"""What is to be done for each of many studies, and what came of it."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..models import Model
from ..progress import Progress
from ..study import Location, Table


class Setup(NamedTuple):
    """What a process needs to have a session of its own: `open(setup, progress)` gives it."""

    open: Callable[["Setup", Progress], AbstractContextManager[Any]]
    model: Model
    rater: str | None = None
    rewriter: Model | None = None
    cache: Location | None = None
    precise: bool = False  # see `Model.open`


@dataclass(frozen=True)
class Task:
    """`work(session, folder, **arguments)` for each folder. Its result is JSON."""

    stage: str
    work: Callable[..., Any]
    arguments: Mapping[Path, dict[str, Any]]
    tables: Collection[Table] | None = None  # all that it reads or writes
    is_final: Callable[[Any], bool] = lambda value: value is not False  # else the next run tries again
    together: bool = False  # in this process, the folders' draws share the sampler's batch


class Done(NamedTuple):
    value: Any = None
    error: str | None = None  # only from a cluster: in this process, an exception ends the task
    earlier: bool = False  # skipped, with the value from an earlier run
