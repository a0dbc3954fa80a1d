"""What an intervention did: at one sentence, and pooled by problem."""

from typing import Any

import numpy as np
import pandas as pd

from ..outcomes import UNANSWERED, rests_on_cut_off
from ..stats import (
    Estimate,
    column_means,
    difference_interval,
    named,
    pooled_difference,
    pooled_mean,
    pooled_rate,
    rate,
)
from .tables import ARMS, BASELINE, CONTROL, TREATED

RATES = {"baseline": BASELINE, "intervened": TREATED, "control_rate": CONTROL}
CONTRASTS = {
    "effect": ("intervened", "baseline"),
    "control": ("control_rate", "baseline"),
    "beyond_control": ("intervened", "control_rate"),
}
ESTIMATES = (*RATES, *CONTRASTS, "redraws", "share")
DETAILS = (
    "unmet",
    "control_unmet",
    *UNANSWERED,
    "rests_on_cut_off",
    "surprise",
    "baseline_surprise",
    "control_surprise",
)


def at_sentence(kind: str, arms: pd.DataFrame, rollouts: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """`arms` is indexed by role, and `rollouts` has those of every role."""
    scored = {role: _scored(kind, rollouts[role]) for role in ARMS}
    graded = any(rows["hit"].between(0, 1, inclusive="neither").any() for rows in scored.values())
    sums = {
        name: (hits.sum(), len(hits), (hits**2).sum() if graded else None)
        for name, role in RATES.items()
        for hits in [scored[role]["hit"]]
    }
    found = {name: rate(*own) for name, own in sums.items()}
    for name, (first, second) in CONTRASTS.items():
        (hits, n, squares), (other_hits, other_n, other_squares) = sums[first], sums[second]
        value, low, high = map(
            float, difference_interval(hits, n, other_hits, other_n, squares, other_squares)
        )
        found[name] = Estimate(value, low, high, (n + other_n) * bool(n and other_n))
    treated, compared = rollouts[TREATED], [scored[BASELINE], scored[TREATED]]
    found |= _redraws(kind, treated)
    unmet = {role: int((~rollouts[role]["met"]).sum()) for role in (TREATED, CONTROL)}
    most = max(rows[UNANSWERED].mean().sum() for rows in compared)
    surprise = arms["surprise"].reindex(ARMS)
    return flattened(found) | {
        "unmet": unmet[TREATED],
        "control_unmet": unmet[CONTROL],
        **pd.concat(compared)[UNANSWERED].mean().to_dict(),
        "rests_on_cut_off": bool(rests_on_cut_off(found["effect"].low, found["effect"].high, most)),
        "surprise": surprise[TREATED],
        "baseline_surprise": surprise[BASELINE],
        "control_surprise": surprise[CONTROL],
    }


def _scored(kind: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Tries at a first sentence are independent, so the rollouts that got one are a fair sample.

    Those that get through a ban are not: they are the ones that needed the thought least.
    """
    rated = rows[rows["hit"].notna()]
    return rated[:0] if kind == "ban" and rows["met"].mean() < 0.5 else rated


def _redraws(kind: str, rows: pd.DataFrame) -> dict[str, Estimate]:
    redraws = rows["redraws"].dropna()
    if redraws.empty:
        return {"redraws": Estimate(), "share": Estimate()}
    mean = Estimate(*column_means(redraws.to_frame()).iloc[0])
    met, tries = int(rows["met"].sum()), int(rows["met"].sum() + redraws.sum())
    share = Estimate() if kind == "ban" else rate(met, tries)
    return {"redraws": mean._replace(low=float(np.maximum(mean.low, 0)), n=len(redraws)), "share": share}


def pooled(rows: pd.DataFrame) -> dict[str, Any]:
    """Of rows from `at_sentence`. One stands as it is; of several, `n` counts the problems."""
    if len(rows) == 1:
        return dict(rows.iloc[0][[*flattened(dict.fromkeys(ESTIMATES, Estimate())), *DETAILS]])
    # The rates are over the sentences that have an effect, so that their difference is that effect.
    scored = rows[rows["effect"].notna()]
    problems = scored["problem"]
    found = {name: pooled_rate(scored[name], problems, sizes=scored[f"{name}_n"]) for name in RATES}
    for name, (first, second) in CONTRASTS.items():
        sizes = scored[f"{first}_n"], scored[f"{second}_n"]
        found[name] = pooled_difference(scored[first], scored[second], problems, sizes)
    for name, most in (("redraws", np.inf), ("share", 1)):
        low, high = (rows[f"{name}_{end}"].fillna(rows[name]) for end in ("low", "high"))
        found[name] = pooled_mean(rows[name], rows["problem"], own=(low, high), within=(0, most))
    means = scored[[*UNANSWERED, *DETAILS[-3:]]].astype(float).mean()
    doubtful = rests_on_cut_off(found["effect"].low, found["effect"].high, 2 * means[UNANSWERED].sum())
    counts = {name: int(rows[name].sum()) for name in DETAILS[:2]}
    return flattened(found) | counts | means.to_dict() | {"rests_on_cut_off": bool(doubtful)}


def flattened(estimates: dict[str, Estimate]) -> dict[str, Any]:
    return {
        key: value
        for name, each in estimates.items()
        for key, value in (named(name, each) | {f"{name}_n": each.n}).items()
    }
