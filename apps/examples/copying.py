"""Copying an example to where it can be changed."""

import shutil
from functools import partial
from pathlib import Path

from ...core.study import MANIFEST, Writer


def copy_example(example: Path, copy: Path) -> bool:
    """False if a study is there already. It is left as it is, since it may hold the user's own work."""
    with Writer.open(copy) as writer, writer.together():
        if (copy / MANIFEST).exists():
            return False
        for file in [example / MANIFEST, *example.glob("*.parquet")]:
            writer.replace(file.name, partial(shutil.copyfile, file))
    return True
