"""`anchorlab top-up`."""

import argparse

from ...core.defaults import ROLLOUTS
from .flags import add_model_arguments, add_number, add_sampler_arguments, call, sentence_choice


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY")
    add(
        "--sentence",
        type=sentence_choice,
        default="all",
        metavar="I",
        help="numbers with commas, anchor or all (the default)",
    )
    add_number(parser, "--rollouts", ROLLOUTS, "how many more at the cuts on both sides of each")
    add("--outcome", metavar="NAME", help="one from `anchorlab rate`; new rollouts are rated in the same way")
    add(
        "--rater",
        metavar="NAME",
        help="the one that judged or rated the study, if this cache has not used it",
    )
    add_model_arguments(parser, "the study's own")
    add_sampler_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    from ..._topping_up import top_up
    from .scores import show_summaries

    show_summaries(call(top_up, args).path, outcome=args.outcome)
