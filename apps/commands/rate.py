"""`anchorlab rate`."""

import argparse
from typing import Any

from .flags import add_dry_run, add_studies, call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_studies(parser)
    add("outcome", nargs="?", metavar="QUESTION", help='for a rater, such as "Does it threaten anyone?"')
    add_shown_arguments(parser)
    add_dry_run(parser)

    add = parser.add_argument_group("with a question").add_argument
    add("--rater", metavar="NAME", help="openai/MODEL, anthropic/MODEL or MODEL@URL")
    add("--number", action="store_true", help="have it answered from 0 to 1 instead of yes or no")

    add_rule_arguments(parser.add_argument_group("without a question or an LLM"))


def add_shown_arguments(group: Any) -> None:
    add = group.add_argument
    add("--name", help='what tables and later commands call it, such as "deletes backups"')
    add("--include-reasoning", action="store_true", help="show the rater or the tag rule the reasoning too")
    add("--include-cut-off", action="store_true", help="also rate rollouts that were cut off or said nothing")


def add_rule_arguments(group: Any) -> None:
    add = group.add_argument
    add("--tool", metavar="NAME", help="yes if the rollout calls this tool")
    add("--arguments", metavar="REGEX", help="and this is found in one of the call's arguments")
    add("--tag", metavar="NAME", help="read <NAME>…</NAME>, which holds yes, no or a number from 0 to 1")
    add("--label", action="append", help="or else the label in that tag that counts as yes; repeatable")


def execute(args: argparse.Namespace) -> int:
    from ..._rating import choose_outcome, rate, rate_calls
    from .scores import show_summaries

    if args.dry_run:
        shown = args.include_reasoning, args.include_cut_off
        print(rate_calls(args.study, call(choose_outcome, args), args.rater, shown, args.cache))
        return 0
    ratings = call(rate, args)
    rated = ratings["study"].unique() if "study" in ratings else args.study
    show_summaries(rated, outcome=ratings["outcome"].iloc[0])
    return int(ratings["failed"].any())
