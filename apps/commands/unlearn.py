"""`anchorlab unlearn`."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from ...core import defaults
from ...core.errors import AnchorlabError, count_of, printable
from ..output import print_groups, records, show
from .flags import (
    WHITE_BOX_DTYPE,
    add_cluster_arguments,
    add_model_arguments,
    add_number,
    add_results,
    call,
    check_json,
    nothing_stored,
    sentence_list,
)

if TYPE_CHECKING:
    import pandas as pd

    from ...core.unlearning import Unlearning

_TABLES = ("figures", "sentences", "epochs", "calibration")
_FOR_THE_EYE = {
    "figures": ["figure", "value", "low", "high", "n", "problems", "meaning"],
    "sentences": [
        *("index", "text", "ff_soft", "control_ff_soft"),
        *("flipped", "efficacy", "specificity", "skipped"),
    ],
    "epochs": ["study", "sentence", "condition", "epoch", "loss", "log_prob", "answer", "probability"],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_results(parser, _TABLES, "figures")
    add = parser.add_argument
    add("--json", action="store_true", help="print the figures and the sentences as one object")
    add("--rater", metavar="NAME", help="an LLM for verdicts, plausibility and mistakes")
    add_number(parser, "--seed", 0, "of what is drawn at random")

    group = parser.add_argument_group("unlearning")
    add = group.add_argument
    why = "the paper's npo (default), or unlikelihood, which pushes down each content token"
    add("--objective", choices=defaults.OBJECTIVES, default=defaults.NPO, help=why)
    add("--learning-rate", type=float, metavar="RATE", help=f"default: {defaults.LEARNING_RATE:g}")
    sweep = " ".join(f"{rate:g}" for rate in defaults.SWEEP)
    add("--calibrate", type=float, nargs="*", metavar="RATE", help=f"choose among these (default: {sweep})")
    add_number(group, "--calibration-studies", defaults.CALIBRATION_STUDIES, "calibrate on so many")
    add_number(group, "--epochs", defaults.EPOCHS, "updates per step")
    add_number(group, "--steps", None, "draw so many steps of each trace (default: all)")
    add("--sentences", type=sentence_list, nargs="+", metavar="I,J", help="only these, from 0")
    add_number(group, "--controls", None, "give so many steps of each trace a control (default: all)")

    group = parser.add_argument_group("checks on the changed model")
    add = group.add_argument
    add("--held-out", metavar="FILE", help="problems for specificity (default: built in)")
    add_number(group, "--num-held-out", defaults.HELD_OUT, "draw so many of them")
    add("--capability", metavar="FILE", help="problems with answers (default: the held-out ones)")
    add_number(group, "--num-capability", defaults.CAPABILITY, "draw so many of them")
    after = "after which steps to reason anew (default: all)"
    add("--regenerate", choices=defaults.REGENERATE, default="all", help=after)
    most = f"of that reasoning (default: the study's, up to {defaults.REGENERATED_TOKENS})"
    add_number(group, "--max-tokens", None, most)
    add("--every-epoch", action="store_true", help="check after each epoch, not only the last")

    add_model_arguments(parser, WHITE_BOX_DTYPE)
    add_cluster_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    check_json(args)
    args.sentences = args.sentences and [each for some in args.sentences for each in some]
    results = _results(args)
    if args.json:
        print_groups({label: _report(part) for label, part in results.apart().items()})
        return
    single = len(results.studies) == 1 and args.format == "table"
    for name in [args.table] if args.table else ["sentences"] * single + ["figures"]:
        table = getattr(results, name)()
        if args.stored and table.empty:
            raise nothing_stored(args)
        if args.format != "table":
            show(table, args.format)
        elif name == "figures":
            _show_figures(table)
        else:
            show(_for_the_eye(table, name, single))
            print()


def _results(args: argparse.Namespace) -> "Unlearning":
    if args.stored:
        from ...core.unlearning import Unlearning

        results = Unlearning(args.studies)
        if args.table != "calibration" and results.sentences().empty:
            raise AnchorlabError(f"{args.studies} holds no unlearning yet: run this without --stored")
        return results

    from ..._methods import unlearn

    return call(unlearn, args, calibrate=args.calibrate or args.calibrate is not None)


def _report(results: "Unlearning") -> dict[str, Any]:
    from ...core.unlearning import FIGURE, MEANINGS, SETTING

    figures = results.figures()
    settings = records(figures[SETTING].drop_duplicates())
    unmeasured = {"value": None, "low": None, "high": None, "n": 0, "problems": 0}
    found = dict(zip(figures["figure"], records(figures[FIGURE]), strict=True))
    return {
        **(settings[0] if settings else dict.fromkeys(SETTING)),
        **{name: found.get(name, unmeasured) | {"meaning": meaning} for name, meaning in MEANINGS.items()},
        "sentences": records(results.sentences()),
    }


def _for_the_eye(table: "pd.DataFrame", name: str, single: bool) -> "pd.DataFrame":
    if name == "calibration":
        return table.assign(learning_rate=table["learning_rate"].map("{:g}".format))
    return table[["study"] * (name == "sentences" and not single) + _FOR_THE_EYE[name]]


def _show_figures(figures: "pd.DataFrame") -> None:
    from ...core.unlearning import SETTING

    for (group, model, _, dtype, rate, epochs, objective), rows in figures.groupby(["group", *SETTING]):
        print(printable(f"{group}\n") * (figures["group"].nunique() > 1), end="")
        trained = f"learning rate {rate:g}, {count_of(epochs, 'epoch')} of {objective}"
        print(printable(f"{model} in {dtype}, {trained}"))
        show(rows[_FOR_THE_EYE["figures"]])
    sys.stdout.flush()
    print(
        "\nIntervals are 95%. A flip is evidence only as far as steps flip more often than their controls "
        "and specificity stays high; if it is below 95%, try --calibrate. If nothing flips and few "
        "tokens are forgotten, try --objective unlikelihood.",
        file=sys.stderr,
    )
