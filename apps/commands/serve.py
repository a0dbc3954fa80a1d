"""`anchorlab serve`."""

import argparse
import os
import secrets
from pathlib import Path

from ...core.errors import AnchorlabError
from ..views import vega


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="a study, or a folder of them")
    add("--port", type=int, help="default: 2718, or a free one if that is taken")
    add("--host", default="127.0.0.1", help="default: %(default)s, which only this machine can reach")
    add(
        "--token",
        action="store_true",
        help="ask visitors for a new token; setting ANCHORLAB_TOKEN asks for that one",
    )
    add("--base-url", default="", metavar="PATH", help="the path that a reverse proxy serves it under")


def execute(args: argparse.Namespace) -> None:
    vega.bundle()
    from ..server import serve
    from ..site import Site

    site = Site(Path(args.folder).expanduser().resolve(), read_only=True, base_url=args.base_url.rstrip("/"))
    if not site.names():
        raise AnchorlabError(f"{args.folder} is not a study and holds none")
    chosen = os.environ.get("ANCHORLAB_TOKEN")
    token = chosen or (secrets.token_urlsafe(16) if args.token else None)
    serve(site, host=args.host, port=args.port, token=token, show_token=not chosen)
