"""`anchorlab label`."""

import argparse
from pathlib import Path

from ..output import add_format, show
from .flags import add_dry_run, add_studies, call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_studies(parser)
    raters = "local (default), rules, openai/MODEL, anthropic/MODEL or MODEL@URL"
    add("--rater", default="local", metavar="NAME", help=raters)
    usual = "default: reasoning, or agent where an LLM labels a conversation with tools"
    add("--taxonomy", help=f"reasoning, safety, agent, or a JSON or CSV file ({usual})")
    add_dry_run(parser)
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
        by_study = table.groupby("study", sort=False)["category"]
        show(by_study.agg(sentences="size", labelled="count").reset_index())
    return int(table["error"].notna().any())
