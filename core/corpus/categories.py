"""Each category's share and importance within each trace, which the tables across traces then pool."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from ..errors import AnchorlabError
from ..outcomes import UNANSWERED
from ..stats import Estimate, among, pooled_mean, pooled_rate

MEASURES = ["value", "excess", *UNANSWERED]
JOINT = ["joint_low", "joint_high"]  # an interval that holds together with those of the other categories
CONTRASTS = [
    "score",
    "category",
    "other",
    "measure",
    "effect",
    "low",
    "high",
    "n",
    "problems",
    *JOINT,
    "differs",
]


def trace_shares(rows: pd.DataFrame, problems: "pd.Series[str]", category: str) -> pd.DataFrame:
    """By study: its `problem`, the category's `share` of its rows, and their number as `weight`."""
    own = (rows["category"] == category).groupby(rows["study"]).agg(["mean", "size"])
    own = own.set_axis(["share", "weight"], axis=1).reindex(problems.index, fill_value=0)
    return own.assign(problem=problems)


def pooled_share(traces: pd.DataFrame) -> Estimate:
    return pooled_rate(traces["share"], traces["problem"], traces["weight"], sizes=np.inf)


def trace_sizes(sizes: pd.DataFrame, published: bool) -> dict[str, pd.DataFrame]:
    """By category, and then by study: its `problem`, `votes` and `MEASURES`, null where it has none."""
    problems = sizes.groupby("study")["problem"].first()
    per_trace = sizes.groupby(["category", "study"])[MEASURES].agg("median" if published else "mean")
    # The authors' recipe gives every trace a vote of its own.
    votes = problems.map(problems.value_counts()) if published else 1
    return {
        category: per_trace.loc[category].reindex(problems.index).assign(problem=problems, votes=votes)
        for category in sizes["category"].unique()
    }


def weighted(traces: pd.DataFrame, measure: str) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Values, problems and weights for the mean over those traces that have the category."""
    return traces[measure].fillna(0), traces["problem"], traces[measure].notna() * traces["votes"]


def pooled_size(traces: pd.DataFrame, measure: str) -> Estimate:
    return pooled_mean(*weighted(traces, measure), within=(-np.inf if measure == "excess" else 0, np.inf))


def leading_measure(sizes: pd.DataFrame) -> str:
    """The excess, unless some of the scores are published ones, which have none."""
    return "value" if sizes["excess"].isna().any() else "excess"


def contrasts(sizes: pd.DataFrame, published: bool, pair: tuple[str, ...]) -> pd.DataFrame:
    """Within the traces that have both categories, so that a trace's own openness cancels."""
    found = []
    for score, rows in sizes.groupby("score"):
        measure = leading_measure(rows)
        gaps = list(_gaps(trace_sizes(rows, published), measure, pair))
        for first, second, gap, traces in gaps:
            _, low, high, _ = among(gap, len(gaps))
            about = score, first, second, measure.replace("value", "size")
            found.append((*about, *gap[:3], traces, gap.n, low, high, low > 0 or high < 0))
    return pd.DataFrame(found, columns=CONTRASTS)


def check_pair(pair: tuple[str, ...], known: list[str]) -> tuple[str, ...]:
    """As the labels spell them."""
    if len(pair) not in (0, 2) or len(set(pair)) < len(pair):
        raise AnchorlabError("a contrast takes two different categories, or none for every pair")
    spelt = {name.casefold().replace(" ", "_"): name for name in known}
    for name in pair:
        if name.casefold().replace(" ", "_") not in spelt:
            raise AnchorlabError(f"no sentence has the category {name!r:.40}: choose from {', '.join(known)}")
    return tuple(spelt[name.casefold().replace(" ", "_")] for name in pair)


def _gaps(
    by_category: dict[str, pd.DataFrame], measure: str, pair: tuple[str, ...]
) -> Iterator[tuple[str, str, Estimate, int]]:
    for first, second in [pair] if pair else combinations(sorted(by_category), 2):
        if {first, second} <= by_category.keys():
            both = by_category[first].assign(gap=by_category[first][measure] - by_category[second][measure])
            if (gap := pooled_mean(*weighted(both, "gap"))).n:
                if not pair and gap.value < 0:  # the larger first
                    first, second, gap = second, first, Estimate(-gap.value, -gap.high, -gap.low, gap.n)
                yield first, second, gap, both["gap"].count()
