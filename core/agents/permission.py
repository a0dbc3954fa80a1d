"""Whether this process may run a task at all."""

from threading import Event

from ..errors import AnchorlabError

_forbidden = Event()


def forbid_tasks() -> None:
    """For good. A server that other people can reach calls this before it listens."""
    _forbidden.set()


def require_inspect() -> None:
    if _forbidden.is_set():
        raise AnchorlabError("`anchorlab serve` never runs a task; use `anchorlab run --task`")
    try:
        import inspect_ai  # noqa: F401
    except ImportError as error:
        raise AnchorlabError("a task needs inspect_ai: pip install 'anchorlab[agents]'") from error
