"""The interventions that a study holds, each beside its baseline and its control."""

from functools import lru_cache
from typing import Any

import pandas as pd

from ...core.interventions import (
    BASELINE,
    CONTROL,
    INTERVENTIONS,
    TREATED,
    Interventions,
    doing,
    finding,
    is_off_policy,
    notes,
)
from ...core.outcomes import BRANCHES, Terms
from ...core.stats import written_rate
from ..opened import Opened
from .conversation import shortened
from .markup import Html, table, tag, typeset
from .palette import HELPS, NEUTRAL

# Each arm's name for people, and the column of its rate.
ARMS = {
    BASELINE: ("as it is", "baseline"),
    TREATED: ("intervened", "intervened"),
    CONTROL: ("control", "control_rate"),
}
_MOST_READ = 3  # rollouts of an arm
_MOST_CHARS = 3000
_CONTROL = "The control is a like change without the intervention's point."


@lru_cache(maxsize=8)
def by_sentence(opened: Opened, outcome: str | None) -> dict[int, str]:
    """Markup for each sentence that has any. Those at the start go with the first."""
    if INTERVENTIONS not in opened.study and BRANCHES not in opened.study:
        return {}
    found, shown = Interventions(opened.study, outcome), dict[int, str]()
    effects, rollouts = found.effects(), found.rollouts()
    for place, row in enumerate(effects.to_dict("records")):
        same = (rollouts["intervention"] == row["intervention"]) & (rollouts["sentence"] == row["sentence"])
        card = _card(row, effects[place : place + 1], rollouts[same & rollouts["met"]], opened.terms(outcome))
        at = max(row["sentence"], 0)
        shown[at] = shown.get(at, "") + card
    return shown


def _card(row: dict[Any, Any], own: pd.DataFrame, rollouts: pd.DataFrame, terms: Terms) -> Html:
    name = doing(row, "the start" if row["sentence"] < 0 else "this sentence")
    said = finding(row | {"sentences": 1, "studies": 1}, own, terms)
    if row["cut_off"] > 0 or row["empty"] > 0:
        lost = f"{written_rate(row['cut_off'])} were cut off and {written_rate(row['empty'])} empty"
        said.append(f"Of these rollouts, {lost}.")
    arms = [
        [
            tag("span", label, title=_CONTROL if arm == CONTROL else None),
            _rate(row, column, terms),
            _read(drawn),
        ]
        for arm, (label, column) in ARMS.items()
        if len(drawn := rollouts[rollouts["arm"] == arm]) or pd.notna(row[column])
    ]
    return tag(
        "div",
        tag("h3", typeset(name + " (off-policy)" * is_off_policy(row["kind"]))),
        table(["", terms.measure, "rollouts"], arms),
        tag("p", typeset(" ".join([*said, *notes(own)])), class_="caption"),
        class_="intervention",
    )


def _rate(row: dict[Any, Any], name: str, terms: Terms) -> Html:
    value, low, high = (row[name + end] for end in ("", "_low", "_high"))
    if pd.isna(value):
        return Html("-")
    colour = HELPS if name == "intervened" else NEUTRAL
    marks = [tag("i", style=f"width:{value:.1%};background:{colour}")]
    marks += [tag("i", class_="al-whisker", style=f"left:{low:.1%};width:{high - low:.1%}")] * pd.notna(low)
    rate, *ends = (written_rate(each, terms.graded) for each in (value, low, high))
    said = f"{rate} of {row[f'{name}_n']:,.0f} [{', '.join(ends)}]"
    return Html(tag("div", *marks, class_="al-bar") + tag("small", said))


def _read(rollouts: pd.DataFrame) -> Html:
    counts, shown = rollouts["outcome"].value_counts().head(3), rollouts.head(_MOST_READ)
    texts = (
        tag("p", tag("b", f"{index}. "), shortened(text, _MOST_CHARS))
        for index, text in zip(shown["index"], shown["text"].fillna(""), strict=True)
    )
    summary = ", ".join(f"{name} ({count})" for name, count in counts.items()) or "read the first few"
    return (
        tag("details", tag("summary", summary), tag("div", *texts, class_="al-output al-scroll"))
        if len(shown)
        else Html("-")
    )
