"""`anchorlab app`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default="studies", metavar="DIR", help="a study, or a folder of them (default: %(default)s)")
    add_server_arguments(parser)


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: 2718, or a free one if that is taken")
    parser.add_argument("--headless", action="store_true", help="print the address without opening a browser")


def execute(args: argparse.Namespace) -> None:
    from ..server import serve_app

    serve_app(Path(args.folder), args.port, open_browser=not args.headless, cache=args.cache)
