"""Autoraters: they judge, and are never the model under study. These two need no key."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .equivalence import equivalent
    from .labels import label_sentences

__all__ = ["equivalent", "label_sentences"]

_HOMES = {"equivalent": ".equivalence", "label_sentences": ".labels"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
