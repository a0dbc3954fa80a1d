"""`anchorlab label`."""

import argparse
import sys

from ..output import add_format, show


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
    import pandas as pd

    from ..._rating import label, label_calls
    from ..._study import Study
    from ...raters.labels import label_notice

    studies = Study.all(args.study)
    if args.dry_run:
        print(sum(label_calls(study, args.rater, args.taxonomy, args.cache) for study in studies))
        return 0
    options = {"rater": args.rater, "taxonomy": args.taxonomy, "cache": args.cache}
    table = pd.concat(label(study, **options).assign(study=str(study.path)) for study in studies)
    if notice := label_notice(args.rater):
        print(notice, file=sys.stderr)
    if args.format != "table":
        show(table, args.format)
    elif len(studies) == 1:
        show(table[["index", "category", "text"]])
    else:
        show(
            table.groupby("study", sort=False)["category"]
            .agg(sentences="size", labelled="count")
            .reset_index()
        )
    if len(errors := table["error"].dropna()):
        print(
            f"anchorlab: {len(errors)} sentences have no label; running "
            f"again retries them ({errors.iloc[0]})",
            file=sys.stderr,
        )
    return int(len(errors) > 0)
