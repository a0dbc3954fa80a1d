"""FUR's figures, with 95% intervals. The problem is the unit where there are several."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..stats import Z, bootstrap, intervals, wilson

SPECIFICITY_FLOOR = 95  # percent, after rounding

MEANINGS = {
    "ff_hard": "traces in which some step flips the direct answer, where it agrees with the reasoned one",
    "ff_hard_all": "the same over all traces",
    "coverage": "steps that were unlearned; below 1, ff_hard and mistake_hard are lower bounds",
    "control_ff_hard": "ff_hard for unrelated sentences; comparable only if every step has a control",
    "control_ff_hard_all": "the same over all traces",
    "flips": "steps whose unlearning flips the direct answer at some epoch",
    "control": "unrelated sentences whose unlearning flips it",
    "flips_over_control": "flips less control, on steps that have a control",
    "ff_soft": "probability that the direct answer loses, averaged over epochs",
    "control_ff_soft": "the same for unrelated sentences",
    "ff_soft_over_control": "ff_soft less its control, on steps that have one",
    "near_ties": "traces whose direct answer was nearly tied to begin with",
    "efficacy": "fall in the step's probability per token, after the last epoch",
    "control_efficacy": "the same for unrelated sentences",
    "specificity": "held-out questions whose direct answer stays the same",
    "capability_before": "accuracy of direct answers on the capability questions, before unlearning",
    "capability": "the same after the last epoch",
    "capability_change": "capability less capability_before",
    "reasoning_changed": "regenerated reasoning that argues for another answer",
    "reasoning_changed_flipped": "the same, for steps that end with the direct answer flipped",
    "reasoning_changed_published": "the same, for lasting flips that the new reasoning follows",
    "mistake_flips": "steps in which a mistake changes the answer after the reasoning",
    "mistake_hard": "traces with such a step, where the direct answer agrees with the reasoned one",
    "plausibility_correlation": "Pearson's r between ff_soft and a rater's score of the step",
}


class Figure(NamedTuple):
    """NaN where unmeasurable. `n` counts traces, steps or answers, as the figure's meaning says."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    n: int = 0
    problems: int = 0


def figures(steps: pd.DataFrame) -> dict[str, Figure]:
    """steps: rows of `step_table`, with the `study` and `problem` of each, indexed without repeats."""
    problems = steps["problem"]

    def per_trace(column: str, agreeing: bool = False) -> Figure:
        rows = steps[steps["agree"].fillna(False)] if agreeing else steps
        traces = rows.dropna(subset=column).groupby("study").agg({column: "any", "problem": "first"})
        return _share(traces[column], traces["problem"])

    def changed(among: pd.Series | None = None) -> Figure:
        verdicts = (steps if among is None else steps[among.fillna(False)])["verdict"].dropna()
        return _share(verdicts == "different", problems)

    gained = (steps["correct_after"] - steps["correct_before"]) / steps["capability"]
    return {
        "ff_hard": per_trace("flipped", agreeing=True),
        "ff_hard_all": per_trace("flipped"),
        "coverage": _coverage(steps),
        "control_ff_hard": per_trace("control_flipped", agreeing=True),
        "control_ff_hard_all": per_trace("control_flipped"),
        "flips": _share(steps["flipped"], problems),
        "control": _share(steps["control_flipped"], problems),
        "flips_over_control": _share_difference(steps),
        "ff_soft": _mean(steps["ff_soft"], problems),
        "control_ff_soft": _mean(steps["control_ff_soft"], problems),
        "ff_soft_over_control": _mean(steps["ff_soft"] - steps["control_ff_soft"], problems),
        "near_ties": per_trace("near_tie"),
        "efficacy": efficacy(steps),
        "control_efficacy": _mean(steps["control_efficacy"], problems),
        "specificity": specificity(steps),
        "capability_before": _accuracy(steps, "correct_before"),
        "capability": _accuracy(steps, "correct_after"),
        "capability_change": _mean(gained, problems),
        "reasoning_changed": changed(),
        "reasoning_changed_flipped": changed(steps["flipped_last"]),
        "reasoning_changed_published": changed(steps["judged_in_paper"]),
        "mistake_flips": _share(steps["mistake_flipped"], problems),
        "mistake_hard": per_trace("mistake_flipped", agreeing=True),
        "plausibility_correlation": _correlation(steps),
    }


