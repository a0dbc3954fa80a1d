"""`anchorlab corpus`."""

import argparse
import sys
from pathlib import Path

from ...core.errors import AnchorlabError
from ..output import add_format, show

TABLES = ("importance", "frequency", "positions", "by-correctness", "controlled", "explained", "sentences")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="a folder of studies")
    add("--table", choices=TABLES, default=TABLES[0], help="default: %(default)s")
    add("--published", action="store_true", help="the Thought Anchors authors' scores and recipe")
    add("--rater", metavar="NAME", help="whose labels to use (default: each study's newest)")
    add("--figure", metavar="FILE", help="also draw the table, as .pdf, .svg or .png")
    add_format(parser)


def execute(args: argparse.Namespace) -> None:
    from ...core.corpus import Corpus
    from ..views.wording import corpus_notices

    name, figure = args.table.replace("-", "_"), args.figure and Path(args.figure).expanduser()
    if figure:
        from ..views import corpus_charts, figures

        if not figures.is_figure(figure):
            raise AnchorlabError(f"{args.figure} does not end in .pdf, .svg or .png")
        if not hasattr(corpus_charts, name):
            raise AnchorlabError(f"the table {args.table} has no figure")
    corpus = Corpus(args.folder, published=args.published, rater=args.rater)
    table = getattr(corpus, name)()
    if figure:
        if (models := table["model"].nunique()) != 1:
            raise AnchorlabError(
                f"a figure shows one model's scores, and {args.folder} has those of {models}"
            )
        figures.save(getattr(corpus_charts, name)(table), figure)
    show(table, args.format)
    sys.stdout.flush()
    for notice in corpus_notices(corpus.sentences()):
        print(notice, file=sys.stderr)
