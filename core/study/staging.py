"""Changing files so that neither a crash nor a full disk leaves any of them half written.

Each is first written in full under a hidden name. Files that belong together are then committed by one
marker, so that whoever comes after a crash knows whether to finish renaming them or to drop them.

That marker is the file `.committed`. Whoever opens the study next needs write access once, to finish. Tables
may be symbolic links, as in a hub snapshot: they are read through, and never written through.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import AnchorlabError, first_line

_PARTIAL = ".partial"
_MARKER = ".committed"

Write = Callable[[Path], object]


def replace_file(file: Path, write: Write) -> None:
    stage(file, write)
    try:
        commit([file])
    finally:
        _partial(file).unlink(missing_ok=True)


def stage(file: Path, write: Write) -> None:
    partial = _partial(file)
    with _explained(file):
        partial.unlink(missing_ok=True)  # a link of this name would be written through
        try:
            write(partial)
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def commit(files: Sequence[Path]) -> None:
    """Puts staged files of one folder in place, in the order given."""
    if not files:
        return
    marker, several = files[0].with_name(_MARKER), len(files) > 1
    with _explained(files[0]):
        if several:
            marker.touch(exist_ok=False)
        for file in files:
            _partial(file).replace(file)
        if several:
            marker.unlink()


def unsettled(folder: Path) -> bool:
    """Whether some files of a commit may be in place, and others not."""
    return os.path.lexists(folder / _MARKER)


def settle(folder: Path) -> None:
    """Finishes a commit that was cut short, or else drops what is staged. Only for the lock's holder."""
    committed = unsettled(folder)
    with _explained(folder):
        for partial in folder.glob(f".?*{_PARTIAL}"):
            if committed:
                partial.replace(folder / partial.name[1 : -len(_PARTIAL)])
            else:
                partial.unlink()
        (folder / _MARKER).unlink(missing_ok=True)


def _partial(file: Path) -> Path:
    return file.with_name(f".{file.name}{_PARTIAL}")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else first_line(error)
        raise AnchorlabError(f"cannot write {path}: {cause}") from error
