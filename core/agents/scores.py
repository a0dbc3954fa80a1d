"""A task's scores as outcomes from 0 to 1.

A score may be C, I, P (0.5), N, yes, no, true, false or a number. Every scorer that gives such values is
stored.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..errors import AnchorlabError

_WORDS = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}


def flattened(scores: Mapping[str, Any]) -> dict[str, Any]:
    """A score with several parts gives an outcome for each, named SCORER.PART."""
    flat: dict[str, Any] = {}
    for name, value in scores.items():
        flat |= (
            {f"{name}.{part}": each for part, each in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    return flat


def number_of(name: str, value: Any) -> float | None:
    """None where the scorer gave no score."""
    number = _WORDS.get(value.lower()) if isinstance(value, str) else None
    if number is None:
        with suppress(TypeError, ValueError):
            number = float(value)
    if value is None or (number is not None and math.isnan(number)):
        return None
    if number is None or not 0 <= number <= 1:
        raise AnchorlabError(
            f"the scorer {name} gave {value!r:.40}, and an outcome must be C, I, P, N, yes, no or a number "
            "from 0 to 1: rescale it, or choose another with --scorer"
        )
    return number


def outcome_of(scorer: str, scores: Mapping[str, Any]) -> float | None:
    """The number of the scorer that the study is about."""
    flat = flattened(scores)
    parts = [name for name in flat if name.partition(".")[0] == scorer.partition(".")[0]]
    if parts and scorer not in flat:
        raise AnchorlabError(
            f"the score {scorer} is no single value: choose with --scorer from {', '.join(parts)[:200]}"
        )
    return number_of(scorer, flat.get(scorer))
