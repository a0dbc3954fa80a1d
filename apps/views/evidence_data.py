"""From one sentence's score to the rollouts behind it, as plain values for the browser."""

import pandas as pd

from ...core.outcomes import outcome_in_force
from ..opened import Opened
from ..output import records
from .markup import typeset
from .settings import View
from .trace_data import Data

_REPLACEMENTS_SHOWN = 12
# Which table and which cut, counted from the sentence's own, each list of rollouts comes from.
SIDES = {
    "without": ("rollouts", 0),
    "with": ("rollouts", 1),
    "forced_before": ("forced", 0),
    "forced_after": ("forced", 1),
}


def evidence_of(opened: Opened, view: View, sentence: int) -> Data:
    """Reads no rollout's text."""
    evidence, sides = opened.evidence(view.outcome, view.rollouts), {}
    for side, (name, offset) in SIDES.items():
        table = evidence.rollouts if name == "rollouts" else evidence.forced
        rows = table[table["cut"] == sentence + offset]
        sides[side] = rows.assign(group=rows["group"].map(opened.terms(view.outcome).group))
    found = {
        "sentence": sentence,
        "has_target": evidence.has_target,
        "rollouts": {
            side: rows[["index", "group", "hit"]].to_numpy().tolist() for side, rows in sides.items()
        },
        **_replacements(opened, sentence, sides["without"], view.threshold),
    }
    if "matches" in opened.study.tables:
        own = opened.resilience(view.outcome, view.rollouts, view.threshold).iloc[[sentence]]
        (found["resilience"],) = records(own)
    return found


def _replacements(opened: Opened, sentence: int, rollouts: pd.DataFrame, threshold: float) -> Data:
    if len(rollouts):
        rows = rollouts.merge(opened.study.table("rollouts", ["index", "replacement"], cut=sentence))
        table = rows.groupby("replacement", sort=False).agg(
            count=("hit", "size"),
            hits=("hit", "sum"),
            similarity=("similarity", "first"),
            rollout=("index", "first"),
        )
        table = table.assign(differs=table["similarity"] < threshold).rename_axis("text").reset_index()
    else:
        table = opened.study.table("published_replacements", ["text", "count"], cut=sentence)
    commonest = records(table.sort_values("count", ascending=False, kind="stable").head(_REPLACEMENTS_SHOWN))
    return {
        "replacements": [{"html": str(typeset(row.pop("text"))), **row} for row in commonest],
        "distinct_replacements": len(table),
    }


def rollout_of(opened: Opened, view: View, sentence: int, side: str, index: int) -> Data:
    """One whole rollout, and who decided its outcome. Empty if there is no such rollout."""
    name, offset = SIDES[side]
    rows = opened.study.table(name, ["index", "text", "finish", "answer"], cut=sentence + offset)
    for row in records(rows[rows["index"] == index]):
        verdict = _verdict(opened, view, name, sentence + offset, row)
        return {"key": [sentence, side, index], "text": row["text"], "verdict": verdict}
    return {}


def _verdict(opened: Opened, view: View, table: str, cut: int, row: Data) -> str:
    study = opened.study
    if outcome := outcome_in_force(study, view.outcome):
        rated = opened.ratings(outcome)
        for rating in records(
            rated[(rated["table"] == table) & (rated["cut"] == cut) & (rated["index"] == row["index"])]
        ):
            if (number := rating["number"]) is not None:
                reason = f" The reason: {rating['detail']}" if rating["detail"] else ""
                given = {True: "yes", False: "no", None: f"{number:.3g}"}[rating["value"]]
                return f"Rated {given} on {outcome} by {rating['decided_by']}.{reason}"
        return "Not rated: it was cut off, or gave nothing to rate."
    result = opened.terms().result
    if row["answer"] is None:
        return f"Cut off by the token limit: no {result}." if row["finish"] == "length" else f"No {result}."
    if study.manifest.settings.actions:
        return f"Action: {row['answer']}"
    return f"Answer: {row['answer']} (grouped by: {opened.deciders.get(row['answer'])})."
