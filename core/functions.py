"""Telling one function of the user's from another."""

from types import CodeType

from .memo import digest


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def described(function: object) -> str:
    """Its name and a hash of its code, which may hold a key. What it calls or closes over is not seen."""
    return f"{name_of(function)} {digest(_plain(getattr(function, '__code__', None)))[:8]}"


def _plain(value: object) -> object:
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, list(map(_plain, value.co_consts))]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)
