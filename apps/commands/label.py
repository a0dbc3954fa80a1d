"""`anchorlab label`."""

import argparse
from pathlib import Path

from ..output import add_format, show
from .flags import call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY", help="a study, or a folder of them")
    add(
        "--rater",
        default="local",
        metavar="NAME",
        help="local (default), rules, openai/MODEL, anthropic/MODEL or MODEL@URL",
    )
    add("--taxonomy", default="reasoning", help="reasoning (default), safety, or a JSON or CSV file")
    add("--dry-run", action="store_true", help="print how many API calls it would make")
    add_format(parser)


def execute(args: argparse.Namespace) -> int:
    from ..._rating import label, label_calls

    if args.dry_run:
        print(label_calls(args.study, args.rater, args.taxonomy, args.cache))
        return 0
    table = call(label, args)
    table["study"] = table.get("study", str(Path(args.study).expanduser()))
    if args.format != "table":
        show(table, args.format)
    elif table["study"].nunique() == 1:
        show(table[["index", "category", "text"]])
    else:
        show(
            table.groupby("study", sort=False)["category"]
            .agg(sentences="size", labelled="count")
            .reset_index()
        )
    return int(table["error"].notna().any())
