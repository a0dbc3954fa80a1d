"""`anchorlab audit`."""

import argparse
import json

from ..output import records, show
from .flags import add_studies


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_studies(parser)
    add(
        "first", metavar="FIRST", help="a rater's name, published (came with an import) or corrected (by you)"
    )
    add("second", metavar="SECOND", help="another")
    add("--json", action="store_true", help="print the summary, the confusion table and the differences")


def execute(args: argparse.Namespace) -> None:
    from ..._scoring import audit

    found = audit(args.study, args.first, args.second)
    if args.json:
        tables = {"confusion": records(found.confusion), "differences": records(found.differences)}
        print(json.dumps(records(found.summary)[0] | tables))
        return
    show(found.summary)
    print()
    several = found.differences["study"].nunique() > 1
    show(found.differences[["study"] * several + ["index", "first", "second", "text"]])
