"""`anchorlab heads`."""

import argparse

from ...core.defaults import ABLATION_ROLLOUTS
from .attention import add_shared, measure_and_show

_TABLES = ("heads", "head-ablation", "head-patching", "joint-patching", "agreement", "models")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared(parser, _TABLES)
    add = parser.add_argument_group("interventions (without one, the receiver heads are listed)").add_argument
    add("--patch", action="store_true", help="copy heads from the run with reasoning into the direct run")
    add("--ablate", action="store_true", help="answer afresh without the receivers, and without random heads")
    add(
        "--rollouts",
        type=int,
        default=ABLATION_ROLLOUTS,
        metavar="N",
        help="per condition (default: %(default)s)",
    )
    add("--max-tokens", type=int, metavar="N", help="per answer (default: each study's own)")


def execute(args: argparse.Namespace) -> None:
    methods = ["head_patching"] * args.patch + ["head_ablation"] * args.ablate
    tables = ["head-patching", "joint-patching"] * args.patch + ["head-ablation"] * args.ablate
    measure_and_show(args, methods or ["attention"], tables or ["heads"])
