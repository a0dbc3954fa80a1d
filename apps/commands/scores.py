"""`anchorlab scores`."""

import argparse
import sys
from typing import TYPE_CHECKING

from ..._terminal import printable
from ...core.defaults import THRESHOLD
from ..output import add_format, show

if TYPE_CHECKING:
    import pandas as pd

    from ..._study import Study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY")
    add_format(parser)
    add(
        "--threshold",
        type=float,
        default=THRESHOLD,
        help="a replacement below this cosine differs (default: %(default)s)",
    )
    add("--rollouts", type=int, metavar="N", help="use only the first N of each cut")
    add("--outcome", metavar="NAME", help="score an outcome from `anchorlab rate` instead of the answer")
    add("--published", action="store_true", help="the Thought Anchors authors' fields and definitions")


def execute(args: argparse.Namespace) -> None:
    from ..._scoring import scores
    from ..._study import Study

    study = Study(args.study)
    table = scores(
        study,
        threshold=args.threshold,
        rollouts=args.rollouts,
        outcome=args.outcome,
        published=args.published,
    )
    if args.format != "table":
        show(table, args.format)
    elif args.published:
        numbers = table.select_dtypes("number").rename(columns=lambda name: name.replace("_importance", ""))
        show(numbers.assign(chunk=table["chunk"]))
    else:
        show_summary(study, table, args.outcome)


def show_summary(study: "Study", table: "pd.DataFrame | None" = None, outcome: str | None = None) -> None:
    """The changes in accuracy with their intervals; what they mean goes to standard error."""
    from ..._scoring import scores
    from ...core.importance import METHODS
    from ..views.wording import estimate, notices, verdict

    table = scores(study) if table is None else table
    shown = table[["index"]].assign(anchor=table["anchor"].map({True: "yes", False: "no"}))
    budgeted = study.manifest.budget is not None
    for method in ("smoothed", *METHODS) if budgeted else METHODS:
        shown[method] = list(map(estimate, table[method], table[f"{method}_low"], table[f"{method}_high"]))
    if table["category"].notna().any():
        shown["category"] = table["category"]
    show(shown.assign(text=table["text"]))
    sys.stdout.flush()
    lines = ["", verdict(table, table["published"].any()), *notices(study, outcome)]
    if budgeted:
        lines += ["A budget leaves most cuts few rollouts, so read smoothed, which draws on the whole trace."]
    for line in lines:
        print(printable(line), file=sys.stderr)
