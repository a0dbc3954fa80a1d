"""`anchorlab demo`, which is what `make run` runs."""

import argparse
import sys
from pathlib import Path

from .app import add_browser_arguments, open_app

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# The model solves this about half the time. One that it always solved would have no anchors.
QUESTION = (
    "Mia buys 2 notebooks for $5 each and 4 pens for $2 each. She pays with a $30 gift card. "
    "How much money is left on the card?"
)
ANSWER = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", default="studies", metavar="DIR", help="gets the study, as demo (default: %(default)s)"
    )
    parser.add_argument("--no-app", action="store_true", help="stop after printing the scores")
    add_browser_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    from ..._rating import label
    from ..._running import run
    from ...core.categories import label_sets
    from .scores import show_summary

    print(f"{QUESTION}\n", file=sys.stderr)
    study = run(
        QUESTION,
        MODEL,
        out=Path(args.out, "demo"),
        answer=ANSWER,
        rollouts=20,
        max_tokens=256,
        cache=args.cache,
    )
    if not label_sets(study):
        label(study, cache=args.cache)
    show_summary(study)
    if not args.no_app:
        open_app(args.out, args, "demo")
