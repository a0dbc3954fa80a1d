"""A study's files as bytes, so that a machine with no access to its folder can work on it."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path

from ..errors import AnchorlabError
from ..study import MANIFEST, Table, Writer

Parcel = dict[str, bytes]  # by file name
Stamps = dict[str, list[int]]  # by file name: size and time of change


def stamps(folder: Path, tables: Collection[Table] | None = None) -> Stamps:
    """Of the manifest and those of `tables` that the folder holds; by default, of all."""
    named = folder.glob("[!.]*.parquet") if tables is None else [folder / table.file for table in tables]
    files = filter(Path.exists, [folder / MANIFEST, *named])
    return {file.name: [(stat := file.stat()).st_size, stat.st_mtime_ns] for file in files}


def pack(folder: Path, names: Collection[str]) -> Parcel:
    return {name: (folder / name).read_bytes() for name in names}


def deliver(folder: Path, parcel: Parcel, expected: Stamps) -> None:
    """`expected` describes the files that these were made from, which must still stand."""
    if foreign := [
        name for name in parcel if name != MANIFEST and not re.fullmatch(r"[\w -]+\.parquet", name)
    ]:
        raise AnchorlabError(f"{min(foreign)!r} is not a file of a study")
    if not parcel:
        return
    with Writer.open(folder) as writer, writer.together():
        now = stamps(folder)
        if changed := [name for name in [MANIFEST, *parcel] if now.get(name) != expected.get(name)]:
            raise AnchorlabError(f"{folder / changed[0]} changed while a worker had the study; run again")
        # Groups go before rollouts, so that a reader never meets an answer without one.
        for name in sorted(parcel, key=lambda name: (name != MANIFEST, name != "answers.parquet")):
            writer.replace(name, partial(Path.write_bytes, data=parcel[name]))
