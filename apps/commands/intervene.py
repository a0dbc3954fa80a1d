"""`anchorlab intervene`."""

import argparse
from typing import TYPE_CHECKING, Any

from ...core.defaults import INTERVENTION_ROLLOUTS, POSITIONS, TRIES
from ...core.errors import AnchorlabError, printable, warn
from ..output import group_first, print_groups, records, show
from .flags import (
    add_cluster_arguments,
    add_model_arguments,
    add_number,
    add_results,
    add_sampler_arguments,
    add_threshold,
    call,
    check_json,
    nothing_stored,
    sentence_choice,
)
from .templates import add_task_arguments, add_template_arguments

if TYPE_CHECKING:
    import pandas as pd

    from ...core.interventions import Interventions

_TABLES = ("summary", "effects", "rollouts")
_DRAWING = (
    *("replace", "insert", "remove", "ban", "ban_words", "prefer", "hide", "steer", "steer_category"),
    *("steer_sentences", "layer", "strength", "system", "question", "model", "adapter", "template_options"),
    *("category", "task"),
)
_PARTS = {"value": "", "low": "_low", "high": "_high", "n": "_n"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_results(parser, _TABLES, "summary")
    add = parser.add_argument
    add("--json", action="store_true", help="print one object, with each arm's rate and the effects")
    add("--outcome", metavar="NAME", help="one from `anchorlab rate`; new rollouts are rated in the same way")
    add("--alternatives", action="store_true", help="print what else the model said there, with no sampling")

    group = parser.add_argument_group("where")
    where = "numbers with commas, anchor, all or start (default: the strongest anchor; all for a transplant)"
    group.add_argument("--sentence", type=sentence_choice, metavar="I", help=where)
    group.add_argument("--category", metavar="NAME", help="the sentences with this label instead")
    add_number(group, "--positions", POSITIONS, "the most that all or a category gives in a study")

    add = parser.add_argument_group("what to do (choose one)").add_argument
    add("--replace", metavar="TEXT", help="put this in its place")
    add("--insert", metavar="TEXT", help="put this after it")
    add("--remove", action="store_true", help="have the model write something else there")
    banned = "the same, and whenever its thought comes back; or describe one, or give an id from corpus"
    add("--ban", nargs="?", const=True, default=False, metavar="THOUGHT", help=banned)
    add("--ban-words", type=_words, metavar="WORDS", help="ban sentences with any of these, such as Wait,Hmm")
    add("--prefer", metavar="TEXT", help="have the model write something with this meaning there")
    add("--hide", action="store_true", help="let no head attend to it; needs local weights")
    add("--steer", metavar="FILE", help="add this safetensors vector while generating; needs local weights")
    add("--steer-category", metavar="NAME", help="or the mean activation of a category, less that of all")
    add("--steer-sentences", type=sentence_choice, metavar="I,J", help="or that of these sentences")

    add = parser.add_argument_group("or transplant it, to another --model or --adapter, or").add_argument
    add("--system", metavar="TEXT", help='another system prompt; "" for none')
    add("--question", metavar="TEXT", help="another question; success stays the study's")

    group = parser.add_argument_group("how")
    add_number(
        group, "--rollouts", INTERVENTION_ROLLOUTS, "in each arm; a larger number adds to those stored"
    )
    add_number(group, "--tries", TRIES, "at one sentence, before a rollout is given up")
    add_threshold(group, "sentences with this cosine have the same meaning")
    add = group.add_argument
    add(
        "--rater",
        metavar="NAME",
        help="judges a described thought: openai/MODEL, anthropic/MODEL or MODEL@URL",
    )
    add_number(group, "--layer", None, "whose output is steered (default: the file's, or the middle one)")
    add("--strength", type=float, help="multiplies the vector (default: 1)")
    add("--no-control", dest="control", action="store_false", help="draw no control")
    add_number(group, "--max-tokens", None, "of each rollout (default: the study's)")
    add_number(group, "--seed", None, "default: the study's")

    add_task_arguments(parser)(
        "--sample", metavar="ID", help="the task's sample, if the study's command named one"
    )
    add_model_arguments(parser, "the studies' own")
    add_template_arguments(parser)
    add_sampler_arguments(parser)
    add_cluster_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    check_json(args)
    from ..._intervening import alternatives, intervene
    from ..._study import Study
    from ...core.interventions import Interventions

    drawing = [name for name in _DRAWING if getattr(args, name) not in (None, False)]
    drawing += ["sentence"] * (args.stored and args.sentence is not None)
    if (
        reading := "--stored" if args.stored else "--alternatives" if args.alternatives else None
    ) and drawing:
        raise AnchorlabError(f"{reading} draws nothing, so it takes no --{drawing[0].replace('_', '-')}")
    if args.alternatives:
        if args.stored or args.table:
            raise AnchorlabError("--alternatives prints a table of its own, and takes no --stored or --table")
        table = call(alternatives, args, study=args.studies)
        _show(table.rename(columns={"sentence": "text"}) if _for_the_eye(args) else table, args)
        return
    found = Interventions(Study.all(args.studies), args.outcome) if args.stored else call(intervene, args)
    if not (results := found.by_summary()):
        raise nothing_stored(args)
    if args.json:
        print_groups({label: _report(part) for label, part in found.apart().items()})
    elif not _for_the_eye(args) or args.table:
        _show(getattr(found, args.table or "summary")(), args)
    else:
        for text, (row, own) in zip(found.findings(), results, strict=True):
            if len(own) > 1:
                names = ["study"] * (row["studies"] > 1) + [
                    "sentence",
                    "baseline",
                    "intervened",
                    "control_rate",
                ]
                show(own[[*names, "effect", "effect_low", "effect_high"]])
            print(printable(text) + "\n" * (len(results) > 1))
        return
    warn(*found.notes())


def _for_the_eye(args: argparse.Namespace) -> bool:
    return args.format == "table" and not args.json


def _show(table: "pd.DataFrame", args: argparse.Namespace) -> None:
    if _for_the_eye(args) and "group" in table:
        table = group_first(table.drop(columns="intervention")).dropna(axis=1, how="all")
    show(table, "json" if args.json else args.format)


def _report(found: "Interventions") -> dict[str, Any]:
    """The intervention that was made last, and under "interventions" each, if there are several."""
    import pandas as pd

    from ...core.interventions import is_off_policy, notes

    reports = [
        _nested(pd.DataFrame([row]))[0]
        | {"sentence": int(own["sentence"].max()) if row["sentences"] == 1 else None}
        | {"off_policy": is_off_policy(row["kind"]), "notes": notes(own)}
        | {
            "curve" if row["kind"] == "transplant" else "each": _nested(
                own.drop(columns=["problem", "group"])
            )
        }
        for row, own in found.by_summary()
    ]
    return reports[-1] | ({"interventions": reports} if len(reports) > 1 else {})


def _nested(rows: "pd.DataFrame") -> list[dict[str, Any]]:
    from ...core.interventions import ESTIMATES

    def nested(row: dict[str, Any]) -> dict[str, Any]:
        estimates = {name: {key: row.pop(name + end) for key, end in _PARTS.items()} for name in ESTIMATES}
        return row | {name: None if each["value"] is None else each for name, each in estimates.items()}

    return list(map(nested, records(rows)))


def _words(text: str) -> list[str]:
    return [word for word in text.split(",") if word.strip()]
