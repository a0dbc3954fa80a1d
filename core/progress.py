"""How long jobs report, and how they are stopped."""

from dataclasses import dataclass, field
from threading import Event

from .errors import warn


class Cancelled(Exception):
    """The job was asked to stop. Everything it finished is in the memo store."""


@dataclass
class Progress:
    """Reports nothing but warnings. The command line and the app subclass it."""

    stop: Event = field(default_factory=Event)

    def start(self, stage: str, total: float | None = None) -> None:
        """A new stage of `total` units begins, and ends the one before."""

    def advance(self, units: float = 1) -> None:
        """Part of the current stage is done."""

    def skip(self, units: float) -> None:
        """Part of the current stage was done before, so it says nothing about the speed."""
        self.advance(units)

    def drew(self, tokens: int) -> None:
        """Generations that are still going have grown by so many tokens in all."""

    def recalled(self, tokens: int) -> None:
        """The next generation to arrive is from the memo store, and has so many tokens."""

    def tail(self, going: int, seconds: float) -> None:
        """The stage waits for its last rollouts, which take about so long if they run to the token limit."""

    def text(self, piece: str) -> None:
        """More of the trace has been written."""

    def tell(self, message: str) -> None:
        """Something of interest that is no cause for concern, such as what was spent."""

    def note(self, message: str) -> None:
        """Something the user must know about the result."""
        warn(message)

    def check(self) -> None:
        """Called between units of work: raises once another thread has set `stop`."""
        if self.stop.is_set():
            raise Cancelled


class Relay(Progress):
    """Passes every report on."""

    def __init__(self, outer: Progress) -> None:
        super().__init__(outer.stop)
        self._outer = outer
        passed = "start", "advance", "skip", "tail", "text", "tell", "note"
        vars(self).update({name: getattr(outer, name) for name in passed})

    def drew(self, tokens: int) -> None:
        self._outer.drew(tokens)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def time_left(usual: float | None, tail: tuple[int, float] | None) -> str | None:
    """`usual` is by the speed so far, which is no guide once there is a `tail`."""
    if tail:
        return f"{tail[0]:,} still going, up to {duration(tail[1])} left"
    return f"about {duration(usual)} left" if usual else None
