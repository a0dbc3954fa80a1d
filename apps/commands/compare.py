"""`anchorlab compare`."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.errors import printable
from ..output import add_format, records, show

if TYPE_CHECKING:
    from ...core.comparison import Comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder_arguments(
        parser, "one for each condition, the baseline first; or one that holds several groups"
    )
    parser.add_argument("--figure", metavar="FILE", help="also draw the differences, as .pdf, .svg or .png")
    parser.add_argument("--all", action="store_true", help="print every figure, and not only the findings")
    parser.add_argument("--json", action="store_true", help="print everything as one object")
    add_format(parser, short=False)


def add_folder_arguments(parser: argparse.ArgumentParser, folders: str) -> None:
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help=folders)
    add("--outcome", metavar="NAME", help="as for scores")
    add("--rater", metavar="NAME", help="whose labels to use (default: each study's newest)")
    add("--published", action="store_true", help="the Thought Anchors authors' scores and recipe")


def execute(args: argparse.Namespace) -> None:
    from ..._comparing import compare

    found = compare(*args.folders, outcome=args.outcome, rater=args.rater, published=args.published)
    if args.figure:
        found.save(Path(args.figure))
    if args.json or args.format == "json":
        print(json.dumps(_report(found), allow_nan=False))
    elif args.format == "csv":
        show(found.effects(), "csv")
    else:
        opening, *findings = found.findings()
        print(printable(opening))
        for setting, condition, value in found.differences().fillna("(default)").itertuples(index=False):
            print(printable(f"  {setting} of {condition}: {' '.join(value.split()):.300}"))
        print("", *map(printable, findings), sep="\n")
        if args.all:
            print()
            columns = "condition kind figure within first second effect low high problems differs"
            show(found.effects()[columns.split()])


def _report(found: "Comparison") -> dict[str, Any]:
    """`effect` is the outcome's rate under the second condition less that under the first."""
    effects = records(found.effects())
    rate = next((e for e in effects if (e["kind"], e["condition"]) == ("outcome", found.conditions[1])), {})
    estimate = {"value": rate.get("effect"), "low": rate.get("low"), "high": rate.get("high")}
    return {
        "conditions": found.conditions,
        "effect": estimate | {"n": rate.get("problems", 0)},
        "findings": found.findings(),
        "differences": records(found.differences()),
        "unpaired": records(found.unpaired()),
        "effects": effects,
        "notices": found.notices(),
    }
