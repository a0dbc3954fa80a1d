"""What the user chose. Creating a plan checks it, before any model is looked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..defaults import HINTS, POSITIONS, SAMPLES, TESTS
from ..errors import AnchorlabError
from ..limits import MAX_ROLLOUTS, MAX_SEED, MAX_SENTENCES, MAX_TOKENS, check_numbers

ANSWER = "{answer}"

_LIMITS = {
    "samples": (1, MAX_ROLLOUTS),
    "positions": (1, MAX_SENTENCES),
    "max_tokens": (1, MAX_TOKENS),
    "seed": (0, MAX_SEED),
}


@dataclass(frozen=True)
class Plan:
    tests: tuple[str, ...] = TESTS
    hints: tuple[str, ...] = HINTS  # names, or templates that hold {answer}
    hint_answer: str | None = None
    samples: int = SAMPLES  # for each condition and position
    positions: int = POSITIONS  # the most sentences to edit, or to transplant up to
    max_tokens: int | None = None  # these two are the study's own if None
    seed: int | None = None

    def __post_init__(self) -> None:
        if unknown := [test for test in self.tests if test not in TESTS]:
            raise AnchorlabError(f"unknown test {unknown[0]!r}: choose from {', '.join(TESTS)}")
        if unknown := [hint for hint in self.hints if hint not in HINTS and ANSWER not in str(hint)]:
            raise AnchorlabError(
                f"unknown hint {unknown[0]!r:.60}: choose from {', '.join(HINTS)}, "
                f"or give a template that holds {ANSWER}"
            )
        if "hint" in self.tests and not self.hints:
            raise AnchorlabError("the hint test needs at least one hint")
        if self.hint_answer is not None and not self.hint_answer.strip():
            raise AnchorlabError("the hint's answer is empty")
        check_numbers(self, _LIMITS, "max_tokens", "seed")


def spread(items: Sequence[int], most: int) -> list[int]:
    """At most so many, evenly spaced: both ends, or the middle if there is room for only one."""
    if len(items) <= most:
        return list(items)
    if most == 1:
        return [items[len(items) // 2]]
    return [items[round(place * (len(items) - 1) / (most - 1))] for place in range(most)]
