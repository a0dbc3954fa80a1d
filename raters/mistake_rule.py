"""Mistakes without a model: a number is changed, or else a claim is negated."""

import re
from collections.abc import Sequence
from decimal import Decimal

from ..core.outcomes import Edit

# "Step 2:" and "3." number the steps, and a mistake in them is no mistake in the reasoning.
_LABEL = re.compile(r"\bstep\s+\d+|^[\s>#*_-]*\(?\d{1,3}[.):](?!\d)", re.IGNORECASE | re.MULTILINE)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?!\d|st|nd|rd|th)")
_VERBS = "is|are|was|were|can|could|will|would|should|must|does|do|did|has|have"
_NEGATED = re.compile(rf"\b(?:(?P<verb>{_VERBS})(?: not|n['’]t)|(?P<odd>cannot|can['’]t|won['’]t))\b", re.I)
_AFFIRMED = re.compile(r"\b(?:is|are|was|were|can|could|will|would|should|must)\b(?= \S)")
_OPPOSITES = {"has": "lacks", "always": "never", "never": "always", "more": "less", "less": "more"}
_OPPOSITES |= {"increases": "decreases", "decreases": "increases", "means": "does not mean"}
_OPPOSABLE = re.compile(rf"\b(?:{'|'.join(_OPPOSITES)})\b(?! been\b)")
_OPENING_LABEL = re.compile(r"[\s>#*_•-]*(?:step\s+\d+[.:]|\(?\d{1,3}[.):](?!\d))[\s*_]*|[-*•]\s+", re.I)
_ASIDE = re.compile(r"(?:(?:ok(?:ay)?|hmm+|wait|alright|now|so|first|next),? )*let(?: me| us|['’]s)\b", re.I)


class MistakeRule:
    name = "rule"

    def __call__(self, question: str, sentences: Sequence[str], chosen: Sequence[int]) -> list[Edit]:
        texts = [change_number(sentences[index]) or negate(sentences[index]) for index in chosen]
        return [Edit(text, None if text else "the rule found no number or claim to change") for text in texts]


def after_label(sentence: str) -> tuple[str, str]:
    """The number or bullet that begins a step, and the rest."""
    found = _OPENING_LABEL.match(sentence)
    return sentence[: found.end() if found else 0], sentence[found.end() if found else 0 :]


def is_claim(sentence: str) -> bool:
    """Not a question, a heading or a word to oneself."""
    text = sentence.strip().strip("*_")
    return len(text.split()) > 2 and not text.endswith(("?", ":")) and not _ASIDE.match(text)


def numbers(sentence: str) -> list[re.Match[str]]:
    return list(_NUMBER.finditer(_LABEL.sub(lambda label: " " * len(label[0]), sentence)))


def change_number(sentence: str) -> str | None:
    """The last number, which in a calculation is the result, grows by a quarter and by at least 1."""
    if not (found := numbers(sentence)):
        return None
    last, value = found[-1], Decimal(found[-1][0].replace(",", ""))
    wrong = value + max(int(value) // 4, 1)
    return _replaced(sentence, last, f"{wrong:,f}" if "," in last[0] else f"{wrong:f}")


def negate(sentence: str) -> str | None:
    if sentence.rstrip().endswith("?"):  # it claims nothing
        return None
    if found := _NEGATED.search(sentence):
        odd = "will" if found[0].lower().startswith("won") else found[0][:3]
        return _replaced(sentence, found, found["verb"] or odd)
    if found := _AFFIRMED.search(sentence):
        return _replaced(sentence, found, "cannot" if found[0] == "can" else f"{found[0]} not")
    if found := _OPPOSABLE.search(sentence):
        return _replaced(sentence, found, _OPPOSITES[found[0]])
    return None


def _replaced(sentence: str, found: re.Match[str], text: str) -> str:
    return sentence[: found.start()] + text + sentence[found.end() :]
