"""`anchorlab app`."""

import argparse
import os
from pathlib import Path

from ..views import vega


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        metavar="DIR",
        help="a study, or a folder of them (default: ./studies, and the examples)",
    )
    add_browser_arguments(parser)


def add_browser_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: 2718, or a free one if that is taken")
    parser.add_argument("--headless", action="store_true", help="print the address without opening a browser")


def execute(args: argparse.Namespace) -> None:
    open_app(args.folder or "studies", args, examples=args.folder is None)


def open_app(folder: str, args: argparse.Namespace, study: str | None = None, examples: bool = True) -> None:
    vega.bundle()
    from ...core.study import MANIFEST
    from ..server import serve
    from ..site import Site

    if args.cache:
        os.environ["ANCHORLAB_CACHE"] = args.cache
    site = Site(Path(folder).expanduser().resolve(), examples=examples)
    first = next(iter(names := site.names()), None)
    if first and site.is_example(names[first]):
        study = first  # with nothing of their own yet, a newcomer sees a result at once
    first_page = "trace" if study or (site.folder / MANIFEST).exists() else "" if names else "run"
    serve(site, port=args.port, open_browser=not args.headless, first_page=first_page, first_study=study)
