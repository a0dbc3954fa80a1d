"""The one exception that users are meant to see."""


class AnchorlabError(Exception):
    """Bad input or an unusable environment. The message is one line that names the cause."""


def first_line(error: BaseException) -> str:
    """A library's exception, shortened to fit inside one of our messages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


class Unavailable(AnchorlabError):
    """The subject cannot give what was asked of it, such as log-probabilities. The message says why."""
