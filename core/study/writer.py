"""Changing a study."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from ..errors import AnchorlabError
from ..version import VERSION
from . import staging
from .folder import LOCK, Study
from .manifest import MANIFEST, Manifest, read_manifest
from .tables import Table


class Writer:
    """The only way to change a study. One process holds it at a time, and each file is replaced whole."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._staged: list[Path] | None = None

    @classmethod
    @contextmanager
    def open(cls, folder: Path) -> Iterator[Self]:
        check_destination(folder)
        lock = FileLock(folder / LOCK, timeout=0)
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
        self._write_manifest(manifest.model_copy(update={"version": VERSION}))
        return Study(self.folder)

    def record_budget(self, budget: int) -> None:
        manifest = read_manifest(self.folder)
        if budget > (manifest.budget or 0):
            self._write_manifest(manifest.model_copy(update={"budget": budget}))

    def record_token_limit(self, max_tokens: int) -> Manifest:
        manifest = read_manifest(self.folder)
        settings = manifest.settings.model_copy(update={"max_tokens": max_tokens})
        self._write_manifest(manifest := manifest.model_copy(update={"settings": settings}))
        return manifest

    def require_format(self, version: int) -> None:
        """Before writing what the readers of an earlier format would misread."""
        manifest = read_manifest(self.folder)
        if version > manifest.format:
            self._write_manifest(manifest.model_copy(update={"format": version}))

    def _write_manifest(self, manifest: Manifest) -> None:
        self.replace(MANIFEST, lambda file: file.write_bytes(manifest.model_dump_json().encode()))

    def write(self, table: Table, rows: pd.DataFrame) -> None:
        """Replaces a table. Columns of its schema that `rows` lacks are null."""
        self.write_parts(table, [rows])

    def write_parts(self, table: Table, parts: Iterable[pd.DataFrame]) -> None:
        """The same, holding one part at a time. The old table stands until the last has been written."""
        schema = table.schema

        def write(file: Path) -> None:
            with pq.ParquetWriter(file, schema, compression="zstd", write_page_checksum=True) as parquet:
                for rows in parts:
                    # Small row groups let one cut's text be read without the rest.
                    size = 1000 if "text" in schema.names else None
                    parquet.write_table(_to_table(rows, schema), row_group_size=size)

        self.replace(table.file, write)


def check_destination(folder: Path) -> None:
    """A study goes into a new folder, an empty one, or its own."""
    if folder.exists() and not folder.is_dir():
        raise AnchorlabError(f"{folder} is a file, and a study is a folder")
    held = (
        [file.name for file in folder.iterdir() if not file.name.startswith(".")] if folder.is_dir() else []
    )
    if held and MANIFEST not in held:
        raise AnchorlabError(f"{folder} is not a study and is not empty: it holds {min(held)}")


def _to_table(rows: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    columns = [
        pa.array(rows[field.name], field.type, from_pandas=True)
        if field.name in rows and rows[field.name].notna().any()
        else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)
