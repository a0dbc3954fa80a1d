"""The disk store behind every model and API call.

Keys are hashes of everything that decides a result; values are bytes. Nothing is evicted and
nothing is unpickled.
"""

import hashlib
import json
import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import diskcache
from diskcache.core import DBNAME, MODE_BINARY, MODE_RAW

from .errors import AnchorlabError, first_line

NAME = "name"  # the kind of entry that says what a fingerprint stands for
_VALUE_FILE = re.compile(r"[0-9a-f]{2}[/\\][0-9a-f]{2}[/\\][0-9a-f]{28}\.val")


def digest(value: Any) -> str:
    """A hash of any JSON value, whatever the order of its dictionaries."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, allow_nan=False).encode()).hexdigest()


def memo_key(kind: str, model: str, **inputs: Any) -> str:
    """Kind and model stay readable, so that the store can be sized and cleared by either."""
    return f"{kind}|{model}|{digest(inputs)}"


def memo_folder(folder: str | os.PathLike[str] | None) -> Path:
    return Path(folder or os.environ.get("ANCHORLAB_CACHE") or "cache").expanduser().absolute()


class _WaryDisk(diskcache.Disk):
    """diskcache trusts its rows: it would unpickle one, and read or delete any file that one names."""

    def get(self, key: Any, raw: bool) -> Any:
        return super().get(key, raw) if raw else None

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        ours = mode == MODE_RAW or (mode == MODE_BINARY and _VALUE_FILE.fullmatch(str(filename)))
        return super().fetch(mode, filename, value, read) if ours else None

    def remove(self, file_path: str) -> None:
        if _VALUE_FILE.fullmatch(str(file_path)):
            super().remove(file_path)


class Memo:
    """Safe to share between threads and processes. A damaged entry reads as a missing one."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = memo_folder(folder)
        with self._explained():
            self._cache = diskcache.Cache(str(self.folder), disk=_WaryDisk, eviction_policy="none")

    def get_bytes(self, key: str) -> bytes | None:
        with self._explained():
            stored = self._cache.get(key, retry=True)
        try:
            return zlib.decompress(stored) if isinstance(stored, bytes) else None
        except zlib.error:  # zlib's checksum is what detects damage
            return None

    def set_bytes(self, entries: Mapping[str, bytes], compressed: bool = True) -> None:
        """Stores all the entries in one transaction. Those that are not `compressed` read faster."""
        with self._explained(), self._cache.transact(retry=True):
            for key, value in entries.items():
                self._cache.set(key, zlib.compress(value, int(compressed)))

    def get(self, key: str) -> Any:
        """The JSON value under `key`, or None."""
        stored = self.get_bytes(key)
        try:
            return None if stored is None else json.loads(stored)
        except ValueError:
            return None

    def set(self, key: str, value: Any) -> None:
        self.set_bytes({key: json.dumps(value).encode()})

    def recall(self, key: str, compute: Callable[[], Any]) -> Any:
        """The JSON value under `key`, computed and stored if it is not there."""
        value = self.get(key)
        if value is None:
            value = compute()
            self.set(key, value)
        return value

    def name(self, fingerprint: str, name: str) -> None:
        self.recall(memo_key(NAME, fingerprint), lambda: name)

    def sizes(self) -> Iterator[tuple[str, int]]:
        """Every key, with the bytes that its entry takes. diskcache could tell that only by reading it."""
        query = (
            "SELECT key, length(key) + size + ifnull(length(value), 0) FROM Cache WHERE typeof(key) = 'text'"
        )
        with self._explained(), closing(sqlite3.connect(self.folder / DBNAME, timeout=60)) as database:
            yield from database.execute(query)

    def delete(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), 1000):  # so that other processes get their turn
            with self._explained(), self._cache.transact(retry=True):
                for key in keys[start : start + 1000]:
                    self._cache.delete(key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cache.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, diskcache.Timeout) as error:
            damaged = type(error) is sqlite3.DatabaseError  # its subclasses are for locks and a full disk
            advice = "; it is damaged, so move it away. Studies do not depend on it" * damaged
            raise AnchorlabError(
                f"cannot use the cache in {self.folder}: {first_line(error)}{advice}"
            ) from error
