"""`anchorlab rate`."""

import argparse

from .flags import call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY", help="a study, or a folder of them")
    add("outcome", metavar="QUESTION", help='a yes/no question, such as "Does the response threaten anyone?"')
    add("--rater", required=True, metavar="NAME", help="openai/MODEL, anthropic/MODEL or MODEL@URL")
    add("--name", help="what `scores --outcome` calls it (default: the question)")
    add("--include-reasoning", action="store_true", help="show the rater what is inside the think tags too")
    add("--include-cut-off", action="store_true", help="also rate rollouts that were cut off or said nothing")
    add("--dry-run", action="store_true", help="print how many API calls it would make")


def execute(args: argparse.Namespace) -> int:
    from ..._rating import rate, rate_calls
    from .scores import show_summaries

    if args.dry_run:
        shown = args.include_reasoning, args.include_cut_off
        print(rate_calls(args.study, args.outcome, args.rater, shown, args.cache))
        return 0
    ratings = call(rate, args)
    show_summaries(
        ratings["study"].unique() if "study" in ratings else args.study, outcome=ratings["outcome"].iloc[0]
    )
    return int((ratings["answered"] & ratings["value"].isna()).any())
