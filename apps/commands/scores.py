"""`anchorlab scores`."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.defaults import THRESHOLD
from ...core.errors import AnchorlabWarning, printable, warn
from ..output import add_format, show
from .flags import call

if TYPE_CHECKING:
    from ..._study import Study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY", help="a study, or a folder of them")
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

    if args.format != "table":
        show(call(scores, args), args.format)
    elif args.published:
        table = call(scores, args)
        numbers = table.select_dtypes("number").rename(columns=lambda name: name.replace("_importance", ""))
        show(table.filter(["study"]).join(numbers).assign(chunk=table["chunk"]))
    else:
        show_summaries(args.study, threshold=args.threshold, rollouts=args.rollouts, outcome=args.outcome)


def show_summaries(where: Any, **options: Any) -> None:
    import pandas as pd

    from ..._study import Study, over

    def one(study: Study) -> pd.DataFrame:
        print(
            printable(f"\n{study.path}\n") * (str(study.path) != str(Path(str(where)).expanduser())), end=""
        )
        show_summary(study, **options)
        return pd.DataFrame()

    over(where, one)


def show_summary(study: "Study", outcome: str | None = None, **options: Any) -> None:
    """The changes in accuracy with their intervals; what they mean goes to standard error."""
    from ...core.importance import METHODS
    from ...core.outcomes import read_evidence
    from ..views.wording import captions, estimate, verdict

    with warnings.catch_warnings(action="ignore", category=AnchorlabWarning):  # they follow the table
        table = study.scores(outcome=outcome, **options)
    marks = table["rests_on_cut_off"].map({True: "?", False: ""})
    shown = table[["index"]].assign(
        anchor=table["anchor"].map({True: "yes", False: "no"}).astype("str") + marks
    )
    budgeted = study.manifest.budget is not None
    for method in ("smoothed", *METHODS) if budgeted else METHODS:
        shown[method] = list(map(estimate, table[method], table[f"{method}_low"], table[f"{method}_high"]))
    if table["category"].notna().any():
        shown["category"] = table["category"]
    show(shown.assign(text=table["text"]))
    sys.stdout.flush()
    meaning, *notices = captions(study, read_evidence(study, outcome).first(options.get("rollouts")))
    print(printable(f"\n{verdict(table, table['published'].any())}\n{meaning}"), file=sys.stderr)
    warn(*notices)
