"""Telling one task from another, so that no episode is taken from the cache of a task that has changed."""

import dis
import sysconfig
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from inspect_ai.model import ChatMessageBase, Model

from ..functions import described
from ..memo import digest

_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_PLAIN = (str, bytes, int, float, type(None), PurePath, Enum)
_DEEPEST = 60

# Lists and dicts that episodes have written to, such as a log of calls, with the outline that each first
# had. They are a task's output, and do not make it another task.
_written: dict[int, tuple[object, Any]] = {}


class Outline:
    """The user's code that can be reached from a value, with the plain `data` it holds or else its files."""

    def __init__(self, value: object, data: bool) -> None:
        self._value, self._data = value, data
        self._seen: dict[int, object] = {}
        self._containers: dict[int, tuple[object, Any]] = {}
        self.digest = digest(self._of(value, 0))

    def excuse_writes(self) -> None:
        """After episodes have run."""
        now = Outline(self._value, self._data)._containers
        _written.update({key: held for key, held in self._containers.items() if _differs(held, now.get(key))})

    def _of(self, value: Any, depth: int) -> Any:
        if isinstance(value, _PLAIN):
            return repr(value) if self._data else None
        if isinstance(value, tuple | frozenset):
            return self._parts(value, depth + 1)
        if id(value) in self._seen or depth > _DEEPEST:
            return None
        self._seen[id(value)] = value
        if id(value) in _written:
            return _written[id(value)][1]
        outline = self._parts(value, depth + 1)
        if isinstance(value, list | dict | set):
            self._containers[id(value)] = value, outline
        return outline

    def _parts(self, value: Any, depth: int) -> Any:
        def each(parts: Any) -> list[Any]:
            outlines = (self._of(part, depth) for part in parts)
            return [outline for outline in outlines if outline or self._data]

        if isinstance(value, Mapping):
            return each(value.items())
        if isinstance(value, list | tuple):
            return each(value)
        if isinstance(value, set | frozenset):
            return sorted(each(value), key=repr)
        if isinstance(value, FunctionType):
            own = _is_users(value.__module__, value.__code__.co_filename)
            source = source_of(value.__code__.co_filename) if own and not self._data else None
            return [described(value) if own else value.__qualname__, source, each(_used_by(value, own))]
        if isinstance(value, MethodType):
            return each([value.__func__, value.__self__])
        if isinstance(value, partial):
            return each([value.func, value.args, value.keywords])
        if isinstance(value, ModuleType):
            file = getattr(value, "__file__", None) or ""
            return source_of(file) if _is_users(value.__name__, file) else None
        if isinstance(value, Model):
            return [str(value), value.config.model_dump_json(exclude_none=True)]
        kind = value if isinstance(value, type) else type(value)
        methods = [member for member in vars(kind).values() if isinstance(member, FunctionType)]
        own_methods = [one for one in methods if _is_users(one.__module__, one.__code__.co_filename)]
        held = {} if value is kind else getattr(value, "__dict__", {})
        if not (own_methods or kind.__module__.startswith("inspect_ai")):
            held = {}
        drawn = ("id",) if isinstance(value, ChatMessageBase) else ()  # anew for every message
        return [kind.__name__, each(own_methods), each(item for item in held.items() if item[0] not in drawn)]


def source_of(file: str) -> str | None:
    return digest(Path(file).read_bytes().hex()) if Path(file).is_file() else None


def _differs(before: tuple[object, Any], after: tuple[object, Any] | None) -> bool:
    """In its own entries: one that merely holds a list that has grown may hold settings too."""
    if after is None or before[1] == after[1]:
        return False
    held: Any = before[0]
    entries = held.values() if isinstance(held, dict) else held
    return len(before[1]) != len(after[1]) or all(isinstance(entry, _PLAIN) for entry in entries)


def _is_users(module: str | None, file: str) -> bool:
    is_ours = (module or "").partition(".")[0] in ("anchorlab", "inspect_ai")
    return not (is_ours or file.startswith((*_LIBRARIES, "<frozen")))


def _used_by(function: FunctionType, own: bool) -> Iterator[object]:
    """Its defaults and the outer variables that it reads, but for those that it assigns to."""
    steps = list(_instructions(function.__code__)) if own else []
    assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    yield from (function.__defaults__, function.__kwdefaults__, function.__doc__ if own else None)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in assigned and cell != type(cell)():
            yield cell.cell_contents
    for name in dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL"):
        if name not in assigned:
            yield function.__globals__.get(name)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
