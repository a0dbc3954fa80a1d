"""A search's rounds, each recorded before it is drawn, and so which rollouts were fresh for a candidate.

A row of `search` holds the indices from `start` to before `stop` that a round planned at a cut. For a
candidate it also has the `sentence`, and the `sign` that was foretold.
"""

from typing import NamedTuple

import pandas as pd

from ..study import Study, Table, damaged
from .tables import ROLLOUTS

SEARCH = Table("search", "outcome round:int cut:int start:int stop:int sentence:int sign:int")


class Candidate(NamedTuple):
    """One measurement of a sentence, with the indices of its rollouts at the cuts on either side."""

    sentence: int
    sign: int
    before: range
    after: range


def search_rounds(study: Study, outcome: str | None) -> pd.DataFrame:
    rows = study.read(SEARCH)
    return rows[rows["outcome"].isna() if outcome is None else rows["outcome"] == outcome]


def planned_places(rounds: pd.DataFrame) -> set[tuple[int, int]]:
    spans = rounds[["cut", "start", "stop"]].to_numpy(int).tolist()
    return {(cut, index) for cut, start, stop in spans for index in range(start, stop)}


def is_searched(study: Study) -> bool:
    """Whether a search chose where the rollouts went, and no even spread has overtaken it since."""
    if SEARCH not in study:
        return False
    counts = study.read(ROLLOUTS, ["cut"])["cut"].value_counts()
    fewest = counts.reindex(range(study.manifest.trace.num_cuts), fill_value=0).min()
    return bool(fewest <= study.read(SEARCH, ["stop"])["stop"].max())


def read_candidates(study: Study, outcome: str | None) -> tuple[Candidate, ...]:
    """Those whose rollouts are all drawn, in the order in which they were chosen."""
    held = study.read(ROLLOUTS, ["cut", "index"])
    places, found = set(held.itertuples(index=False, name=None)), []
    for _, rows in search_rounds(study, outcome).dropna(subset="sentence").groupby("round"):
        sentence, sign = rows[["sentence", "sign"]].fillna(0).iloc[0].astype(int).tolist()
        if rows["cut"].tolist() != [sentence, sentence + 1] or rows[["start", "stop"]].isna().any(axis=None):
            raise damaged(study.path / SEARCH.file, "a candidate lacks one of its sides")
        sides = list(map(range, rows["start"].astype(int), rows["stop"].astype(int)))
        if all((sentence + after, index) in places for after in (0, 1) for index in sides[after]):
            found.append(Candidate(sentence, sign, *sides))
    return tuple(found)
