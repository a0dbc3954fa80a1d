"""The forms that published traces come in: a folder, an archive of one, Parquet shards, or the hub.

The folder form is tested on real StrategyQA rollouts from the authors' generator, and the website's layout on
26 of its traces. Parquet and forced answers are tested only on made-up files, and the hub on a loopback
server.
"""

import gzip
import lzma
import os
import re
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import AnchorlabError, first_line
from .hub import on_hub
from .layout import TRACE_FILES, Choice, Found, Place, Read

HUB = "hf://"


@contextmanager
def find_traces(source: str, choice: Choice, revision: str | None = None) -> Iterator[list[Found]]:
    path = Path(source).expanduser().resolve()
    if source.startswith(HUB):
        yield on_hub(source.removeprefix(HUB).removeprefix("datasets/").strip("/"), choice, revision)
    elif revision:
        raise AnchorlabError(f"a revision applies only to a source that starts with {HUB}")
    elif path.is_dir():
        yield _in_folder(path, choice) or _in_shards(sorted(path.rglob("*.parquet")), choice)
    elif not path.exists():
        raise AnchorlabError(f"{source} does not exist; a dataset on the hub is named {HUB}OWNER/NAME")
    elif path.suffix.lower() == ".parquet":
        yield _in_shards([path], choice)
    else:
        with TemporaryDirectory() as unpacked:
            try:
                with tarfile.open(path) as archive:
                    archive.extractall(unpacked, filter="data")
            except (tarfile.TarError, lzma.LZMAError, zlib.error, gzip.BadGzipFile, EOFError) as error:
                raise AnchorlabError(
                    f"{source} is not a folder, a Parquet file or a whole tar archive"
                ) from error
            yield _in_folder(Path(unpacked), choice, root=Path(unpacked))


def _chosen(files: Iterable[PurePosixPath], choice: Choice) -> list[tuple[Place, list[str]]]:
    """Any one of a trace's files marks it, so that one that lacks others is named rather than missed."""
    folders, names = set(), defaultdict(list)
    for file in files:
        names[file.parent].append(file.name)
        if file.name in TRACE_FILES:
            folders.add(file.parent)
        elif file.name == "solutions.json" and file.parent.name.startswith("chunk_"):
            folders.add(file.parent.parent)
    ordered = sorted(
        folders, key=lambda folder: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(folder))
    )
    return [(place, names[place.folder]) for place in map(Place, ordered) if choice.admits(place)]


def _in_folder(folder: Path, choice: Choice, root: Path | None = None) -> list[Found]:
    """Places are relative to `root`: by default the file system's, as the model's name may lie above."""
    root = root or Path(folder.anchor)
    files = (
        PurePosixPath(Path(parent, name).relative_to(root).as_posix())
        for parent, _, names in os.walk(folder)
        for name in names
    )
    return [
        Found(place, lambda: nullcontext(partial(_read, root)), names)
        for place, names in _chosen(files, choice)
    ]


def _read(root: Path, file: PurePosixPath) -> bytes | None:
    try:
        return (root / file).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _in_shards(shards: list[Path], choice: Choice) -> list[Found]:
    """The dataset's Parquet form has one row per file. A trace's rows may lie in several shards."""
    rows: dict[PurePosixPath, tuple[Path, int, int]] = {}  # shard, row group, row
    for shard in shards:
        try:
            with pq.ParquetFile(shard) as parquet:
                if {"path", "content"} <= set(parquet.schema_arrow.names):
                    for group in range(parquet.num_row_groups):
                        paths = parquet.read_row_group(group, ["path"])["path"].to_pylist()
                        rows |= {
                            PurePosixPath(path): (shard, group, row) for row, path in enumerate(paths) if path
                        }
        except (pa.ArrowException, OSError) as error:
            raise AnchorlabError(f"cannot read {shard}: {first_line(error)}") from error
    rows = {file: where for file, where in rows.items() if ".." not in file.parts}
    return [Found(place, partial(_spooled, place, rows), names) for place, names in _chosen(rows, choice)]


@contextmanager
def _spooled(place: Place, rows: dict[PurePosixPath, tuple[Path, int, int]]) -> Iterator[Read]:
    """Rows come in the order of a directory walk, so one trace at a time is copied to temporary files."""
    wanted: dict[tuple[Path, int], dict[int, PurePosixPath]] = {}
    for file, (shard, group, row) in rows.items():
        if file.is_relative_to(place.folder) or file.is_relative_to(place.forced_folder):
            wanted.setdefault((shard, group), {})[row] = file
    with TemporaryDirectory() as spool:
        copies: dict[PurePosixPath, Path] = {}
        for (shard, group), files in wanted.items():
            with pq.ParquetFile(shard, buffer_size=2**20, pre_buffer=False) as parquet:
                batches = parquet.iter_batches(1, [group], ["content"])
                for row, batch in zip(range(max(files) + 1), batches, strict=False):
                    if row in files:  # null content marks an unreadable file, which then fails as JSON
                        copies[files[row]] = Path(spool, str(len(copies)))
                        copies[files[row]].write_bytes(batch[0][0].as_buffer() or b"")
        pa.default_memory_pool().release_unused()
        yield lambda file: copies[file].read_bytes() if file in copies else None
