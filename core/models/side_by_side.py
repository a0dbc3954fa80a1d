"""Running several works in one thread, so that their draws share a batch and none waits for stragglers.

Each work is a greenlet. It gives way only where it waits for the sampler, so nothing needs a lock, and works
that never wait there simply run in turn.

Up to eight run at once. An error in the model's own step fails all of those under way.
"""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import copy_context
from typing import Protocol, TypeVar, cast

from greenlet import getcurrent, greenlet

_MOST_WORKS = 8  # each holds a trunk, and loses its unfinished rollouts if the run is stopped


class Stepped(Protocol):
    @property
    def has_room(self) -> bool: ...

    def step(self) -> None: ...


S = TypeVar("S", bound=Stepped)


class _Work(greenlet):
    def __init__(self, work: Callable[[], None], batches: dict[object, Stepped]) -> None:
        super().__init__(work)
        self.gr_context, self.batches = copy_context(), batches
        self.batch: Stepped | None = None
        self.can_go_on: Callable[[], bool] = lambda: True


def current_work() -> object:
    return getcurrent()


def shared(owner: object, offered: S) -> S | None:
    """The batch that the works have in common on that sampler. None outside `side_by_side`."""
    if not isinstance(work := getcurrent(), _Work):
        return None
    work.batch = work.batches.setdefault(owner, offered)
    return cast(S, work.batch)


def wait_for(condition: Callable[[], bool]) -> None:
    """While the batch that `shared` gave is stepped. If a step fails, its error is raised here."""
    work = cast(_Work, getcurrent())
    work.can_go_on = condition
    cast(greenlet, work.parent).switch()


def side_by_side(works: Iterable[Callable[[], None]]) -> None:
    """The next begins whenever the batch has room. An exception that leaves one is raised in all."""
    batches: dict[object, Stepped] = {}
    waiting, begun = deque(works), list[_Work]()
    try:
        while waiting or begun:
            if ready := [work for work in begun if work.can_go_on()]:
                ready[0].switch()
            elif waiting and len(begun) < _MOST_WORKS and all(each.has_room for each in batches.values()):
                begun.append(_Work(waiting.popleft(), batches))
            else:
                _step(cast(Stepped, begun[0].batch), batches, begun)
            begun = [work for work in begun if not work.dead]
    except BaseException as error:
        for work in filter(None, begun):
            with suppress(BaseException):  # each stores what it has, and lets go of its study
                work.throw(error)
        raise


def _step(batch: Stepped, batches: dict[object, Stepped], begun: list[_Work]) -> None:
    try:
        batch.step()
    except Exception as error:
        del batches[next(owner for owner, each in batches.items() if each is batch)]
        for work in [work for work in begun if work.batch is batch]:
            work.throw(error)
