"""The interventions that a study holds at one sentence."""

from typing import Any

import marimo as mo
import pandas as pd

from ...core.interventions import INTERVENTIONS, TREATED, Interventions, doing, is_off_policy, notes
from ...core.outcomes import BRANCHES, Terms
from ..opened import Opened
from . import page
from .markup import table, tag, typeset
from .wording import estimate

_MOST_READ = 5


def interventions_at(opened: Opened, sentence: int, outcome: str | None) -> list[mo.Html]:
    study, terms = opened.study, opened.terms(outcome)
    if INTERVENTIONS not in study and BRANCHES not in study:
        return []
    found = Interventions(study, outcome)
    effects = found.effects()
    if (effects := effects[effects["sentence"].clip(0) == sentence]).empty:
        return []
    rollouts, rows, said = found.rollouts(), [], []
    rollouts = rollouts[(rollouts["arm"] == TREATED) & rollouts["met"]]
    for place, row in enumerate(effects.to_dict("records")):
        own = rollouts[
            (rollouts["intervention"] == row["intervention"]) & (rollouts["sentence"] == row["sentence"])
        ]
        name = doing(row["kind"], row["what"], "the start" if row["sentence"] < 0 else "this sentence")
        rates = [_rate(row, arm, terms) for arm in ("baseline", "intervened")]
        changes = [
            estimate(row[each], row[f"{each}_low"], row[f"{each}_high"]) for each in ("effect", "control")
        ]
        unanswered = "-" if pd.isna(row["cut_off"]) else f"{row['cut_off']:.0%}, {row['empty']:.0%}"
        rows.append(
            [
                typeset(name + " (off-policy)" * is_off_policy(row["kind"])),
                *rates,
                *changes,
                unanswered,
                _read(own),
            ]
        )
        said += [f"{name}: {line}" for line in notes(effects[place : place + 1])]
    meaning = (
        f"Each changes {terms.measure} by its effect, and its control shows what a change without its point "
        "does. An edit is off-policy: the model might never have written it, and may react to that too."
    )
    header = [
        "Intervention",
        "Sentence kept",
        "Intervened",
        "Effect",
        "Control",
        "Cut off, empty",
        "Outcomes",
    ]
    return [
        page.heading(f"Interventions on sentence {sentence}", meaning),
        page.html(table(header, rows)),
        page.note(*said),
    ]


def _rate(row: dict[Any, Any], name: str, terms: Terms) -> str:
    if pd.isna(value := row[name]):
        return "-"
    return f"{value:{'.2f' if terms.graded else '.0%'}} of {row[f'{name}_n']}"


def _read(rollouts: pd.DataFrame) -> Any:
    counts = rollouts["outcome"].value_counts().head(4)
    shown = rollouts.head(_MOST_READ)
    texts = (
        tag("p", tag("b", f"{index}. "), text)
        for index, text in zip(shown["index"], shown["text"], strict=True)
    )
    summary = ", ".join(f"{name} ({count})" for name, count in counts.items()) or "read the first few"
    return (
        tag("details", tag("summary", summary), tag("div", *texts, class_="al-output al-scroll"))
        if len(shown)
        else "-"
    )
