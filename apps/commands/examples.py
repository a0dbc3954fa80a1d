"""`anchorlab examples`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", default="studies/examples", metavar="DIR", help="default: %(default)s")
    add("--rebuild", action="store_true", help="make the first five anew, which takes 7 GB and hours")


def execute(args: argparse.Namespace) -> None:
    out = Path(args.out).expanduser()
    if args.rebuild:
        from ..examples.recipe import rebuild

        rebuild(out, args.cache)
        return

    from ...core.study import find_studies
    from ..examples import FOLDER
    from ..examples.copying import copy_example

    for example in find_studies(FOLDER):
        copy = out / example.name
        print(copy if copy_example(example, copy) else f"{copy} (already there, and left as it is)")
