"""The exception and the warning that users are meant to see."""

import re
import sys
import traceback
import warnings
from collections.abc import Sequence
from itertools import takewhile


class AnchorlabError(Exception):
    """Bad input or an unusable environment. The message is one line that names the cause."""


def first_line(error: BaseException) -> str:
    """A library's exception, shortened to fit inside one of our messages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


class Unavailable(AnchorlabError):
    """A study or a model lacks what a method needs, such as rollouts or log-probabilities."""


class Refused(Unavailable):
    """A server will not continue some prefixes, however often it is asked. All else has been drawn."""


class Damaged(AnchorlabError):
    """A file of a study cannot be used. A folder's other studies still can."""


class AnchorlabWarning(UserWarning):
    """Something that bends a result, or that was left out of it."""


def warn(*messages: str) -> None:
    """Points at the user's own line. The command line prints each once, as plain text."""
    frames = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = takewhile(lambda name: name.partition(".")[0] in ("anchorlab", "contextlib", "functools"), frames)
    depth = len(list(ours))
    for message in messages:
        warnings.warn(printable(message), AnchorlabWarning, stacklevel=depth + 1)


def printable(text: str) -> str:
    """A model's text must not steer the terminal, or reorder what it shows."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]", "", text)


def enumerated(noun: str, numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - 12} more" if len(numbers) > 12 else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:12]))}{more}"
