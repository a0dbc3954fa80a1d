"""A few of a long run's own rollouts, drawn first, to say what the rest will cost and whether it is futile.

They wait in the memo store, where the run then finds them.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..outcomes import NO_ANSWER, idle_actions
from ..progress import Progress, Relay, duration
from .extending import Extension, Place

_LONG = 100  # rollouts
_LEAST, _MOST = 32, 256
_ENOUGH_TO_WARN = 10


class Forecast(NamedTuple):
    """Of what is left to draw after the pilot."""

    rollouts: int
    tokens: int
    seconds: tuple[float, float] | None  # two estimates, the lower first; None if the pilot was cached

    def __str__(self) -> str:
        return f"Drawing {self.rollouts:,} more rollouts: {self.cost}"

    @property
    def cost(self) -> str:
        start = f"about {float(f'{self.tokens:.2g}'):,.0f} tokens"
        if self.seconds is None:
            return f"{start}, less what the cache holds"
        return f"{start} and {' to '.join(dict.fromkeys(map(duration, self.seconds)))}"


def choose(this_round: set[Place], in_all: int) -> list[Place]:
    """A tenth of the run, spread evenly over its first round; none where that would only slow a short run."""
    places, size = sorted(this_round), min(max(in_all // 10, _LEAST), _MOST)
    if len(places) <= 2 * size:  # the round itself is the pilot, at no extra cost
        return places if len(places) < in_all else []
    if in_all < _LONG:
        return []
    return [places[int((step + 0.5) * len(places) / size)] for step in range(size)]


def fly(extension: Extension, places: Sequence[Place]) -> tuple[Callable[[int, int], Forecast], pd.DataFrame]:
    """Draws the pilot. The forecast is for so many more rollouts, in so many rounds."""
    drawer = extension.drawer()
    drawer.progress, before = (clock := _Clock(drawer.progress)), drawer.subject.generated_tokens
    rows = drawer.draw([*extension.draws(places), *extension.draws(places, forced=True)], "Pilot")
    drawn, steps = drawer.subject.generated_tokens - before, clock.steps()

    def forecast(rollouts: int, num_rounds: int) -> Forecast:
        tokens = round(max(drawn, rows["num_tokens"].sum()) * rollouts / len(places))
        return Forecast(rollouts, tokens, extrapolate(steps, tokens / drawn, num_rounds) if drawn else None)

    return forecast, rows[: len(places)]


def extrapolate(steps: Sequence[float], scale: float, num_rounds: int) -> tuple[float, float]:
    """Seconds for `scale` times the tokens of a pilot whose decoding steps took so long each.

    A step costs something however few rollouts share it. If each round fits in one batch, that part is paid
    once per round; if batches can be no fuller than the pilot's, it grows with the tokens like the rest.
    """
    total = sum(steps)
    fixed = float(np.quantile(steps, 0.05)) * len(steps) if len(steps) > 1 else 0.0
    in_one_batch, in_proportion = fixed * num_rounds + (total - fixed) * scale, total * scale
    return min(in_one_batch, in_proportion), max(in_one_batch, in_proportion)


def futility(groups: "pd.Series[str]", target: str | None, actions: bool = False) -> str | None:
    """Why rollouts with these answer groups can show no anchor, if so."""
    if len(groups) < _ENOUGH_TO_WARN:
        return None
    if actions:
        return idle_actions(groups, target)
    answers = groups[groups != NO_ANSWER]
    if answers.empty:
        return f"None of {len(groups):,} rollouts gives an answer, so no anchor can be found."
    if groups.nunique() == 1:
        return (
            f"All {len(groups):,} rollouts give the same answer ({answers.iloc[0]:.40}), so no anchor can be "
            "found. Try a question that the model solves only some of the time."
        )
    if target is not None and not (groups == target).any():
        return (
            f"None of {len(groups):,} rollouts reaches the answer {target:.40}, so no anchor can be found. "
            "Try a question that the model solves some of the time."
        )
    return None


class _Clock(Relay):
    """Notes when each decoding step ends."""

    def __init__(self, outer: Progress) -> None:
        super().__init__(outer)
        self._began = time.monotonic()
        self._ends: list[float] = []

    def drew(self, tokens: int) -> None:
        self._ends.append(time.monotonic())

    def steps(self) -> list[float]:
        """In seconds, without the first, which waits for the weights. A server's work is one long step."""
        return np.diff(self._ends).tolist() or [time.monotonic() - self._began]
