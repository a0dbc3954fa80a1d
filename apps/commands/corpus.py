"""`anchorlab corpus`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ...core.defaults import CLUSTERS, THOUGHT_THRESHOLD
from ...core.errors import AnchorlabError, printable
from ..output import add_format, group_first, show

TABLES = (
    *("importance", "frequency", "positions", "by-correctness", "controlled", "explained", "sentences"),
    "contrasts",
)
_OF_THOUGHTS = ("thoughts", "thoughts-by-condition", "thought-examples")
_THOUGHT_FLAGS = ("describe", "namer", "threshold", "clusters", "rollouts", "stored")
_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="a folder of studies")
    add("--table", choices=TABLES + _OF_THOUGHTS, help=f"default: {TABLES[0]}")
    add("--categories", nargs=2, metavar=("A", "B"), help="contrast these two, and not every pair")
    add("--published", action="store_true", help="the Thought Anchors authors' scores and recipe")
    add("--rater", metavar="NAME", help="whose labels to use (default: each study's newest)")
    add("--outcome", metavar="NAME", help="as for scores")
    add("--figure", metavar="FILE", help="also draw the table, as .pdf, .svg or .png")
    add_format(parser)

    add = parser.add_argument_group("for the tables of thoughts").add_argument
    add("--describe", action="append", metavar="TEXT", help="look for this thought instead; repeatable")
    add("--namer", metavar="NAME", help="a rater to name them: openai/MODEL, anthropic/MODEL or MODEL@URL")
    add(
        "--threshold",
        type=float,
        help=f"a sentence has a thought at this cosine (default: {THOUGHT_THRESHOLD})",
    )
    add("--clusters", type=int, metavar="N", help=f"the most thoughts to find (default: {CLUSTERS})")
    add("--rollouts", type=int, metavar="N", help="use only so many of each cut, which saves embedding")
    add("--stored", action="store_true", default=None, help="print what was last found, without any model")


def execute(args: argparse.Namespace) -> None:
    given = {name: value for name in _THOUGHT_FLAGS if (value := getattr(args, name)) is not None}
    args.table = args.table or ("contrasts" if args.categories else TABLES[0])
    if args.categories and args.table != "contrasts":
        raise AnchorlabError("--categories is for --table contrasts")
    if args.table in _OF_THOUGHTS:
        return _thoughts(args, given)
    if given:
        raise AnchorlabError(f"--{next(iter(given))} is for --table thoughts")
    from ..._study import Corpus
    from ..views.wording import corpus_captions

    name, figure = args.table.replace("-", "_"), args.figure and Path(args.figure).expanduser()
    if figure:
        from ..views import corpus_charts, figures

        if not figures.is_figure(figure):
            raise AnchorlabError(f"{args.figure} does not end in .pdf, .svg or .png")
        if not hasattr(corpus_charts, name):
            raise AnchorlabError(f"the table {args.table} has no figure")
    corpus = Corpus(args.folder, published=args.published, rater=args.rater, outcome=args.outcome)
    table = getattr(corpus, name)(*args.categories or ())
    named = {} if name in ("frequency", "positions") else corpus_captions(corpus)
    if figure:
        if table.empty:
            raise AnchorlabError(f"{args.folder} has no scores for this figure")
        figures.save(corpus_charts.by_group(getattr(corpus_charts, name), table, named), figure)
    if args.format == "table":
        for label, caption in named.items():
            print(printable(f"{label}: " * (len(corpus.groups) > 1) + caption), file=sys.stderr)
        if named:
            table = table.rename(columns={"accuracy": "outcome_before"})
        table = group_first(table).drop(columns=["model"] * (len(corpus.groups) > 1))
        if "excess" in table and table["excess"].notna().any():
            labels = table.loc[:, :"low"].select_dtypes(exclude="float").columns
            table = table[list(dict.fromkeys([*labels, "excess", "excess_low", "excess_high", *table]))]
    show(table, args.format)


def _thoughts(args: argparse.Namespace, given: dict[str, Any]) -> None:
    if args.rater:
        raise AnchorlabError(
            "--rater chooses labels, which thoughts do not use; --namer has an LLM name them"
        )
    if args.published or args.figure:
        raise AnchorlabError(f"the table {args.table} takes no --{'figure' if args.figure else 'published'}")
    from ..._thoughts import thoughts

    found = thoughts(args.folder, outcome=args.outcome, cache=args.cache, **given)
    table, rates = found.table(), found.by_condition()
    if args.table != "thoughts":
        return show(found.examples() if args.table == "thought-examples" else rates, args.format)
    conditions = rates["condition"].unique().tolist()
    if args.format != "table":
        for condition, rows in rates.set_index("thought").groupby("condition", sort=False):
            for name, column in [("share", "share"), ("share_low", "low"), ("share_high", "high")]:
                table[name + f" ({condition})" * (len(conditions) > 1)] = table["thought"].map(rows[column])
        if args.format == "csv":  # which would run a list's sentences together
            table["typical"] = table["typical"].map(" | ".join)
        return show(table, args.format)
    lines = found.findings()
    shown = table.head(max(_SHOWN, int(table["confirmed"].sum()), len(args.describe or ())))
    columns = {name: shown[name] for name in ("thought", "verdict", "effect", "low", "high", "problems")}
    for number, (condition, rows) in enumerate(
        rates.set_index("thought").groupby("condition", sort=False), 1
    ):
        columns[name := "share" + f"_{number}" * (len(conditions) > 1)] = shown["thought"].map(rows["share"])
        lines += [f"{name} is of {condition}."] * (len(conditions) > 1)
    if len(shown) < len(table):
        lines += [f"These are the first {len(shown)}. --format csv gives all, with their typical sentences."]
    if len(shown):
        show(shown[[]].assign(**columns, text=shown["name"]))
    sys.stdout.flush()
    print(printable("\n".join(lines)), file=sys.stderr)
