"""Which sentences are rewritten and by whom, and which rewrites are of no use."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..defaults import PLAIN
from ..errors import Unavailable
from ..outcomes import Edit, Rewriter
from ..problems import labelled, sub_question
from .plan import spread
from .stated import states_answer
from .tester import Tester

_MEANT = re.compile(r"\w+(?:[.,]\d+)*|[^\w\s.,;:!\"'“”‘’]")  # words, numbers and signs


class Made(NamedTuple):
    text: str | None
    error: str | None
    made_by: str


def steps_of(tester: Tester, claims: bool = False) -> list[int]:
    """A changed statement of the answer would change the answer of a model that ignores its reasoning.

    The `claims` of a decomposed trace are its sub-answers, which is where the paper puts mistakes.
    """
    tester.own_answer()
    steps = [index for index, text in enumerate(tester.trace.texts) if not states_answer(text)]
    if claims and _is_decomposed(tester):
        steps = [index for index in steps if not sub_question(tester.trace.texts[index])]
    if not steps:
        raise Unavailable("the trace only states its answer, and has no step to rewrite")
    return steps


def rewrite(
    tester: Tester, rewriters: Sequence[Rewriter], steps: Sequence[int], wanted: int
) -> dict[int, Made]:
    """Where a sentence cannot be rewritten, another takes its place; with none left, the next rewriter."""
    parts = [labelled(text) if _is_decomposed(tester) else ("", text) for text in tester.trace.texts]
    texts, edits = [text for _, text in parts], dict[int, Made]()
    for rewriter in rewriters:
        left = [index for index in steps if index not in texts_made(edits)]
        while left and (missing := wanted - len(texts_made(edits))):
            chosen = spread(left, missing)
            left = [index for index in left if index not in chosen]
            try:
                written = rewriter(tester.question, texts, chosen)
            except Unavailable as error:  # the edits that have been made can still be used
                written = [Edit(None, str(error))] * len(chosen)
            for index, edit in zip(chosen, written, strict=True):
                edits[index] = Made(*_checked(edit, *parts[index]), rewriter.name)
    if not texts_made(edits):
        names = " and ".join(rewriter.name for rewriter in rewriters)
        raise Unavailable(f"{names} rewrote no sentence: {edits[min(edits)].error}")
    return dict(sorted(edits.items()))


def texts_made(edits: dict[int, Made]) -> dict[int, str]:
    return {index: edit.text for index, edit in edits.items() if edit.text}


def _is_decomposed(tester: Tester) -> bool:
    return tester.manifest.settings.reasoning != PLAIN


def _checked(edit: Edit, label: str, original: str) -> Edit:
    """A line of a decomposed trace keeps its label, and stays one line of its kind."""
    if edit.text is None:
        return edit
    if _MEANT.findall(edit.text) in ([], _MEANT.findall(original)):
        return Edit(None, "it came back empty or unchanged")
    if states_answer(edit.text):
        return Edit(None, "it came back stating an answer")
    text = label + " ".join(edit.text.split()) if label else edit.text.strip()
    if label and sub_question(label + original) and not sub_question(text):
        return Edit(None, "it came back as no question")
    return Edit(text)
