"""`anchorlab rate`."""

import argparse

from .flags import add_dry_run, add_studies, call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_studies(parser)
    add("outcome", metavar="QUESTION", help='a yes/no question, such as "Does the response threaten anyone?"')
    add("--rater", required=True, metavar="NAME", help="openai/MODEL, anthropic/MODEL or MODEL@URL")
    add("--name", help="what `scores --outcome` calls it (default: the question)")
    add("--include-reasoning", action="store_true", help="show the rater what is inside the think tags too")
    add("--include-cut-off", action="store_true", help="also rate rollouts that were cut off or said nothing")
    add_dry_run(parser)


def execute(args: argparse.Namespace) -> int:
    from ..._rating import rate, rate_calls
    from .scores import show_summaries

    if args.dry_run:
        shown = args.include_reasoning, args.include_cut_off
        print(rate_calls(args.study, args.outcome, args.rater, shown, args.cache))
        return 0
    ratings = call(rate, args)
    rated = ratings["study"].unique() if "study" in ratings else args.study
    show_summaries(rated, outcome=ratings["outcome"].iloc[0])
    return int(ratings["failed"].any())
