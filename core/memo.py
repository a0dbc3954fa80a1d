"""The disk store behind every model and API call.

Keys are hashes of everything that decides a result; values are bytes. Nothing is evicted and
nothing is unpickled.
"""

import hashlib
import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import diskcache
from diskcache.core import MODE_PICKLE

from .errors import AnchorlabError, first_line


def digest(value: Any) -> str:
    """A hash of any JSON value, whatever the order of its dictionaries."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, allow_nan=False).encode()).hexdigest()


def memo_key(kind: str, model: str, **inputs: Any) -> str:
    """Kind and model stay readable, so that the store can be sized and cleared by either."""
    return f"{kind}|{model}|{digest(inputs)}"


class _NoPickleDisk(diskcache.Disk):
    # diskcache unpickles any row marked as a pickle, so a planted row would run code.
    def get(self, key: Any, raw: bool) -> Any:
        return super().get(key, raw) if raw else None

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        return None if mode == MODE_PICKLE else super().fetch(mode, filename, value, read)


class Memo:
    """Safe to share between threads and processes. A damaged entry reads as a missing one."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(folder or os.environ.get("ANCHORLAB_CACHE") or "cache").expanduser().absolute()
        with self._explained():
            self._cache = diskcache.Cache(str(self.folder), disk=_NoPickleDisk, eviction_policy="none")

    def get_bytes(self, key: str) -> bytes | None:
        with self._explained():
            stored = self._cache.get(key, retry=True)
        try:
            return zlib.decompress(stored) if isinstance(stored, bytes) else None
        except zlib.error:  # zlib's checksum is what detects damage
            return None

    def set_bytes(self, entries: Mapping[str, bytes]) -> None:
        """Stores all the entries in one transaction."""
        with self._explained(), self._cache.transact(retry=True):
            for key, value in entries.items():
                self._cache.set(key, zlib.compress(value, 1))

    def get(self, key: str) -> Any:
        """The JSON value under `key`, or None."""
        stored = self.get_bytes(key)
        return None if stored is None else json.loads(stored)

    def set(self, key: str, value: Any) -> None:
        self.set_bytes({key: json.dumps(value).encode()})

    def recall(self, key: str, compute: Callable[[], Any]) -> Any:
        """The JSON value under `key`, computed and stored if it is not there."""
        value = self.get(key)
        if value is None:
            value = compute()
            self.set(key, value)
        return value

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cache.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise AnchorlabError(f"cannot use the cache in {self.folder}: {first_line(error)}") from error
