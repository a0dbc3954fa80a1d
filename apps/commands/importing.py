"""`anchorlab import`."""

import argparse
import sys
from typing import Any

from ..output import add_format, show
from .flags import call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="PATH", help="a folder, a tar archive, Parquet shards, or hf://OWNER/NAME")
    add("--out", required=True, metavar="DIR", help="gets one study per trace")
    some: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    add("--problem", metavar="ID", help="only these, such as 4682; required for hf://", **some)
    add("--model", metavar="NAME", help="only these, such as deepseek-r1-distill-qwen-14b", **some)
    add("--solution", metavar="KIND", help="only correct, or only incorrect", **some)
    add("--scores-only", action="store_true", help="take the published scores and leave the rollouts")
    add("--revision", help="of the dataset on the hub")
    add("--rater", metavar="NAME", help="an LLM for answers that no rule can compare")
    add_format(parser)


def execute(args: argparse.Namespace) -> int:
    from ..._importing import import_studies

    table = call(import_studies, args, problems=args.problem, models=args.model, solutions=args.solution)
    arrived = table[table["error"].isna()]
    show(arrived.drop(columns=["trace", "error"]) if args.format == "table" else table, args.format)
    if skipped := len(table) - len(arrived):
        print(f"anchorlab: {skipped} of {len(table)} traces could not be imported", file=sys.stderr)
    return int(skipped > 0)
