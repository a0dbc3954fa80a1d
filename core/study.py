"""A study is a folder: `study.json` and one Parquet table per kind of record."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import AnchorlabError, first_line
from .tables import SCHEMAS
from .trace import Trace

FORMAT = 1
MANIFEST = "study.json"
_LOCK = ".lock"
_PARTIAL = ".partial"


class Server(BaseModel):
    """Where a model was served. Nothing contacts `url` unless the user names it too."""

    model_config = ConfigDict(frozen=True)

    url: str
    tokenizer: str
    signature: tuple[str, ...] = ()  # greedy continuations of fixed prompts, standing in for the weights
    caveats: tuple[str, ...] = ()  # what the checks could not rule out


class Model(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    revision: str | None = None
    fingerprint: str | None = None
    dtype: str | None = None
    server: Server | None = None


class Settings(BaseModel):
    """Null where an imported source does not say."""

    model_config = ConfigDict(frozen=True)

    system: str | None = None
    template: str | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    embedder: str | None = None
    open_ended: bool = False  # the response has no short answer to box


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    question: str
    reference: str | None = None
    model: Model
    settings: Settings
    trace: Trace
    source: dict[str, str] = {}  # for an import: where it came from, and what it said of itself
    budget: int | None = None  # the most rollouts in all that a run was told to spend

    @property
    def target(self) -> str | None:
        """The answer that counts as success: the reference, or else the trace's own."""
        return self.reference if self.reference is not None else self.trace.answer


class Study:
    """One trace and every record about it. Opening one needs no model, key or network."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.manifest = _read_manifest(self.path)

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
        file, schema = self.path / f"{name}.parquet", SCHEMAS[name]
        columns = list(columns or schema.names)
        if unknown := set(columns) - set(schema.names):
            raise AnchorlabError(f"the table {name} has no column {min(unknown)!r}")
        if not file.exists():
            return _to_frame(schema.empty_table().select(columns))
        try:
            filters = None if cut is None else [("cut", "==", cut)]
            # With our schema, a column that an older file lacks reads as nulls.
            return _to_frame(
                pq.read_table(
                    file, columns=columns, schema=schema, filters=filters, page_checksum_verification=True
                )
            )
        except (pa.ArrowException, OSError) as error:
            raise AnchorlabError(f"the table {file} is damaged: {first_line(error)}") from error


StudyOrPath = Study | str | os.PathLike[str]


def as_study(study: StudyOrPath) -> Study:
    return study if isinstance(study, Study) else Study(study)


class Writer:
    """The only way to change a study. One process holds it at a time, and each file is replaced whole."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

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
            yield cls(folder)
        finally:
            lock.release()

    def create(self, manifest: Manifest) -> Study:
        if (self.folder / MANIFEST).exists():
            raise AnchorlabError(f"{self.folder} already holds a study")
        self._write_manifest(manifest)
        return Study(self.folder)

    def record_budget(self, budget: int) -> None:
        """The one part of a manifest that changes."""
        manifest = _read_manifest(self.folder)
        if budget > (manifest.budget or 0):
            self._write_manifest(manifest.model_copy(update={"budget": budget}))

    def _write_manifest(self, manifest: Manifest) -> None:
        replace_file(
            self.folder / MANIFEST, lambda file: file.write_bytes(manifest.model_dump_json().encode())
        )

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

        replace_file(self.folder / f"{name}.parquet", write)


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


def open_studies(where: StudyOrPath | Iterable[StudyOrPath]) -> list[Study]:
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


def _read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST
    try:
        content = json.loads(file.read_bytes())
        if isinstance(content, dict) and isinstance(found := content.get("format"), int) and found > FORMAT:
            raise AnchorlabError(f"{folder} is in study format {found}; this anchorlab reads up to {FORMAT}")
        return Manifest.model_validate(content)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise AnchorlabError(f"{folder} is not a study: it has no {MANIFEST}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        raise AnchorlabError(
            f"{file} is damaged: {'.'.join(map(str, problem['loc']))}: {problem['msg']}"
        ) from error
    except (OSError, ValueError) as error:
        raise AnchorlabError(f"{file} is damaged: {first_line(error)}") from error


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


def replace_file(file: Path, write: Callable[[Path], object]) -> None:
    partial = file.with_name(f".{file.name}{_PARTIAL}")
    try:
        write(partial)
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.replace(file)
    except OSError as error:
        raise AnchorlabError(f"cannot write {file}: {error.strerror or first_line(error)}") from error
    finally:
        partial.unlink(missing_ok=True)
