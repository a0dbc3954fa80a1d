"""The outcome along a trace, as plain values for the charts. Cut i lies on the left edge of sentence i."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import count_of
from ...core.importance import accuracy_table, sides
from ...core.outcomes import BANDS, NO_ANSWER, Evidence, Terms
from ...core.resampling import searched_rates, tally
from ...core.stats import Chain, Floats, written_rate
from ..opened import Opened
from ..output import records
from .palette import BAND_COLOURS, HELPS, NEUTRAL, answer_colours
from .settings import View

Data = dict[str, Any]
_ANSWERS_SHOWN = 5  # for each study, besides what counts as success
_WHISKERED = 10  # rollouts, from which a cut of an uneven study gets its interval
_UNANSWERED = "#c9ced4"


def curve(opened: Opened, view: View) -> Data:
    """`cuts` for the line, `steps` for anchors and candidates, and `about` to say how to read them."""
    return _curve(opened, view.outcome, view.rollouts)


@lru_cache(maxsize=16)
def _curve(opened: Opened, outcome: str | None, rollouts: int | None) -> Data:
    evidence, terms = opened.evidence(outcome, rollouts), opened.terms(outcome)
    table = accuracy_table(opened.study, evidence).rename(columns={"accuracy": "rate"})
    if (drawn := table["rate"].notna()).sum() == 0:
        return {"cuts": [], "steps": [], "about": ""}
    labels = [
        written_rate(rate, terms.graded) + (f" of {count_of(round(n), 'rollout')}" if n > 0 else "")
        for rate, n in zip(table["rate"], table["n"], strict=True)
    ]
    lost = table["cut_off"] + table["empty"]
    table = table.assign(
        x=table["cut"] - 0.5, label=labels, lost=lost.where(lost.notna() & (lost.max() > 0.1))
    )
    about = f"among rollouts that start at each point. A jump across a {terms.unit} is its effect."
    if (estimated := _estimated(opened, evidence)) is None:
        alone = drawn & ~drawn.shift(1, fill_value=False) & ~drawn.shift(-1, fill_value=False)
        table = table.assign(line=table["rate"], uneven=False, size=24 * (alone | (len(table) <= 40)))
        about += (
            " As the source published it." if table["low"].isna().all() else " The band is its 95% interval."
        )
    else:
        between = drawn.cummax() & drawn[::-1].cummax()
        table[["low", "high", "lost"]] = table[["low", "high", "lost"]].where(table["n"] >= _WHISKERED)
        table = table.assign(line=np.where(between, estimated, np.nan), uneven=True)
        table["size"] = 6 + 90 * table["n"] / table["n"].max()
        about += " Dots are measured, and grow with their rollouts; the line is estimated from them all."
    about += f" Dashed: cut off, or no {terms.result}." * bool(table["lost"].notna().any())
    columns = ["x", "rate", "line", "low", "high", "lost", "size", "uneven", "label"]
    steps = _steps(evidence, opened.anchors(outcome, rollouts)["anchor"].fillna(False))
    return {"cuts": records(table[columns].round(4)), "steps": steps, "about": about}


def _estimated(opened: Opened, evidence: Evidence) -> Floats | None:
    """Where rollouts were spent unevenly, most cuts have too few for a line through their own rates."""
    if evidence.rollouts.empty:
        return None
    if evidence.candidates is not None:
        return searched_rates(evidence)
    return Chain(tally(opened.study, evidence)).rates()[0] if opened.study.manifest.budget else None


def _steps(evidence: Evidence, is_anchor: "pd.Series[bool]") -> list[Data]:
    compared = sides("resampling", evidence)
    before, after = (side.groupby("cut")["hit"].mean() for side in (compared.lacking, compared.having))
    marked = {*np.flatnonzero(is_anchor).tolist(), *(each.sentence for each in evidence.candidates or ())}
    return [
        {
            "index": at,
            "before": float(before[at]),
            "after": float(after[at + 1]),
            "anchor": bool(is_anchor[at]),
        }
        for at in sorted(marked)
        if at in before.index and at + 1 in after.index
    ]


def mix(opened: Opened, view: View, together: Sequence[Opened] = ()) -> Data:
    """The share of each common answer at each cut. Studies shown `together` give an answer one colour."""
    rollouts, terms = opened.evidence(view.outcome, view.rollouts).rollouts, opened.terms(view.outcome)
    if rollouts.empty:
        return {"rows": [], "colours": []}
    groups, others = rollouts["group"].map(terms.group), f"(other {terms.result}s)"
    colours = _colours(sorted(together or [opened], key=lambda each: each.name), view, terms)
    colours |= {others: NEUTRAL, terms.group(NO_ANSWER): _UNANSWERED}
    named = groups.where(groups.isin(list(colours)), others)
    shares = named.groupby(rollouts["cut"]).value_counts(normalize=True).unstack(fill_value=0.0)
    colours = {name: colour for name, colour in colours.items() if name in shares}
    # A new stretch after every gap, so that no area is drawn over cuts without rollouts.
    stretch = (shares.index.to_series().diff() != 1).cumsum()
    # An area needs two points, so a cut on its own becomes a bar.
    widths = [[0] if size > 1 else [-0.4, 0.4] for size in stretch.map(stretch.value_counts())]
    tops = shares[list(colours)].cumsum(axis=1).round(4)
    rows = [
        {
            "x": cut - 0.5 + side,
            "cut": cut,
            "answer": name,
            "colour": colour,
            "share": share,
            "top": top,
            "stretch": part,
        }
        for name, colour in colours.items()
        for cut, share, top, part, width in zip(
            shares.index.tolist(),
            shares[name].tolist(),
            tops[name].tolist(),
            stretch.tolist(),
            widths,
            strict=True,
        )
        for side in width
    ]
    return {"rows": rows, "colours": list(colours.items())}


def _colours(together: Sequence[Opened], view: View, terms: Terms) -> dict[str, str]:
    """Success comes first, in blue. What is a success in only one of the studies gets an ordinary colour."""
    if terms.graded:
        return dict(zip(BANDS[::-1], BAND_COLOURS, strict=True))
    tables = [each.evidence(view.outcome, view.rollouts).rollouts for each in together]
    rows = [table[table["group"] != NO_ANSWER] for table in tables if table["hit"].dtype != float]
    every = pd.concat(rows)
    counts = every["hit"].astype(bool).groupby(every["group"]).agg(["all", "any"])
    success = counts.index[counts["all"]].tolist()
    common = [
        name
        for own in rows
        for name in own["group"][~own["hit"].astype(bool)].value_counts().index[:_ANSWERS_SHOWN]
    ]
    common = list(dict.fromkeys([*counts.index[counts["any"] & ~counts["all"]], *common]))
    return dict(zip(success, [HELPS, BAND_COLOURS[2]], strict=False)) | dict(
        zip(common, answer_colours(len(common)), strict=False)
    )
