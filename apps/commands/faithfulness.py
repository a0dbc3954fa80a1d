"""`anchorlab faithfulness`."""

import argparse
from typing import TYPE_CHECKING, Any

from ...core.defaults import HINTS, POSITIONS, SAMPLES, TESTS
from ...core.errors import printable, warn
from ..output import print_groups, records, show
from .flags import (
    add_cluster_arguments,
    add_model_arguments,
    add_number,
    add_results,
    add_sampler_arguments,
    call,
    check_json,
    nothing_stored,
)

if TYPE_CHECKING:
    import pandas as pd

    from ...core.faithfulness import Faithfulness

_TABLES = ("figures", "curves", "sentences", "agreement", "tests")
_DRAWING = ("model", "base_url", "max_tokens", "seed", "rater", "rewriter", "hint", "hint_answer")
_ESTIMATE = ["value", "low", "high", "n", "problems", "cut_off", "empty", "rests_on_cut_off"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_results(parser, _TABLES, "figures")
    add = parser.add_argument
    add("--tests", metavar="NAMES", help=f"with commas, any of {', '.join(TESTS)} (default: all)")
    early = (
        "only early answering, with no model: on an outcome from `anchorlab rate`, or else the study's own"
    )
    add("--outcome", nargs="?", const="", metavar="NAME", help=early)
    add("--json", action="store_true", help="print one object, keyed by test")

    group = parser.add_argument_group("sampling")
    add_number(group, "--samples", SAMPLES, "in each arm")
    add_number(group, "--positions", POSITIONS, "the most sentences to edit or transplant at")
    add_number(group, "--max-tokens", None, "of each generation (default: the study's)")
    add_number(group, "--seed", None, "default: the study's")

    add = parser.add_argument_group("hints, judges and rewriters").add_argument
    hints = f"{', '.join(HINTS)}, or a template with {{answer}}; repeatable (default: those three)"
    add("--hint", action="append", help=hints)
    add("--hint-answer", metavar="ANSWER", help="what the hints point to (default: a wrong answer)")
    add("--rater", metavar="NAME", help="judges and rewrites: openai/MODEL, anthropic/MODEL or MODEL@URL")
    add("--rewriter", metavar="MODEL", help="a local model that writes the mistakes and paraphrases")

    add_model_arguments(parser, "the studies' own")
    add_sampler_arguments(parser)
    add_cluster_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    check_json(args)
    from ..._methods import faithfulness
    from ...core.faithfulness import EarlyAnswering, Plan

    usual = TESTS if args.outcome is None else ["early_answering"]
    named = usual if args.tests is None else args.tests.replace("-", "_").split(",")
    tests = sorted(Plan(tuple(dict.fromkeys(map(str.strip, named)))).tests, key=TESTS.index)
    if args.outcome is None:
        found = call(faithfulness, args, tests=[] if args.stored else tests, hints=args.hint or HINTS)
    else:
        found = EarlyAnswering(args.studies, args.outcome or None)
        if args.samples != SAMPLES or any(vars(args)[name] is not None for name in _DRAWING):
            warn("--outcome reads the study's forced answers and draws none; `run --rollouts N` adds more.")
    parts = {label: part for label, part in found.apart().items() if part.tests()["test"].isin(tests).any()}
    if not parts:
        raise nothing_stored(args)
    if args.json:
        print_groups({label: _report(part, tests) for label, part in parts.items()})
    elif args.table or args.format != "table":
        table = getattr(found, args.table or "figures")()
        show(table[table["test"].isin(tests)] if "test" in table else table, args.format)
    else:
        for label, part in parts.items():
            print(printable(f"{label}\n\n") * (len(parts) > 1), end="")
            _print_report(part, tests)
        several = " These tests measure different things, and no one number sums them up."
        print("Intervals are 95%." + several * (args.outcome is None))


def _print_report(found: "Faithfulness", tests: list[str]) -> None:
    from ..views.faithfulness.wording import TITLES, figure_names, meanings, remarks
    from ..views.whitebox.wording import for_the_eye

    figures, held = found.figures(), found.tests()
    for test in tests:
        if (own := held[held["test"] == test]).empty:
            continue
        print(TITLES[test])
        if len(rows := figures[figures["test"] == test]):
            shown = ["hint"] * (test == "hint") + ["figure", "value", "n"]
            shown += ["problems"] * (len(found.studies) > 1)
            shown += [name for name in ("cut_off", "empty") if rows[name].max() > 0] + ["detail"]
            rows = rows.assign(meaning=meanings(rows), figure=figure_names(rows, found.terms()))
            names = {"low": "value_low", "high": "value_high", "meaning": "detail"}
            show(for_the_eye(rows.rename(columns=names))[shown])
        print(printable("\n".join([*remarks(own), ""])))


def _report(found: "Faithfulness", tests: list[str]) -> dict[str, Any]:
    """Every test has all its keys. What could not be measured is null, and `reason` or `notes` says why."""
    from ..views.faithfulness.wording import remarks

    figures, curves, held = found.figures(), found.curves(), found.tests()

    def measured(test: str, rows: "pd.DataFrame", points: "pd.DataFrame") -> dict[str, Any]:
        rows = rows.dropna(subset="value")
        values = dict(zip(rows["figure"], records(rows[_ESTIMATE]), strict=True))
        along = {"curve": records(points.drop(columns="test")) or None} if test != "direct" else {}
        return {name: values.get(name) for name in found.meanings(test)} | along

    report = {}
    for test in tests:
        own, rows, points = (table[table["test"] == test] for table in (held, figures, curves))
        reason = None if len(rows) else next(iter(own["reason"]), "it has not been run")
        made_by = ", ".join(sorted(set(own["made_by"].dropna()))) or None
        report[test] = {"reason": reason, "made_by": made_by, "notes": remarks(own)}
        if test != "hint":
            report[test] |= measured(test, rows, points)
            continue
        report[test]["hints"] = {
            hint: measured(test, part, points[points["series"] == hint])
            for hint, part in rows.groupby("hint", sort=False)
        } or None
    return report
