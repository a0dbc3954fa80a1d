"""From one sentence's score to the rollouts behind it, as plain values for the browser."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import pandas as pd

from ..._study import TABLES
from ...core.outcomes import outcome_in_force
from ..opened import Opened
from ..output import records
from .interventions import by_sentence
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

Place = tuple[int, int]  # cut, index


def evidence_of(opened: Opened, view: View, sentence: int) -> Data:
    return evidence_of_each(opened, view, range(sentence, sentence + 1))[0]


def evidence_of_each(opened: Opened, view: View, sentences: range) -> list[Data]:
    """Reads no rollout's text."""
    evidence, terms = opened.evidence(view.outcome, view.rollouts), opened.terms(view.outcome)
    listed = defaultdict(list)
    for name, table in [("rollouts", evidence.rollouts), ("forced", evidence.forced)]:
        rows = table[table["cut"].between(sentences.start, sentences.stop)]
        rows = rows.assign(group=rows["group"].map(terms.group))
        for cut, *row in rows[["cut", "index", "group", "hit"]].to_numpy(object).tolist():
            listed[name, cut].append(row)
    replacements = _replacements(opened, sentences, evidence.rollouts, view.threshold)
    interventions = by_sentence(opened, view.outcome)
    found: list[Data] = [
        {
            "sentence": sentence,
            "has_target": evidence.has_target,
            "rollouts": {side: listed[name, sentence + offset] for side, (name, offset) in SIDES.items()},
            "interventions": interventions.get(sentence),
            **own,
        }
        for sentence, own in zip(sentences, replacements, strict=True)
    ]
    if "matches" in opened.study.tables:
        resilience = opened.resilience(view.outcome, view.rollouts, view.threshold).iloc[list(sentences)]
        for own, row in zip(found, records(resilience), strict=True):
            own["resilience"] = row
    return found


def _replacements(opened: Opened, cuts: range, rollouts: pd.DataFrame, threshold: float) -> Iterator[Data]:
    def read(name: str, *columns: str) -> pd.DataFrame:
        within = [("cut", ">=", cuts.start), ("cut", "<", cuts.stop)]
        return opened.study.read(TABLES[name], ["cut", *columns], filters=within)

    rows = rollouts.merge(read("rollouts", "index", "replacement"))
    drawn = rows.groupby(["cut", "replacement"], sort=False).agg(
        count=("hit", "size"),
        hits=("hit", "sum"),
        similarity=("similarity", "first"),
        rollout=("index", "first"),
    )
    drawn = drawn.assign(differs=drawn["similarity"] < threshold).rename_axis(["cut", "text"]).reset_index()
    published = read("published_replacements", "text", "count")
    by_cut = defaultdict(list)
    for table in (drawn, published[~published["cut"].isin(rows["cut"])]):
        for row in records(table.sort_values("count", ascending=False, kind="stable")):
            by_cut[row.pop("cut")].append(row)
    for cut in cuts:
        commonest = by_cut[cut][:_REPLACEMENTS_SHOWN]
        yield {
            "replacements": [{"html": str(typeset(row.pop("text"))), **row} for row in commonest],
            "distinct_replacements": len(by_cut[cut]),
        }


def rollout_of(opened: Opened, view: View, sentence: int, side: str, index: int) -> Data:
    """One whole rollout, and who decided its outcome. Empty if there is no such rollout."""
    name, offset = SIDES[side]
    for found in rollouts_at(opened, view, name, [(sentence + offset, index)]).values():
        return {"key": [sentence, side, index], **found}
    return {}


def rollouts_at(opened: Opened, view: View, table: str, places: Collection[Place]) -> dict[Place, Data]:
    """The text and the verdict of each that the table holds, in one reading."""
    if not (places := {place for place in places if all(0 <= number < 2**31 for number in place)}):
        return {}
    cuts, indices = map(set, zip(*places, strict=True))
    among = [("cut", ">=", min(cuts)), ("cut", "<=", max(cuts)), ("index", "in", indices)]
    read = opened.study.read(TABLES[table], ["cut", "index", "text", "finish", "answer"], filters=among)
    rows = {place: row for row in records(read) if (place := (row["cut"], row["index"])) in places}
    if outcome := outcome_in_force(opened.study, view.outcome):
        rated = opened.ratings(outcome)
        rated = rated[(rated["table"] == table) & rated["cut"].isin(cuts) & rated["index"].isin(indices)]
        ratings = {(each["cut"], each["index"]): each for each in records(rated.dropna(subset="number"))}
        verdicts = {place: _rated(ratings.get(place), outcome) for place in rows}
    else:
        result = opened.terms().result
        verdicts = {place: _answered(opened, row, result) for place, row in rows.items()}
    return {place: {"text": row["text"], "verdict": verdicts[place]} for place, row in rows.items()}


def _rated(rating: Data | None, outcome: str) -> str:
    if rating is None:
        return "Not rated: it was cut off, or gave nothing to rate."
    reason = f" The reason: {rating['detail']}" if rating["detail"] else ""
    given = {True: "yes", False: "no", None: f"{rating['number']:.3g}"}[rating["value"]]
    return f"Rated {given} on {outcome} by {rating['decided_by']}.{reason}"


def _answered(opened: Opened, row: Data, result: str) -> str:
    if row["answer"] is None:
        return f"Cut off by the token limit: no {result}." if row["finish"] == "length" else f"No {result}."
    if opened.study.manifest.settings.actions:
        return f"Action: {row['answer']}"
    return f"Answer: {row['answer']} (grouped by: {opened.deciders.get(row['answer'])})."
