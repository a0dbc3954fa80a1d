"""`anchorlab judge`."""

import argparse

from ..output import add_format, show
from .flags import add_dry_run, add_studies, call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_studies(parser)
    add("--rater", metavar="NAME", help="an LLM for the pairs that no rule decides (default: none)")
    add("--model", help="where the study's model now is, in case a rollout must be asked for its answer")
    add("--adapter", metavar="DIR", help="the same for its adapter")
    add("--base-url", metavar="URL", help="the same for a served model")
    add_dry_run(parser)
    add_format(parser)


def execute(args: argparse.Namespace) -> int:
    from ..._rating import judge, judge_calls

    if args.dry_run:
        print(judge_calls(args.study, args.rater, args.cache))
        return 0
    table = call(judge, args)
    complete = table.pop("complete").all()
    show(table, args.format)
    return int(not complete)
