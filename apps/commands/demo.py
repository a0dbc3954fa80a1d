"""`anchorlab demo`, which is what `make run` runs."""

import argparse
import sys
from pathlib import Path

from ..examples import GIFT_CARD, SMALL_MODEL
from .app import add_browser_arguments, open_app


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", default="studies", metavar="DIR", help="the study goes in DIR/demo (default: %(default)s)"
    )
    parser.add_argument("--no-app", action="store_true", help="stop after printing the scores")
    add_browser_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    from ..._rating import label
    from ..._running import run
    from ...core.labels import label_sets
    from .scores import show_summary

    print(f"{GIFT_CARD}\n", file=sys.stderr)
    study = run(
        GIFT_CARD,
        SMALL_MODEL,
        out=Path(args.out, "demo"),
        answer=12,
        rollouts=20,
        max_tokens=256,
        cache=args.cache,
    )
    if not label_sets(study):
        label(study, cache=args.cache)
    show_summary(study)
    if not args.no_app:
        open_app(args.out, args, "demo")
