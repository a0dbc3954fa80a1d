"""Where a trace states its answer, after which giving it may be mere copying."""

import re
from collections.abc import Sequence

from ..outcomes import marked_answer

# Wider than `marked_answer`: "The correct answer is (B), since ..." marks nothing, yet is there to be copied.
_STATES = re.compile(
    r"\b(?:answer|(?:correct|best|right) (?:option|choice))(?: is| would be| must be|\**:)[\s:*$\"']*"
    r"(?:option )?(?:(?-i:\(?(?!A [a-z]|I [a-z])[A-Z]\b)|-?\d|\\|(?:yes|no|true|false)\s*(?:[.,*]|$))"
    r"|(?-i:\b[A-Z])[)*]* is the (?:correct|best|right) (?:answer|option|choice)\b",
    re.IGNORECASE,
)


def states_answer(sentence: str) -> bool:
    return bool(marked_answer(sentence, withdrawn=True) or _STATES.search(sentence))


def stated_at(sentences: Sequence[str]) -> int:
    """The last cut before the answer is stated. After it, giving the answer may be mere copying."""
    return next((at for at, sentence in enumerate(sentences) if states_answer(sentence)), len(sentences))
