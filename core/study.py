"""A study is a folder: `study.json` and one Parquet table per kind of record."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from os.path import commonpath
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from . import staging
from .errors import AnchorlabError, first_line
from .manifest import MANIFEST, Manifest, read_manifest
from .tables import SCHEMAS

_LOCK = ".lock"


class Study:
    """One trace and every record about it. Opening one needs no model, key or network."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        if staging.unsettled(self.path):
            _recover(self.path)
        self.manifest = read_manifest(self.path)

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    @property
    def tables(self) -> list[str]:
        """The names of the tables that the study holds."""
        return sorted(file.stem for file in self.path.glob("*.parquet"))

    def table(
        self, name: str, columns: Sequence[str] | None = None, *, cut: int | None = None
    ) -> pd.DataFrame:
        """A table of records, or only some columns or one cut of it. Empty if its method has not run."""
        if name not in SCHEMAS:
            raise AnchorlabError(f"there is no table {name!r}: choose from {', '.join(SCHEMAS)}")
        if unknown := set(columns or ()) - set(SCHEMAS[name].names):
            raise AnchorlabError(f"the table {name} has no column {min(unknown)!r}")
        return read_table(self, name, columns, None if cut is None else [("cut", "==", cut)])


def read_table(study: Study, name: str, columns: Sequence[str] | None, filters: Any) -> pd.DataFrame:
    """`filters` are pyarrow's."""
    file, schema = study.path / f"{name}.parquet", SCHEMAS[name]
    columns = list(columns or schema.names)
    if not os.path.lexists(file):
        return _to_frame(schema.empty_table().select(columns))
    try:
        if not file.is_file():  # pyarrow would read every file below a folder
            raise ValueError("it is not a file")
        # An older file may lack a column, which reads as nulls, and a newer one may have more. Not both.
        held, known = set(pq.read_schema(file).names), set(schema.names)
        if held - known and known - held:
            raise ValueError(f"it has no column {min(known - held)!r}")
        table = pq.read_table(
            file, columns=columns, schema=schema, filters=filters, page_checksum_verification=True
        )
        return _to_frame(table)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise AnchorlabError(f"the table {file} is damaged: {first_line(error)}") from error


def _recover(folder: Path) -> None:
    try:
        with suppress(Timeout), FileLock(folder / _LOCK, timeout=0):  # a live writer finishes by itself
            staging.settle(folder)
    except OSError as error:
        raise AnchorlabError(
            f"a write to {folder} was cut short; open it once where it can be written, to finish that"
        ) from error


StudyOrPath = Study | str | os.PathLike[str]
Studies = StudyOrPath | Iterable[StudyOrPath]


def as_study(study: StudyOrPath) -> Study:
    return study if isinstance(study, Study) else Study(study)


class Writer:
    """The only way to change a study. One process holds it at a time, and each file is replaced whole."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._staged: list[Path] | None = None

    @classmethod
    @contextmanager
    def open(cls, folder: Path) -> Iterator[Self]:
        check_destination(folder)
        lock = FileLock(folder / _LOCK, timeout=0)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise AnchorlabError(f"another run is writing to {folder}; wait for it to end") from error
        except OSError as error:
            raise AnchorlabError(f"cannot write to {folder}: {error.strerror}") from error
        try:
            staging.settle(folder)
            yield cls(folder)
        finally:
            lock.release()

    @contextmanager
    def together(self) -> Iterator[None]:
        """What is written inside lands at the end, all of it or none."""
        self._staged = []
        try:
            yield
            staging.commit(self._staged)
        finally:
            self._staged = None
            staging.settle(self.folder)

    def replace(self, file_name: str, write: staging.Write) -> None:
        file = self.folder / file_name
        if self._staged is None:
            staging.replace_file(file, write)
        else:
            staging.stage(file, write)
            self._staged.append(file)

    def create(self, manifest: Manifest) -> Study:
        if (self.folder / MANIFEST).exists():
            raise AnchorlabError(f"{self.folder} already holds a study")
        self._write_manifest(manifest)
        return Study(self.folder)

    def record_budget(self, budget: int) -> None:
        """The one part of a manifest that changes."""
        manifest = read_manifest(self.folder)
        if budget > (manifest.budget or 0):
            self._write_manifest(manifest.model_copy(update={"budget": budget}))

    def _write_manifest(self, manifest: Manifest) -> None:
        self.replace(MANIFEST, lambda file: file.write_bytes(manifest.model_dump_json().encode()))

    def write(self, name: str, rows: pd.DataFrame) -> None:
        """Replaces a table. Columns of its schema that `rows` lacks are null."""
        self.write_parts(name, [rows])

    def write_parts(self, name: str, parts: Iterable[pd.DataFrame]) -> None:
        """The same, holding one part at a time. The old table stands until the last has been written."""
        schema = SCHEMAS[name]

        def write(file: Path) -> None:
            with pq.ParquetWriter(file, schema, compression="zstd", write_page_checksum=True) as parquet:
                for rows in parts:
                    # Small row groups let one cut's text be read without the rest.
                    size = 1000 if "text" in schema.names else None
                    parquet.write_table(_to_table(rows, schema), row_group_size=size)

        self.replace(f"{name}.parquet", write)


def check_destination(folder: Path) -> None:
    """A study goes into a new folder, an empty one, or its own."""
    if folder.exists() and not folder.is_dir():
        raise AnchorlabError(f"{folder} is a file, and a study is a folder")
    held = (
        [file.name for file in folder.iterdir() if not file.name.startswith(".")] if folder.is_dir() else []
    )
    if held and MANIFEST not in held:
        raise AnchorlabError(f"{folder} is not a study and is not empty: it holds {min(held)}")


def find_studies(folder: Path) -> list[Path]:
    """The folder if it is a study, or else the studies below it, with numbers in order."""
    found = []
    for parent, children, files in os.walk(folder):
        children[:] = [] if MANIFEST in files else [name for name in children if not name.startswith(".")]
        found += [Path(parent)] * (MANIFEST in files)
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path)))


def open_studies(where: Studies) -> list[Study]:
    """The study, all those in a folder, or those of several."""
    if isinstance(where, Study):
        return [where]
    if not isinstance(where, str | os.PathLike):
        if studies := [study for each in where for study in open_studies(each)]:
            return studies
        raise AnchorlabError("the list of studies is empty")
    if paths := find_studies(Path(where).expanduser()):
        return [Study(path) for path in paths]
    raise AnchorlabError(f"{where} is not a study and holds none: there is no {MANIFEST}")


def open_corpus(studies: Studies) -> dict[str, Study]:
    """By name: each folder's path below the one that they all share."""
    found = {study.path.resolve(): study for study in open_studies(studies)}
    shared = Path(commonpath([path.parent for path in found]))
    return {path.relative_to(shared).as_posix(): study for path, study in found.items()}


def _to_table(rows: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    columns = [
        pa.array(rows[field.name], field.type, from_pandas=True)
        if field.name in rows and rows[field.name].notna().any()
        else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def _to_frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
