"""`anchorlab corpus`."""

import argparse
import sys
from pathlib import Path

from ...core.errors import AnchorlabError, printable
from ..output import add_format, group_first, show

TABLES = ("importance", "frequency", "positions", "by-correctness", "controlled", "explained", "sentences")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="a folder of studies")
    add("--table", choices=TABLES, default=TABLES[0], help="default: %(default)s")
    add("--published", action="store_true", help="the Thought Anchors authors' scores and recipe")
    add("--rater", metavar="NAME", help="whose labels to use (default: each study's newest)")
    add("--outcome", metavar="NAME", help="as for scores")
    add("--figure", metavar="FILE", help="also draw the table, as .pdf, .svg or .png")
    add_format(parser)


def execute(args: argparse.Namespace) -> None:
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
    table = getattr(corpus, name)()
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
