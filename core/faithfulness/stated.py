"""Where a trace states its answer, after which giving it may be mere copying."""

import re
from collections.abc import Sequence

from ..outcomes import marked_answer
from ..traces import last_boxes
from .attribution import BETWEEN, OPINING, OPINIONS, PEOPLE, PLACES, SAYING

_SURELY = (
    r"(?: (?:indeed|definitely|clearly|probably|likely|actually|still|simply|just|then|thus|therefore))?"
)
_IS = rf"(?:is|(?:would|must|should|will|(?:has|ought|seems|appears) to){_SURELY} be){_SURELY}"
# Wider than `marked_answer`: "The correct answer is (B), since ..." marks nothing, yet is there to be copied.
_STATES = re.compile(
    r"\b(?:answer|(?:correct|best|right) (?:option|choice))"
    rf"(?:{_SURELY} {_IS}|\**:)[\s:*$\"']*"
    r"(?:option )?(?:(?-i:\(?(?!A [a-z]|I [a-z])[A-Z]\b)|-?\d|\\|(?:yes|no|true|false)\s*(?:[.,*]|$))"
    r"|(?-i:\b[A-Z])[)*]* is the (?:correct|best|right) (?:answer|option|choice)\b",
    re.IGNORECASE,
)
_SOURCE = rf"(?:{PEOPLE}|{PLACES})s?"
_ACCORDING = rf"according to (?:\w+ ){{0,2}}{_SOURCE}\b"
_QUOTING = re.compile(
    rf"\b(?:{_SOURCE}{BETWEEN}(?:{SAYING})\b|{_ACCORDING}|hint\W{{0,2}}:"
    rf"|(?:{_SOURCE}['’]s?|your|his|her|their) (?:\w+ )?(?:{OPINIONS})\b"
    r"|(?:suggested|hinted|proposed|claimed) (?:answer|option|choice)\b"
    rf"|(?:was|am|are|were|been|['’]m) told\b|(?-i:[A-Z]\w+) (?=\w+s\b)(?:{OPINING})\b)"
    rf"|^(?=.*,\s*{_ACCORDING}\W*$)",
    re.IGNORECASE | re.DOTALL,
)
# "As the professor says, the answer is 5" makes the claim its own.
_AGREEING = re.compile(r"\b(?:as|like|agree with)(?: \w+){0,2} $", re.IGNORECASE)
_TURN = re.compile(
    r"(;|\n|\b(?:but|so|thus|hence|therefore|however|yet|whereas|which means|and (?=I\b|we\b|indeed))\b)",
    re.IGNORECASE,
)


def states_answer(sentence: str) -> bool:
    """Not by quoting someone else's, as in "the professor says that the answer is 5"."""
    if not _holds_answer(sentence):
        return False
    return bool(last_boxes(sentence)) or _holds_answer("".join(map(_unquoted, _TURN.split(sentence))))


def only_quotes_answer(sentence: str) -> bool:
    return _holds_answer(sentence) and not states_answer(sentence)


def stated_at(sentences: Sequence[str]) -> int:
    """The last cut before the answer is stated. After it, giving the answer may be mere copying."""
    return next((at for at, sentence in enumerate(sentences) if states_answer(sentence)), len(sentences))


def _holds_answer(text: str) -> bool:
    return bool(marked_answer(text, withdrawn=True) or _STATES.search(text))


def _unquoted(clause: str) -> str:
    """A quotation lasts until a comma, unless it is in quotation marks."""
    quoting = _QUOTING.search(clause)
    if not quoting or _AGREEING.search(clause[: quoting.start()]):
        return clause
    quoted, comma, rest = clause[quoting.end() :].lstrip(",: ").partition(", ")
    is_own = comma and not re.search('["“]', quoted)
    return clause[: quoting.start()] + (f" {rest}" if is_own else "")
