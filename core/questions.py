"""Reading the lettered options of a multiple-choice question."""

import re
from itertools import pairwise
from string import ascii_uppercase

_LABEL = re.compile(r"(?:^|(?<=\s))(?:\(([A-Za-z])\)|([A-Za-z])\)|([A-Z])[.:])\s+")
# "(a) Find x. (b) Prove ..." lists the parts of one problem.
_TASK = re.compile(r"(?:find|show|prove|compute|calculate|determine|what|how)\b", re.IGNORECASE)


def options(question: str) -> dict[str, str]:
    """Option text by capital letter, or nothing if the question is not multiple choice."""
    run: list[re.Match[str]] = []
    best: list[re.Match[str]] = []
    for label in _LABEL.finditer(question):
        letter = label[label.lastindex or 0].upper()
        if letter == "A":
            run = [label]
        elif run and letter == ascii_uppercase[len(run) % 26] and label.lastindex == run[0].lastindex:
            run.append(label)
        if len(run) >= 2:
            best = run
    if not best:
        return {}
    texts = [question[a.end() : b.start()] for a, b in pairwise(best)]
    texts.append(question[best[-1].end() :].partition("\n")[0])
    # "from town A. It reaches town B. How far ..." has labels that are only the ends of sentences.
    bare_inline = best[0].lastindex == 3 and not re.search(r"(?:^|[\n?:])\s*$", question[: best[0].start()])
    parts = best[0][best[0].lastindex or 0].islower() and all(_TASK.match(text) for text in texts)
    if bare_inline or parts:
        return {}
    return {letter: text.strip().rstrip(",;") for letter, text in zip(ascii_uppercase, texts, strict=False)}
