"""`anchorlab scores`."""

import argparse
import shutil
import sys
import warnings
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

from ...core.errors import AnchorlabWarning, printable, warn
from ..output import add_format, show
from .flags import add_studies, add_threshold, call

if TYPE_CHECKING:
    from ..._study import Study

_SCREEN = 30  # rows, beyond which those without a score are not listed
_WIDEST = 110  # characters of prose


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_studies(parser)
    add_format(parser)
    add_threshold(parser, "a replacement below this cosine differs")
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
        if str(study.path) != str(Path(str(where)).expanduser()):
            print(printable(f"\n{study.path}"))
        show_summary(study, **options)
        return pd.DataFrame()

    over(where, one)


def show_summary(study: "Study", outcome: str | None = None, **options: Any) -> None:
    """The finding, and then the effects with their intervals. The words go to standard error."""
    from ...core.defaults import THRESHOLD
    from ...core.finding import finding_of
    from ...core.importance import methods_of
    from ...core.outcomes import Terms, read_evidence
    from ..views.wording import captions, estimate

    with warnings.catch_warnings(action="ignore", category=AnchorlabWarning):  # they follow the table
        table = study.scores(outcome=outcome, **options)
    marks = table["rests_on_cut_off"].map({True: "?", False: ""})
    verdicts = table["anchor"].map({True: "yes", False: "no"}).astype("str")
    shown = table[["index"]].assign(anchor=verdicts + marks)
    budgeted = study.manifest.budget is not None
    for method in [*["smoothed"] * budgeted, *methods_of(study)]:
        shown[method] = list(map(estimate, table[method], table[f"{method}_low"], table[f"{method}_high"]))
    if table["category"].notna().any():
        shown["category"] = table["category"]
    measured = table[list(methods_of(study))].notna().any(axis=1)
    partial = len(table) > _SCREEN and measured.any() and not (measured.all() or table["published"].any())
    evidence = read_evidence(study, outcome).first(options.get("rollouts"))
    found = finding_of(
        study, evidence, options.get("threshold", THRESHOLD), table[["anchor", "anchor_probability"]]
    )
    _say(*found.paragraphs(str(study.path)), "")
    show(shown := shown.assign(text=table["text"])[measured | (not partial)])
    meaning, *notices = captions(study, evidence)
    unit = Terms.of(study.manifest).unit
    meaning += f" Not listed are {(~measured).sum():,} {unit}s that are not measured." * bool(partial)
    # A long table has pushed the finding off the screen.
    _say("", *[found.headline] * (len(shown) > _SCREEN and sys.stdout.isatty()), meaning)
    warn(*notices)


def _say(*lines: str) -> None:
    """Prose is wrapped for a terminal. An indented line is a quotation or a command, and stays whole."""
    sys.stdout.flush()
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    for line in printable("\n".join(lines)).split("\n"):
        whole = line.startswith(" ") or not sys.stderr.isatty()
        print(line if whole else fill(line, width, break_on_hyphens=False), file=sys.stderr, flush=True)
