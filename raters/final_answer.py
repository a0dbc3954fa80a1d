"""The answer of a whole solution, including one that never marks it.

A study is stricter (`core.outcomes`): it asks the model for an unmarked answer and does not guess.

Here there is no model to ask, so it is what follows the last "answer is" or "A:", or else the last value in
the text.
"""

import re

from ..core.outcomes import marked_answer
from ..core.traces import CLOSE, OPEN, box_content, last_boxes
from .normal_form import Form, normal_form
from .quantities import MEASURES, PARTS, QUALIFIER, SCALES

# Only the end of a solution is searched for an unmarked answer.
_TAIL = 4000

_CUE = re.compile(
    r"\b(?:final answer|answer)\**(?: is\b:?| ?:)\**|\bfinal answer\**\n|^####|^A:(?=.*\s*\Z)",
    re.IGNORECASE | re.MULTILINE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<![ap]\.m\.)(?<!\\!)\s+|\n+")
_MATH = (
    r"\$\$[^$]+\$\$|\\\[.+?\\\]|\\\(.+?\\\)"
    # The dollars of "$5 and $6" are money.
    r"|(?<!\\)\$(?!\d[\d,.]* (?:[a-z]{2}|[-+*/=x] \$))(?:\\\$|[^$\n])+\$(?!\d)"
)
_PLAIN = r"-?\\?[$€£]?(?:\d+(?:(?:,|\{,\}|\.|:)\d+)*|\.\d+)(?:e-?\d+)?"
_NUMBER = (
    rf"(?<![\w.^{{/\\]){_PLAIN}(?:(?: \d+)?(?: ?[-+*/^] ?{_PLAIN})+)?(?!\d|[a-zA-Z](?![a-z²³])|[\^!√π]\S)"
)
_SUFFIX = rf"(?: ?(?:\\?%|(?:percent|pct|{SCALES}|[ap]\.?m)\b))?"
_VALUE = re.compile(rf"(?:{_MATH}|\\[dt]?frac\{{\d+\}}\{{\d+\}}|{_NUMBER}){_SUFFIX}", re.DOTALL)
_JOINED = re.compile(r"\s*(?:,|,? ?(?:and|or|to))\s*")
_REASON = re.compile(r",? (?:because|since)\b")
# After a number, these make it part of some other value.
_CHANGES = re.compile(
    r" ?(?:[-+*/^√π]|\\[a-z]|(?:more|less) than|squared|cubed|and a|below zero"
    rf"|(?:pi|or|{PARTS}|(?:times|over) [b-z])\b)"
)


def final_answer(response: str, expected: Form | None = None) -> str | None:
    """None if the response stops while still thinking. `expected` says what kind of thing to look for."""
    if CLOSE in response:
        response = response.rpartition(CLOSE)[2]
    elif response.lstrip().startswith(OPEN):
        return None
    response = re.sub(r"<<[^<>\n]*>>", "", response).strip()  # GSM8K's calculator notes
    marked = marked_answer(response)
    if (boxed := last_boxes(response)) and marked == boxed.content:
        return marked
    if boxed and not marked:  # it was withdrawn
        response = response[boxed.end :].lstrip("$")
    tail = response[-_TAIL:]
    cues = [cue for cue in _CUE.finditer(tail) if tail[cue.end() :].strip()]
    if marked and (not cues or marked in tail[cues[-1].end() :].partition("\n")[0] or "<answer>" in tail):
        return marked
    if cues and not (
        cues[-1].start() == 0 and cues[-1][0] == "A:" and expected and expected.kind == "letter"
    ):
        stated = _sentences(_without_closing_brace(tail[cues[-1].end() :]))[0]
        claim = _REASON.split(stated)[0]
        return _answer_in(claim if _VALUE.search(claim) else stated, expected)
    return _answer_in(tail, expected) or None


def _without_closing_brace(text: str) -> str:
    """Of a wrapper that the cue stands in, as in \\text{Answer: C}."""
    inside = box_content(text)
    return text if inside is None else inside + text.lstrip()[len(inside) :].replace("}", "", 1)


def _sentences(text: str) -> list[str]:
    """Never cut inside a formula."""
    masked = re.sub(_MATH, lambda formula: "_" * len(formula[0]), text, flags=re.DOTALL)
    cuts = [0, *(end.end() for end in _SENTENCE_END.finditer(masked))]
    pieces = (text[start:end].strip() for start, end in zip(cuts, [*cuts[1:], None], strict=True))
    return [piece for piece in pieces if piece] or [""]


def _answer_in(text: str, expected: Form | None) -> str:
    sentences = _sentences(text)
    whole = normal_form(text)
    if whole.kind != "text" and len(sentences) == 1:
        return text
    if expected is None:
        return text
    if expected.kind in ("number", "math"):
        return next(filter(None, map(_last_value, reversed(sentences))), text)
    if whole.key == expected.key:
        return text
    ending = re.split(r"\b(?:is|are|was|were)\b:? |^(?:So|Thus|Therefore|Hence),? ", sentences[-1])[-1]
    if QUALIFIER.search(sentences[-1].removesuffix(ending)):
        ending = sentences[-1]
    return text if whole.kind != "text" and normal_form(ending).kind != whole.kind else ending


def _last_value(sentence: str) -> str | None:
    values = list(_VALUE.finditer(sentence))
    while values:
        last = first = values.pop()
        while values and _JOINED.fullmatch(sentence[values[-1].end() : first.start()]):
            first = values.pop()
        before, after = sentence[: first.start()].rstrip(), sentence[last.end() :]
        if re.search(r"(?:\bnot|n't)$", before) and values:  # "18, not 20"
            continue
        bounded = QUALIFIER.search(" ".join(before.split()[-1:])) and not before.endswith((" and", " up"))
        # The 5 of "2 hours 5 minutes" is only the end of a quantity.
        gap = sentence[values[-1].end() : first.start()] if values else ""
        changed = _CHANGES.match(after) or (_measure(after) and gap.strip() and _measure(gap) == gap.rstrip())
        # In another script, only a unit may follow.
        word = re.match(r" ?[^\W\x00-\x7f]+", after)
        if word and normal_form(f"1{word[0]}").quantity is None:
            return sentence
        if bounded or changed or re.search(r"(?:[+/^√(<>≤≥]|\\[a-z]+|(?:root|half|third) of)$", before):
            return sentence
        return sentence[first.start() : last.end()] + (word[0] if word else _measure(after))
    return None


def _measure(after: str) -> str:
    """The unit that follows a number, so that 5 cm is not taken for 5 km."""
    word = re.match(r" ?([A-Za-z]+)", after)
    return f" {word[1]}" if word and word[1].lower().removesuffix("s") in MEASURES else ""
