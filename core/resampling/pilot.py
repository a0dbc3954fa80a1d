"""A few of a long run's own rollouts, drawn first, to say what the rest will cost and whether it is futile.

They wait in the memo store, where the run then finds them.

A run of 100 rollouts or more has a pilot of 32 to 256. It warns if the model always gives one answer, none,
or never the right one.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import count_of
from ..outcomes import NO_ANSWER, idle_actions
from ..progress import Progress, Relay, duration
from .extending import Extension, Place

_LONG = 100  # rollouts
_LEAST, _MOST = 32, 256
_STRAGGLERS = 1 / 8  # of the pilot
_ENOUGH_TO_WARN = 10


class Forecast(NamedTuple):
    """Of what is left to draw after the pilot."""

    rollouts: int
    tokens: int
    seconds: tuple[float, float] | None  # two estimates, the lower first; None if the pilot was cached

    def __str__(self) -> str:
        return f"Drawing {count_of(self.rollouts, 'more rollout')}: {self.cost}"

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


def fly(
    extension: Extension, places: Sequence[Place], is_all: bool
) -> tuple[Callable[[int, int], Forecast], pd.DataFrame]:
    """Draws the pilot. The forecast is for so many more rollouts, in so many rounds.

    Unless it `is_all` of its round, its last few are left to the run, whose batch they will share.
    """
    drawer, rollouts = extension.drawer(), extension.draws(places)
    draws, before = [*rollouts, *extension.draws(places, forced=True)], drawer.subject.generated_tokens

    def is_enough() -> bool:
        return not is_all and 0 < len(draws) - len(drawer.drawn) <= _STRAGGLERS * len(places)

    drawer.progress = clock = _Clock(drawer.progress, is_enough)
    with suppress(_Enough):
        drawer.draw(draws, "Pilot")
    rows, steps = drawer.rows([draw for draw in draws if draw in drawer.drawn]), clock.steps()
    # If none has ended, the store held all but the stragglers, and their one step tells nothing of the speed.
    ended = drawer.subject.generated_tokens - before
    drawn = max(ended, clock.tokens) if ended else 0
    # A straggler is taken to go on for as long again, if the limit lets it.
    reached, left = rows["num_tokens"].max(), len(draws) - len(rows)
    whole = max(drawn, rows["num_tokens"].sum() + left * reached)
    whole += left * min(reached, drawer.sampling.max_tokens - reached)

    def forecast(count: int, num_rounds: int) -> Forecast:
        tokens = round(whole * count / len(places))
        return Forecast(count, tokens, extrapolate(steps, tokens / drawn, num_rounds) if drawn else None)

    return forecast, drawer.rows([draw for draw in rollouts if draw in drawer.drawn])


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


class _Enough(Exception):
    pass


class _Clock(Relay):
    """Notes when each decoding step ends, and stops the sampler. A server has no steps, and is waited for."""

    def __init__(self, outer: Progress, is_enough: Callable[[], bool]) -> None:
        super().__init__(outer)
        self._began, self._is_enough, self.tokens = time.monotonic(), is_enough, 0
        self._ends: list[float] = []

    def drew(self, tokens: int) -> None:
        self._ends.append(time.monotonic())
        self.tokens += tokens
        if self._is_enough():
            raise _Enough

    def steps(self) -> list[float]:
        """In seconds, without the first, which waits for the weights. A server's work is one long step."""
        return np.diff(self._ends).tolist() or [time.monotonic() - self._began]
