"""Finding \\boxed{...} in a text."""

import re
from typing import NamedTuple

_MAX_BOX = 1000
_BOX_OR_BRACE = re.compile(r"(?P<box>(?<!\\)\\++(?:boxed|fbox)\s*\{)|\\.|[{}]", re.DOTALL)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_BETWEEN_BOXES = re.compile(
    r"(?:[\s$,;]|\\[()\[\], ]|\\q?quad|\\text\{|\}|\band\b|\bor\b|\b[a-zA-Z](?:_\{?\d\}?)? ?=)*"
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
