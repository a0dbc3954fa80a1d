"""Where the work on each study of a corpus is done: in this process, or on a Ray cluster."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from ..errors import AnchorlabError
from ..models import side_by_side
from ..progress import Progress
from ..resampling import CHECKING, Each
from ..study import Study, Table
from .in_turn import InTurn
from .tasks import Done, Setup, Task

Spread = Callable[[Task], dict[Path, Done]]


@contextmanager
def spreading(setup: Setup, ray: bool | str, workers: int | None, progress: Progress) -> Iterator[Spread]:
    """`ray` is False, True for a cluster on this machine, or a cluster's address."""
    if not ray:
        if workers is not None:
            raise AnchorlabError("a number of workers needs --ray")
        with setup.open(setup, progress) as session:
            yield partial(_here, session)
        return
    if workers is not None and not (isinstance(workers, int) and workers >= 1):
        raise AnchorlabError(f"workers must be a whole number from 1, not {workers}")
    if not all(model.by_name for model in (setup.model, setup.rewriter) if model):
        raise AnchorlabError(
            "Ray's workers load the model themselves: give its name, not a loaded object or hooks"
        )
    if find_spec("ray") is None:
        raise AnchorlabError("--ray needs Ray: pip install 'anchorlab[ray]'")
    from .connection import connection

    # Ray reports a lost worker on standard output, which is where results are printed.
    with redirect_stdout(sys.stderr), connection(None if ray is True else ray):
        from .driver import on_cluster

        unloaded = {"model": replace(setup.model), "rewriter": setup.rewriter and replace(setup.rewriter)}
        yield partial(on_cluster, setup._replace(**cast("dict[str, Any]", unloaded)), workers, progress)


def each_of(spread: Spread, tables: Collection[Table], on_cluster: bool) -> Each:
    """For methods that have no row in which to report a failure. The other studies are still written."""

    def each(
        stage: str,
        work: Callable[..., Any],
        studies: Sequence[Study],
        apart: Mapping[Path, Mapping[str, Any]] = {},
        **arguments: Any,
    ) -> None:
        if on_cluster and stage == CHECKING:
            return
        given = {study.path: {**arguments, **apart.get(study.path, {})} for study in studies}
        done = spread(Task(stage, work, given, tables))
        if failed := [f"{path}: {one.error}" for path, one in done.items() if one.error]:
            raise AnchorlabError(f"{len(failed)} of {len(done)} studies failed, first {failed[0]}")

    return each


def _here(session: Any, task: Task) -> dict[Path, Done]:
    if not task.together:
        return {path: Done(task.work(session, path, **given)) for path, given in task.arguments.items()}
    done, reports = dict.fromkeys(task.arguments, Done()), InTurn(session.progress)

    def work(path: Path) -> None:
        with reports.next() as progress:
            own = replace(session, subject=session.subject.counted_apart(), progress=progress)
            done[path] = Done(task.work(own, path, **task.arguments[path]))

    side_by_side(partial(work, path) for path in task.arguments)
    return done
