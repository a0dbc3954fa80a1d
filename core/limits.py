"""What is refused before any work is done. Each limit lies well above real use; docs/inputs.md lists them.

For comparison, 32,000 tokens are about 120,000 characters, the paper's traces average about 160 sentences,
and MMLU has about 16,000 problems. 200 turns with 100,000 words take 0.6 MB in a study and 25 MB as a JSON
log. A steering vector for each of 80 layers of width 8,192 takes 2.6 MB.
"""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from .errors import AnchorlabError

MAX_CHARS = 2_000_000  # of a question or a brought trace
MAX_SENTENCES = 5_000
MAX_ROLLOUTS = 10_000  # per cut
MAX_STUDY_ROLLOUTS = 2_000_000
LEAST_SEARCH, MAX_SEARCH = 12, 20_000  # rollouts in all
MAX_TOKENS = 10**7  # per generation
MAX_SEED = 2**63 - 1
MAX_PROBLEMS = 200_000
MAX_MARKER_CHARS = 1_000  # of a reasoning marker, or of a tag's name
MAX_STRENGTH = 10**6  # times a steering vector
MAX_CONDITIONS = 100  # of one comparison or run

MAX_PROBLEM_BYTES = 200 * 10**6
MAX_TRACE_BYTES = 50 * 10**6  # a chat completion may carry log-probabilities
MAX_LOG_BYTES = 2_000 * 10**6  # of an inspect_ai log in JSON, or of one sample of a .eval log, unpacked
MAX_CONVERSATION_BYTES = 25 * 10**6  # a manifest holds it, and again as a prompt with its tokens
MAX_TAXONOMY_BYTES = 10**6
MAX_VECTOR_BYTES = 200 * 10**6
MAX_MANIFEST_BYTES = 100 * 10**6


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """As a plain int: it may go into a key, which numpy's integers cannot."""
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise AnchorlabError(
            f"{name.replace('_', '-')} must be a whole number from {least} to {most:,}, not {value!r}"
        )
    return int(value)


def sentence_numbers(given: Any) -> tuple[int, ...]:
    """From numbers, or from text such as "3,10-25", whose ranges include both ends."""
    numbers = (
        []
        if isinstance(given, str)
        else listed(given[: MAX_SENTENCES + 1] if isinstance(given, range) else given)
    )
    for part in given.split(",") if isinstance(given, str) else ():
        found = re.fullmatch(r"\s*([0-9]{1,4})\s*(?:-\s*([0-9]{1,4})\s*)?", part)
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise AnchorlabError(
                f"sentences are given as 7, 10-25 or 3,10-25, counting from 0, not {given!r:.40}"
            )
        numbers = [*numbers, *span]
    if not numbers:
        raise AnchorlabError("the list of sentences is empty")
    return tuple(sorted({whole_number("a sentence", each, 0, MAX_SENTENCES - 1) for each in numbers}))


def check_numbers(plan: object, limits: Mapping[str, tuple[int, int]], *optional: str) -> None:
    """Checks a dataclass's whole numbers, and makes them plain."""
    for name, (least, most) in limits.items():
        if getattr(plan, name) is not None or name not in optional:
            object.__setattr__(plan, name, whole_number(name, getattr(plan, name), least, most))


def check_study_rollouts(total: int) -> None:
    if total > MAX_STUDY_ROLLOUTS:
        raise AnchorlabError(f"that makes {total:,} rollouts; a study's limit is {MAX_STUDY_ROLLOUTS:,}")


def check_size(source: object, size: int, most: int) -> None:
    if size > most:
        raise AnchorlabError(f"{source} holds more than {most // 10**6} MB, which is the limit")


def check_threshold(threshold: float) -> None:
    if not -1 <= threshold <= 1:
        raise AnchorlabError(f"the similarity threshold must be between -1 and 1, not {threshold}")


def listed(given: Any) -> tuple[Any, ...]:
    """What may be given as one value or as several, without repeats."""
    return (
        tuple(dict.fromkeys(given))
        if isinstance(given, Iterable) and not isinstance(given, str)
        else (given,)
    )
