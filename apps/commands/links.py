"""`anchorlab links`."""

import argparse

from ...core.defaults import THRESHOLD
from ..output import add_format, show
from .flags import call

_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", help="a study, or a folder of them")
    add_format(parser)
    parser.add_argument(
        "--threshold",
        type=float,
        default=THRESHOLD,
        help="sentences match from this cosine up (default: %(default)s)",
    )
    parser.epilog = f"The table shows the {_SHOWN} strongest links; csv and json have every pair."


def execute(args: argparse.Namespace) -> None:
    from ..._scoring import links

    table = call(links, args)
    show(
        table.loc[table["score"].abs().nlargest(_SHOWN).index] if args.format == "table" else table,
        args.format,
    )
