"""Studies go out to Ray's actors and come back. Ray places and restarts them; only the driver writes.

A study whose worker dies is tried three more times. Workers that differ in their weights, dtype or version of
anchorlab are refused.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util import ActorPool
from ray.util.client import ray as client

from ..errors import AnchorlabError, count_of, first_line
from ..memo import Memo
from ..progress import Progress
from .connection import divide
from .ledger import Ledger
from .tasks import Done, Setup, Task
from .transfer import Stamps, deliver, pack, stamps
from .worker import Actor, Reply

_RETRIES = 3  # of one study, after the worker that had it died
_POLL_SECONDS = 1


def on_cluster(setup: Setup, workers: int | None, progress: Progress, task: Task) -> dict[Path, Done]:
    if not task.arguments:
        return {}
    with (
        Memo(setup.cache) as memo,
        _actors(setup._replace(cache=memo.folder), workers, task) as actors,
    ):
        progress.start(f"Starting {count_of(len(actors), 'worker')}")
        identity = _identity(actors, progress)
        ledger = Ledger(memo, setup, task, identity)
        done = {path: earlier for path in task.arguments if (earlier := ledger.get(path))}
        waiting = [path for path in task.arguments if path not in done]
        if done:
            progress.tell(f"{len(done)} of {len(task.arguments)} are already finished.")
        progress.start(task.stage, len(waiting))
        sent: dict[Path, Stamps] = {}

        def send(actor: Any, path: Path) -> Any:  # called once an actor is free, so few studies are in memory
            sent[path] = stamps(path, task.tables)
            return actor.work.remote(task.work, path, pack(path, sent[path]), task.arguments[path], identity)

        pool, crash = ActorPool(actors), ""
        for path in waiting:
            pool.submit(send, path)
        while pool.has_next():
            progress.check()
            while pool.has_free():  # an actor whose machine was lost restarts in the room that this leaves
                ray.kill(pool.pop_idle())
            try:
                reply = pool.get_next_unordered(_POLL_SECONDS)
            except TimeoutError:
                continue
            except RayError as error:
                crash = first_line(error)
            else:
                done[reply.home] = _receive(reply, reply.home, sent[reply.home], progress)
                ledger.set(reply.home, done[reply.home])
            progress.advance()
    lost = Done(error=f"its worker kept dying, perhaps for want of memory: {crash}")
    return {path: done.get(path, lost) for path in task.arguments}


@contextmanager
def _actors(setup: Setup, workers: int | None, task: Task) -> Iterator[list[Any]]:
    use_gpus = setup.model.device != "cpu" and not setup.model.base_url
    share = divide([node["Resources"] for node in ray.nodes() if node["Alive"]], workers, use_gpus)
    remote: Any = ray.remote(
        num_cpus=share.cpus, num_gpus=share.gpus, max_restarts=-1, max_task_retries=_RETRIES
    )(Actor)
    node = None if client.is_connected() else ray.get_runtime_context().get_node_id()
    actors = [remote.remote(setup, node, share) for _ in range(min(share.workers, len(task.arguments)))]
    try:
        yield actors
    finally:
        for actor in actors:
            with suppress(RayError, ConnectionError):
                ray.kill(actor)


def _identity(actors: Sequence[Any], progress: Progress) -> dict[str, str]:
    """Of the first worker that is ready. The driver itself needs neither the model nor a GPU."""
    asked = [actor.identity.remote() for actor in actors]
    while not (ready := ray.wait(asked, timeout=_POLL_SECONDS)[0]):
        progress.check()
    try:
        reply: Any = ray.get(ready[0])
    except RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise AnchorlabError(
            f"a worker could not start; is this anchorlab installed there? {cause}"
        ) from error
    if reply.error:
        raise AnchorlabError(reply.error)
    return dict(reply.value)


def _receive(reply: Reply, home: Path, sent: Stamps, progress: Progress) -> Done:
    for note in reply.notes:
        progress.note(f"{home.name}: {note}")
    try:
        deliver(home, reply.written or {}, sent)
    except AnchorlabError as error:
        return Done(error=first_line(error))
    return Done(reply.value, reply.error)