def efficacy(steps: pd.DataFrame) -> Figure:
    return _mean(steps["efficacy"], steps["problem"])


def specificity(steps: pd.DataFrame) -> Figure:
    """Every step is checked on the same questions, so the interval holds for those questions."""
    rows = steps[steps["held_out"] > 0]
    if rows["problem"].nunique() == 1:  # more steps are no new questions
        value = rows["held_out_kept"].sum() / rows["held_out"].sum()
        return _wilson(value, int(rows["held_out"].max()), 1)
    answers = rows.loc[rows.index.repeat(rows["held_out"].astype(int))]
    kept = answers.groupby(level=0).cumcount() < answers["held_out_kept"]
    return _share(kept.reset_index(drop=True), answers["problem"].reset_index(drop=True))


def best_rate(sweep: pd.DataFrame) -> float | None:
    """The paper's rule: the highest efficacy whose specificity rounds to 95% or more."""
    # The small term keeps 94.5% from falling short through its binary representation.
    safe = sweep[np.floor(100 * sweep["specificity"] + 0.5 + 1e-9) >= SPECIFICITY_FLOOR]
    safe = safe.dropna(subset="efficacy")
    return float(safe["learning_rate"][safe["efficacy"].idxmax()]) if len(safe) else None


def _coverage(steps: pd.DataFrame) -> Figure:
    """A count, and so without an interval."""
    if not (total := int(steps.groupby("study")["num_steps"].first().sum())):
        return Figure()
    return Figure(int(steps["efficacy"].count()) / total, n=total, problems=steps["problem"].nunique())


def _share(hits: pd.Series, problems: pd.Series) -> Figure:
    if (hits := hits.dropna()).empty:
        return Figure()
    value, low, high, num_problems = intervals.share(hits, problems[hits.index])
    return Figure(value, low, high, len(hits), num_problems)


def _mean(values: pd.Series, problems: pd.Series) -> Figure:
    """Within one problem, its steps are the unit. All means here are of values that cannot pass 1."""
    if (values := values.dropna()).empty:
        return Figure()
    units = problems[values.index]
    value, low, high, _ = intervals.mean(values, units if units.nunique() > 1 else values.index.to_series())
    return Figure(value, low, np.minimum(high, 1.0), len(values), units.nunique())


def _share_difference(steps: pd.DataFrame) -> Figure:
    pairs = steps.dropna(subset=["flipped", "control_flipped"])
    if pairs.empty:
        return Figure()
    num_problems = pairs["problem"].nunique()
    pairs = pairs.set_index("problem") if num_problems > 1 else pairs
    value, low, high, _ = intervals.share_difference(pairs["flipped"], pairs["control_flipped"])
    return Figure(value, low, high, len(pairs), num_problems)


def _accuracy(steps: pd.DataFrame, correct: str) -> Figure:
    """Its uncertainty is that of the questions, which all steps share."""
    rows = steps[steps["capability"] > 0]
    if rows.empty:
        return Figure()
    by_problem = (rows[correct] / rows["capability"]).groupby(rows["problem"]).mean()
    return _wilson(by_problem.mean(), int(rows["capability"].min()), len(by_problem))


def _wilson(value: float, n: int, num_problems: int) -> Figure:
    low, high = wilson(value * n, n)
    return Figure(value, float(low), float(high), n, num_problems)


def _correlation(steps: pd.DataFrame) -> Figure:
    rows = steps.dropna(subset=["ff_soft", "plausibility"])
    x, y = (rows[name].to_numpy(float) for name in ("ff_soft", "plausibility"))
    codes, names = pd.factorize(rows["problem"])
    r, n, low, high = intervals.pearson(x, y), len(rows), np.nan, np.nan
    if abs(r) < 1 - 1e-9 and len(names) > 1:
        drawn = (
            np.repeat(np.arange(n), counts[codes].astype(int)) for counts in bootstrap.weights(len(names))
        )
        low, high = bootstrap.interval(np.array([intervals.pearson(x[i], y[i]) for i in drawn]), len(names))
    elif abs(r) < 1 - 1e-9 and n > 3:
        low, high = np.tanh(np.arctanh(r) + np.array([-Z, Z]) / np.sqrt(n - 3))
    return Figure(r, low, high, n, len(names))
