"""A study is a folder: `study.json` and one Parquet table per kind of record."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from os.path import commonpath
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from ..errors import AnchorlabError, Damaged, first_line, warn
from . import staging
from .manifest import MANIFEST, read_manifest
from .tables import Table

LOCK = ".lock"
K = TypeVar("K")
V = TypeVar("V")


class Study:
    """One trace and every record about it. Opening one needs no model, key or network."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        if staging.unsettled(self.path):
            _recover(self.path)
        self.manifest = read_manifest(self.path)

    @classmethod
    def all(cls, where: "Studies") -> list[Self]:
        """The study, all those in a folder, or those of several."""
        if isinstance(where, Study):
            return [where if isinstance(where, cls) else cls(where.path)]
        if not isinstance(where, str | os.PathLike):
            if studies := [study for each in where for study in cls.all(each)]:
                return list({study.path.resolve(): study for study in studies}.values())
            raise AnchorlabError("the list of studies is empty")
        if paths := find_studies(Path(where).expanduser()):
            return list(usable(paths, cls).values())
        raise AnchorlabError(f"{where} is not a study and holds none: it has no {MANIFEST}")

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    def __contains__(self, table: Table) -> bool:
        return os.path.lexists(self.path / table.file)

    @property
    def tables(self) -> list[str]:
        """The names of the tables that the study holds."""
        return sorted(file.stem for file in self.path.glob("*.parquet"))

    def read(
        self,
        table: Table,
        columns: Sequence[str] | None = None,
        *,
        cut: int | None = None,
        filters: Any = None,
    ) -> pd.DataFrame:
        """Empty if its method has not run. `filters` are pyarrow's."""
        file, schema, columns = self.path / table.file, table.schema, list(columns or table.columns)
        frame = partial(pa.Table.to_pandas, types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
        if table not in self:
            return frame(schema.empty_table().select(columns))
        try:
            if not file.is_file():  # pyarrow would read every file below a folder
                raise ValueError("it is not a file")
            # An older file may lack a column, which reads as nulls, and a newer one may have more. Not both.
            held, known = set(pq.read_schema(file).names), set(schema.names)
            if held - known and known - held:
                raise ValueError(f"it has no column {min(known - held)!r}")
            filters = filters if cut is None else [("cut", "==", cut)]
            rows = pq.read_table(
                file, columns=columns, schema=schema, filters=filters, page_checksum_verification=True
            )
            if filters is None and len(rows) != pq.read_metadata(file).num_rows:  # the footer has no checksum
                raise ValueError("some of its rows are missing")
            return frame(rows)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise damaged(file, first_line(error)) from error


def damaged(file: Path, cause: str) -> Damaged:
    remedy = "restore it, or delete it and repeat the command that made it, which reuses the cache"
    return Damaged(f"the table {file} is damaged: {cause.rstrip('.')}; {remedy}")


def _recover(folder: Path) -> None:
    try:
        with suppress(Timeout), FileLock(folder / LOCK, timeout=0):  # a live writer finishes by itself
            staging.settle(folder)
    except OSError as error:
        raise AnchorlabError(
            f"a write to {folder} was cut short; open it once where it can be written, to finish that"
        ) from error


Location = str | os.PathLike[str]  # a Study is one too
Studies = Location | Iterable[Location]


def find_studies(folder: Path) -> list[Path]:
    """The folder if it is a study, or else the studies below it, with numbers in order."""
    found = []
    for parent, children, files in os.walk(folder):
        children[:] = [] if MANIFEST in files else [name for name in children if not name.startswith(".")]
        found += [Path(parent)] * (MANIFEST in files)
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path)))


def usable(items: Iterable[K], read: Callable[[K], V]) -> dict[K, V]:
    """What is read of each. One that is damaged is left out with a warning, unless all are."""
    found, errors = {}, []
    for item in items:
        try:
            found[item] = read(item)
        except Damaged as error:
            errors.append(error)
    if errors and not found:
        raise errors[0]
    warn(*(f"A study is left out, as {error}." for error in errors))
    return found


def by_name(studies: Sequence[Study]) -> dict[str, Study]:
    """Each under its folder's path below the one that they all share."""
    found = {study.path.resolve(): study for study in studies}
    shared = Path(commonpath([path.parent for path in found]))
    return {path.relative_to(shared).as_posix(): study for path, study in found.items()}
