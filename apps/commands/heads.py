"""`anchorlab heads`."""

import argparse

from ...core.defaults import ABLATION_ROLLOUTS
from .attention import add_shared, measure_and_show
from .flags import add_number

_TABLES = ("heads", "head-ablation", "head-patching", "joint-patching", "agreement", "models")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared(parser, _TABLES)
    group = parser.add_argument_group("slower methods (without one, the receiver heads are listed)")
    add = group.add_argument
    add("--patch", action="store_true", help="copy heads from the run with reasoning into the direct run")
    add("--ablate", action="store_true", help="answer afresh without the receivers, and without random heads")
    add_number(group, "--rollouts", ABLATION_ROLLOUTS, "in each arm")
    add_number(group, "--max-tokens", None, "per answer (default: each study's own)")


def execute(args: argparse.Namespace) -> None:
    methods = ["head_patching"] * args.patch + ["head_ablation"] * args.ablate
    tables = ["head-patching", "joint-patching"] * args.patch + ["head-ablation"] * args.ablate
    measure_and_show(args, methods or ["attention"], tables or ["heads"])
