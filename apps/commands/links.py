"""`anchorlab links`."""

import argparse

from ...core.defaults import THRESHOLD
from ..output import add_format, show

_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY")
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

    table = links(args.study, threshold=args.threshold, cache=args.cache)
    show(
        table.loc[table["score"].abs().nlargest(_SHOWN).index] if args.format == "table" else table,
        args.format,
    )
