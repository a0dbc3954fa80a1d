"""Everything the user chooses about unlearning. The command line reads this, so it imports little."""

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

from .. import limits
from ..defaults import CAPABILITY, EPOCHS, HELD_OUT, LEARNING_RATE, REGENERATE
from ..errors import AnchorlabError
from ..limits import whole_number

if TYPE_CHECKING:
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
class Plan:
    """Creating one checks it."""

    learning_rate: float = LEARNING_RATE
    epochs: int = EPOCHS
    steps: int | None = None  # at most so many of each trace, drawn at random
    sentences: tuple[int, ...] | None = None  # only among these
    controls: int | None = None  # at most so many of the steps get a control
    held_out: "tuple[Problem, ...] | None" = None  # None: those that ship with the package
    num_held_out: int = HELD_OUT
    capability: "tuple[Problem, ...] | None" = None  # None: the held-out questions
    num_capability: int = CAPABILITY
    regenerate: str = REGENERATE[0]
    max_tokens: int | None = None
    every_epoch: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        # These go into keys, which numpy's numbers cannot.
        object.__setattr__(self, "learning_rate", checked_rate(self.learning_rate))
        for name, bounds in _LIMITS.items():
            if (value := getattr(self, name)) is not None or getattr(Plan, name) is not None:
                object.__setattr__(self, name, whole_number(name, value, *bounds))
        if self.sentences is not None:
            if not self.sentences:
                raise AnchorlabError("the list of sentences is empty")
            chosen = tuple(whole_number("a sentence", each, 0, 10**6) for each in self.sentences)
            object.__setattr__(self, "sentences", chosen)
        if self.regenerate not in REGENERATE:
            raise AnchorlabError(f"regenerate must be {', '.join(REGENERATE)}, not {self.regenerate!r}")
        if self.regenerate == "flipped" and self.every_epoch:
            raise AnchorlabError("to check every epoch, regenerate all or none: a flip is known only later")


def checked_rate(rate: object) -> float:
    if not (isinstance(rate, Real) and 0 <= float(rate) <= 1):
        raise AnchorlabError(f"a learning rate must be a number from 0 to 1, such as 1e-5, not {rate!r}")
    return float(rate)
