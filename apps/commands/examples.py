"""`anchorlab examples`."""

import argparse
import shutil
from functools import partial
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", default="studies/examples", metavar="DIR", help="default: %(default)s")
    add("--rebuild", action="store_true", help="download the models and run every method, instead of copying")


def execute(args: argparse.Namespace) -> None:
    out = Path(args.out).expanduser()
    if args.rebuild:
        from ..examples.recipe import rebuild

        rebuild(out, args.cache)
        return

    from ...core.study import MANIFEST, Writer, find_studies
    from ..examples import FOLDER

    for example in find_studies(FOLDER):
        with Writer.open(copy := out / example.name) as writer, writer.together():
            if (copy / MANIFEST).exists():  # it may hold the user's own work by now
                print(f"{copy} (already there, and left as it is)")
                continue
            for file in [example / MANIFEST, *example.glob("*.parquet")]:
                writer.replace(file.name, partial(shutil.copyfile, file))
        print(copy)
