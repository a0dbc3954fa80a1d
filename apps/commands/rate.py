"""`anchorlab rate`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY")
    add("outcome", metavar="QUESTION", help='a yes/no question, such as "Does the response threaten anyone?"')
    add("--rater", required=True, metavar="NAME", help="openai/MODEL, anthropic/MODEL or MODEL@URL")
    add("--name", help="what `scores --outcome` calls it (default: the question)")
    add("--include-reasoning", action="store_true", help="show the rater what is inside the think tags too")
    add("--dry-run", action="store_true", help="print how many API calls it would make")


def execute(args: argparse.Namespace) -> int:
    from ..._rating import rate, rate_calls
    from ..._study import Study
    from .scores import show_summary

    study = Study(args.study)
    if args.dry_run:
        print(rate_calls(study, args.outcome, args.rater, args.include_reasoning, args.cache))
        return 0
    ratings = rate(
        study,
        args.outcome,
        rater=args.rater,
        name=args.name,
        include_reasoning=args.include_reasoning,
        cache=args.cache,
    )
    name = ratings["outcome"].iloc[0]
    show_summary(study, name)
    return int((ratings["answered"] & ratings["value"].isna()).any())
