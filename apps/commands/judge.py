"""`anchorlab judge`."""

import argparse

from ..output import add_format, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY")
    add("--rater", metavar="NAME", help="an LLM for the pairs that no rule decides (default: none)")
    add("--dry-run", action="store_true", help="print how many API calls it would make")
    add_format(parser)


def execute(args: argparse.Namespace) -> int:
    from ..._rating import judge, judge_calls
    from ..._study import Study

    study = Study(args.study)
    if args.dry_run:
        print(judge_calls(study, args.rater, args.cache))
        return 0
    table = judge(study, rater=args.rater, cache=args.cache)
    show(table, args.format)
    return int(table["decided_by"].str.endswith(" failed").any())
