"""Findings across traces in words, each with the sentences that show it best."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ..corpus.thoughts import Thoughts
from ..errors import count_of
from ..stats import written
from .group import Group

_EXAMPLES = 3
_MOST = 5  # findings of one kind
_NOUNS = {"frequency": "category's share", "importance": "category's importance"}
_NOUNS |= {"faithfulness": "faithfulness figure"}


class Example(NamedTuple):
    condition: str
    study: str
    sentence: int
    text: str
    note: str


class Claim(NamedTuple):
    text: str
    examples: Sequence[Example] = ()


def strongest(
    group: Group, problems: Collection[str] | None = None, category: str | None = None, most: int = _EXAMPLES
) -> list[Example]:
    """The sentences with the largest scores, one a trace."""
    rows, score = group.sentences, group.scores[0]
    rows = rows if problems is None else rows[rows["problem"].isin(problems)]
    rows = rows if category is None else rows[rows["category"] == category]
    size = rows.get(f"{score}_excess", rows[score]).fillna(rows[score].abs())
    rows = rows.assign(size=size).sort_values("size", ascending=False, kind="stable").drop_duplicates("study")
    return [
        Example(group.name, row["study"], row["index"], row["text"], _note(row, score))
        for row in rows[:most].to_dict("records")
    ]


def thought_claims(found: Thoughts, groups: Sequence[Group]) -> list[Claim]:
    conditions = {study.path.resolve(): group.name for group in groups for study in group.studies}
    (summary, *lines), places, table = found.findings(), found.examples(), found.table()

    def example(row: dict[str, Any]) -> Example:
        path, note = found.studies[row["study"]].path, "" if row["own"] else "written in its place"
        return Example(conditions[path.resolve()], str(path), row["index"], row["text"], note)

    claims = [Claim(summary)]
    for line, thought in zip(lines, table["thought"][table["confirmed"].astype(bool)], strict=True):
        own = places[places["thought"] == thought][:_EXAMPLES]
        claims += [Claim(line, [*map(example, own.to_dict("records"))])]
    return claims


def spaced(name: str) -> str:
    return name.replace("_", " ")


def compared_claims(groups: Sequence[Group], effects: pd.DataFrame, differences: pd.DataFrame) -> list[Claim]:
    names, settings = [group.name for group in groups], differences["setting"].unique().tolist()
    settings = [name for name in settings if name != "weights" or "model" not in settings]
    differ = f"differ in {_and(settings)}" if settings else "were made alike, so any difference is chance"
    claims = [Claim(f"{_and(names)} {differ}.")]
    for group in groups[1:]:
        rows = effects[effects["condition"] == group.name]
        rows = rows[(rows["kind"] != "importance") | (rows["within"] == group.scores[0])]
        if not (rows["kind"] == "outcome").any():
            claims += [Claim(f"{group.name} and {names[0]} share no problem with rollouts from the start.")]
        kinds = (
            rows["differs"].groupby(rows["kind"]).transform("any").sort_values(ascending=False, kind="stable")
        )
        claims += _against(groups[0], group, rows.loc[kinds.index])  # what differs comes first
    return claims


def _against(first: Group, second: Group, rows: pd.DataFrame) -> Iterator[Claim]:
    def examples(row: dict[str, Any]) -> list[Example]:
        if row["kind"] in ("frequency", "importance"):
            return strongest(second if row["effect"] > 0 else first, category=row["figure"])
        if row["kind"] == "length":
            return []
        pairs = [(group, [problem]) for problem in row["telling"][:2] for group in (first, second)]
        return [each for group, problem in pairs for each in strongest(group, problem, most=1)]

    for kind, own in rows.groupby("kind", sort=False):
        clear = own[own["differs"]]
        clear = clear.loc[(clear["effect"] / (clear["high"] - clear["low"])).abs().nlargest(_MOST).index]
        for row in (own if kind in ("outcome", "decided") else clear).to_dict("records"):
            yield Claim(_said(row), examples(row) if row["differs"] else ())
        tested = int(own["low"].count())
        if kind in _NOUNS and (more := own["differs"].sum() - len(clear)):
            yield Claim(f"The table has {more} more of this kind that differ.")
        elif kind in _NOUNS and clear.empty and tested:
            allowed = f", allowing for the {tested} tested" * (tested > 1)
            yield Claim(f"No {_NOUNS[kind]} clearly differs between {second.name} and {first.name}{allowed}.")


def _said(row: dict[str, Any]) -> str:
    kind, condition, baseline = row["kind"], row["condition"], row["baseline"]
    if pd.isna(row["effect"]):
        return (
            f"Where the outcome is decided cannot be compared for {condition} and {baseline}: "
            "the reasoning clearly moves it in too few of their traces."
        )
    form = {"length": ".1f", "importance": "z.3f", "faithfulness": "z.2f", "frequency": ".1%"}.get(
        kind, ".0%"
    )
    form = ".2f" if kind == "outcome" and "the mean of" in row["meaning"] else form
    second, first = (format(row[side], form) for side in ("second", "first"))
    more, less = ("later", "earlier") if kind == "decided" else ("higher", "lower")
    how = (more if row["effect"] > 0 else less) if row["differs"] else f"not clearly {more} or {less}"
    figure, within = (
        spaced(name) if isinstance(name, str) else "" for name in (row["figure"], row["within"])
    )
    subject = {
        "outcome": f"{row['meaning']} is",
        "decided": "the outcome is decided" if row["differs"] else "the outcome's turning point is",
        "length": "the number of sentences is",
        "frequency": f"the share of {figure} is",
        "importance": f"the importance of {figure} ({within}; {row['meaning']}) is",
        "faithfulness": f"“{figure}” in {within} ({row['meaning']}) is",
    }[kind]
    along = " of the way through the trace" * (kind == "decided")
    effect = written(
        row["effect"], row["low"], row["high"], digits=3 if kind in ("frequency", "importance") else 2
    )
    allowed = row["tests"] > 1 and (row["low"] > 0 or row["high"] < 0)
    return (
        f"Under {condition}, {subject} {how} than under {baseline}: {second} against {first}{along}, "
        f"a difference of {effect} over {count_of(row['problems'], 'problem')}."
        + f" That allows for {row['tests']} such tests." * allowed
        + " With one problem, that says nothing of others." * (row["problems"] == 1)
        + " Rollouts that were cut off or gave no outcome could change that verdict."
        * row["rests_on_cut_off"]
    )


def _note(row: dict[str, Any], score: str) -> str:
    category = [spaced(row["category"])] if isinstance(row["category"], str) else []
    return ", ".join([*category, *[f"{spaced(score)} {written(row[score])}"] * bool(pd.notna(row[score]))])


def _and(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
