"""Where the work on each study of a corpus is done: in this process, or on a Ray cluster."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

from .core.errors import AnchorlabError
from .core.progress import Progress
from .core.study import Table


class Setup(NamedTuple):
    """`open(model, options)` gives a session: a model and its judges, kept for many studies.

    A session's `subject.record` says which model it has. Each worker puts its own `cache` and `progress`
    into the options.
    """

    open: Callable[[Any, Any], AbstractContextManager[Any]]
    model: Any
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Task:
    """`work(session, folder, **arguments)` for each folder. Arguments and result are JSON."""

    stage: str
    work: Callable[..., Any]
    arguments: Mapping[Path, dict[str, Any]]
    tables: Collection[Table] | None = None  # all that it reads or writes
    is_final: Callable[[Any], bool] = lambda _: True  # False for a result that the next run should try again


class Done(NamedTuple):
    value: Any = None
    error: str | None = None  # only from a cluster: in this process, an exception ends the task
    earlier: bool = False  # skipped, with the value from an earlier run


Spread = Callable[[Task], dict[Path, Done]]


@contextmanager
def spreading(setup: Setup, ray: bool | str, workers: int | None, progress: Progress) -> Iterator[Spread]:
    """`ray` is False, True for a cluster on this machine, or a cluster's address."""
    if not ray:
        if workers is not None:
            raise AnchorlabError("a number of workers needs --ray")
        with setup.open(setup.model, {**setup.options, "progress": progress}) as session:
            yield partial(_here, session)
        return
    if workers is not None and not (isinstance(workers, int) and workers >= 1):
        raise AnchorlabError(f"workers must be a whole number from 1, not {workers}")
    if not all(isinstance(x, str | PathLike | None) for x in (setup.model, setup.options.get("tokenizer"))):
        raise AnchorlabError("Ray's workers load the model themselves: give its name, not a loaded object")
    if find_spec("ray") is None:
        raise AnchorlabError('Ray is not installed: in the checkout, run pip install ".[ray]"')
    from ._ray import connection

    # Ray reports a lost worker on standard output, which is where results are printed.
    with redirect_stdout(sys.stderr), connection(None if ray is True else ray):
        from ._cluster import on_cluster

        options = {name: _plain(value) for name, value in setup.options.items() if name != "progress"}
        yield partial(on_cluster, Setup(setup.open, _plain(setup.model), options), workers, progress)


def values(done: Mapping[Path, Done]) -> list[Any]:
    """For commands that have no row in which to report a failure. The other studies are already written."""
    if failed := {path: one.error for path, one in done.items() if one.error}:
        path, error = next(iter(failed.items()))
        raise AnchorlabError(f"{len(failed)} of {len(done)} studies failed, first {path}: {error}")
    return [one.value for one in done.values()]


def _here(session: Any, task: Task) -> dict[Path, Done]:
    return {path: Done(task.work(session, path, **given)) for path, given in task.arguments.items()}


def _plain(value: Any) -> Any:
    return fspath(value) if isinstance(value, PathLike) else value
