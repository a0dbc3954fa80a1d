"""`anchorlab corpus`."""

import argparse
import sys

from ..output import add_format, show

TABLES = ("importance", "frequency", "positions", "by-correctness", "controlled", "explained", "sentences")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="a folder of studies")
    add("--table", choices=TABLES, default=TABLES[0], help="default: %(default)s")
    add("--published", action="store_true", help="the Thought Anchors authors' scores and recipe")
    add("--rater", metavar="NAME", help="whose labels to use (default: each study's newest)")
    add_format(parser)


def execute(args: argparse.Namespace) -> None:
    from ...core.corpus.tables import Corpus
    from ..views.wording import corpus_notices

    corpus = Corpus(args.folder, published=args.published, rater=args.rater)
    show(getattr(corpus, args.table.replace("-", "_"))(), args.format)
    sys.stdout.flush()
    for notice in corpus_notices(corpus.sentences()):
        print(notice, file=sys.stderr)
