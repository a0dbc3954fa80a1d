"""Everything the user chooses about unlearning."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

from .. import limits
from ..defaults import CAPABILITY, EPOCHS, HELD_OUT, LEARNING_RATE, NPO, OBJECTIVES, REGENERATE, SWEEP
from ..errors import AnchorlabError
from ..limits import check_numbers, listed, whole_number
from ..problems import Problem

_LIMITS = {
    "epochs": (1, 1000),
    "steps": (1, 10**6),
    "controls": (0, 10**6),
    "num_held_out": (0, 10**6),
    "num_capability": (1, 10**6),
    "max_tokens": (1, limits.MAX_TOKENS),
    "seed": (0, limits.MAX_SEED),
}


@dataclass(frozen=True)
class UnlearningPlan:
    """Creating one checks it."""

    learning_rate: float = LEARNING_RATE
    epochs: int = EPOCHS
    steps: int | None = None  # at most so many of each trace, drawn at random
    sentences: tuple[int, ...] | None = None  # only among these
    controls: int | None = None  # at most so many of the steps get a control
    held_out: tuple[Problem, ...] | None = None  # None: those that ship with the package
    num_held_out: int = HELD_OUT
    capability: tuple[Problem, ...] | None = None  # None: the held-out questions
    num_capability: int = CAPABILITY
    regenerate: str = REGENERATE[0]
    max_tokens: int | None = None
    every_epoch: bool = False
    seed: int = 0
    objective: str = NPO

    def __post_init__(self) -> None:
        # These go into keys, which numpy's numbers cannot.
        object.__setattr__(self, "learning_rate", checked_rate(self.learning_rate))
        check_numbers(self, _LIMITS, "steps", "controls", "max_tokens")
        if self.sentences is not None:
            if not self.sentences:
                raise AnchorlabError("the list of sentences is empty")
            chosen = tuple(whole_number("a sentence", each, 0, 10**6) for each in self.sentences)
            object.__setattr__(self, "sentences", chosen)
        if self.objective not in OBJECTIVES:
            raise AnchorlabError(
                f"the objective must be {' or '.join(OBJECTIVES)}, not {self.objective!r:.40}"
            )
        if self.regenerate not in REGENERATE:
            raise AnchorlabError(f"regenerate must be {', '.join(REGENERATE)}, not {self.regenerate!r}")
        if self.regenerate == "flipped" and self.every_epoch:
            raise AnchorlabError("to check every epoch, regenerate all or none: a flip is known only later")


def checked_rate(rate: object) -> float:
    if not (isinstance(rate, Real) and 0 <= float(rate) <= 1):
        raise AnchorlabError(f"a learning rate must be a number from 0 to 1, such as 1e-5, not {rate!r}")
    return float(rate)


def rates_to_try(
    calibrate: bool | Iterable[float], learning_rate: float | None, num_held_out: int
) -> list[float]:
    if calibrate is False:
        return []
    if learning_rate is not None:
        raise AnchorlabError("give a learning rate or calibrate one, not both")
    if num_held_out == 0:
        raise AnchorlabError("calibration needs held-out questions")
    if not (rates := SWEEP if calibrate is True else listed(calibrate)):
        raise AnchorlabError("the list of learning rates to try is empty")
    return sorted(set(map(checked_rate, rates)))
