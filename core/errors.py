"""The exception and the warning that users are meant to see."""

import errno
import re
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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


# Only some of torch's allocators raise a class of their own.
_NO_MEMORY = re.compile(
    r"out of memory|not enough memory|(can't|cannot) allocate memory|alloc_failed|bad_alloc"
)
_LESS = (
    "use --dtype bfloat16, a shorter trace or a smaller model; when sampling, lower --max-tokens or "
    "--memory-gib. What was finished is kept"
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error).lower()))


@contextmanager
def memory_explained(when: str = "", remedy: str = _LESS) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        traceback.clear_frames(error.__traceback__)  # a notebook keeps the error, and with it their tensors
        raise AnchorlabError(f"ran out of memory{when}: {remedy}") from error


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


def count_of(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def enumerated(noun: str, numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - 12} more" if len(numbers) > 12 else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:12]))}{more}"
