"""`anchorlab turns`."""

import argparse

from ..output import add_format, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a saved conversation, an inspect_ai log, or a study")
    picks = "of a log: an id, ID@EPOCH, or a filter such as all, 'task-*', 1,2,5 or score=C"
    parser.add_argument("--sample", metavar="ID", help=picks)
    add_format(parser)
    parser.epilog = "A log's samples are listed until --sample narrows them to one. Turns count from 0."


def execute(args: argparse.Namespace) -> None:
    from ..._turns import turns

    table = turns(args.file, sample=args.sample)
    show(table.dropna(axis=1, how="all") if args.format == "table" and len(table) else table, args.format)
