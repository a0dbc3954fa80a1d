"""Finding the answer that a response marks as final. Whether two answers agree is a rater's job."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .thinking import CLOSE, OPEN

ANSWER_CUE = "The final answer is \\boxed{"

_NO_WORDS = " \t\r\n*-_$`"
_MAX_BOX = 1000
_BOX_OR_BRACE = re.compile(r"(?P<box>(?<!\\)\\++(?:boxed|fbox)\s*\{)|\\.|[{}]", re.DOTALL)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_BETWEEN_BOXES = re.compile(
    r"(?:[\s$,;]|\\[()\[\], ]|\\q?quad|\\text\{|\}|\band\b|\bor\b|\b[a-zA-Z](?:_\{?\d\}?)? ?=)*"
)
_TAG = re.compile(r"<answer>(?P<answer>(?:(?!<answer>).)*?)</answer>", re.DOTALL | re.IGNORECASE)
# In prose only a bare value that ends its line counts: "the answer is 3 more than x" marks nothing.
# After "final answer" it need only end its sentence.
_STATED = re.compile(
    r"(?:^####|\b(?P<final>final )?answer(?: is\b:?|\*{0,2}:))[ *$]{0,6}"
    r"(?P<answer>-?\$?\d[\d,]*(?:[./]\d+)?%?|(?-i:\([A-Z]\)|[A-Z])|yes|no|true|false)"
    r"[ *$.]{0,6}\s*?(?(final)(?:$|(?<=[\d$*)]\. ))|$)",
    re.IGNORECASE | re.MULTILINE,
)


def box_content(text: str, start: int = 0) -> str | None:
    """What stands between `start`, just inside an open brace, and the brace that closes it."""
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return text[start : brace.start()].strip()
    return None


class Box(NamedTuple):
    start: int
    end: int
    content: str


def boxes(text: str) -> list[Box]:
    """Every closed box that holds something, in order. Of nested boxes, only the outermost."""
    found: list[Box] = []
    opened: list[re.Match[str]] = []
    # One pass with a stack keeps a rollout that loops on "\boxed{" linear.
    for token in _BOX_OR_BRACE.finditer(text):
        if token[0] == "{" or token["box"]:
            opened.append(token)
        elif token[0] == "}" and opened and (brace := opened.pop())["box"]:
            if token.start() - brace.end() > _MAX_BOX or not (
                content := text[brace.end() : token.start()].strip()
            ):
                continue
            while found and found[-1].start > brace.start():
                found.pop()
            found.append(Box(brace.start(), token.end(), content))
    return found


def last_boxes(text: str) -> Box | None:
    """The last box, joined to any that are listed with it: "\\boxed{2} or \\boxed{3}" holds "2, 3"."""
    found = boxes(text)
    if not found:
        return None
    listed = [found.pop()]
    while found and _BETWEEN_BOXES.fullmatch(text[found[-1].end : listed[-1].start]):
        listed.append(found.pop())
    contents = dict.fromkeys(box.content for box in reversed(listed))
    return Box(listed[-1].start, listed[0].end, ", ".join(contents))


def _marked(text: str) -> Iterator[tuple[int, str]]:
    if box := last_boxes(text):
        yield box.end, box.content
    # An answer in prose that more lines follow may be a draft which they take back.
    last_line = text.rfind("\n", 0, len(text.rstrip(_NO_WORDS))) + 1
    for match in [*_TAG.finditer(text), *_STATED.finditer(text, last_line)]:
        yield match.start(), match["answer"].strip()


def marked_answer(response: str, thinking: bool = False) -> str | None:
    """The last marked answer, so that a correction beats a first attempt.

    A box inside the think tags is a draft: a thinking model's answer comes after them.
    """
    if thinking or response.lstrip().startswith(OPEN):
        response = response.partition(CLOSE)[2]
    marks = [mark for mark in _marked(response) if mark[1]]
    return max(marks)[1] if marks else None


def answer_cue(response: str, thinking: bool) -> str:
    """The text that asks a model for its answer after `response`, closing the think tags if open."""
    newlines = len(response) - len(response.rstrip("\n")) if response else 2
    if (thinking or response.lstrip().startswith(OPEN)) and CLOSE not in response:
        return f"{'' if newlines else chr(10)}{CLOSE}\n\n{ANSWER_CUE}"
    return "\n" * max(2 - newlines, 0) + ANSWER_CUE
