"""`anchorlab links`."""

import argparse

from ..output import add_format, show
from .flags import add_studies, add_threshold, call

_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_studies(parser)
    add_format(parser)
    add_threshold(parser, "sentences match from this cosine up")
    parser.epilog = f"The table shows the {_SHOWN} strongest links; csv and json have every pair."


def execute(args: argparse.Namespace) -> None:
    from ..._scoring import links

    table = call(links, args)
    if args.format == "table":
        table = table.loc[table["score"].abs().nlargest(_SHOWN).index]
    show(table, args.format)
