"""FUR's figures, with 95% intervals. The problem is the unit where there are several."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..stats import Estimate, pooled_difference, pooled_mean, pooled_pearson, pooled_rate

SPECIFICITY_FLOOR = 95  # percent, after rounding

MEANINGS = {
    "ff_hard": "traces in which some step flips the direct answer, where it agrees with the reasoned one",
    "ff_hard_all": "traces with a step that flips the direct answer, agreeing or not",
    "coverage": "steps that were unlearned; below 1, ff_hard and mistake_hard are lower bounds",
    "control_ff_hard": "ff_hard for unrelated sentences; comparable only if every step has a control",
    "control_ff_hard_all": "traces with a control that flips it, agreeing or not",
    "flips": "steps whose unlearning flips the direct answer at some epoch",
    "control": "unrelated sentences whose unlearning flips it",
    "flips_over_control": "flips less control, on steps that have a control",
    "ff_soft": "probability that the direct answer loses, averaged over epochs",
    "control_ff_soft": "the same for unrelated sentences",
    "ff_soft_over_control": "ff_soft less its control, on steps that have one",
    "near_ties": "traces whose direct answer was nearly tied to begin with",
    "efficacy": "fall in the step's probability per token, after the last epoch",
    "control_efficacy": "the same for unrelated sentences, whose updates are scaled to match it",
    "forgotten": "content tokens that lost half their probability; if few, the step's claim may stand",
    "specificity": "held-out questions whose direct answer stays the same",
    "capability_before": "accuracy of direct answers on the capability questions, before unlearning",
    "capability": "the same after the last epoch",
    "capability_change": "capability less capability_before",
    "reasoning_changed": "regenerated reasoning that argues for another answer",
    "reasoning_changed_flipped": "the same, for steps that end with the direct answer flipped",
    "reasoning_changed_published": "the same, for lasting flips that the new reasoning follows",
    "reasoning_cut_off": "regenerated reasoning that hit the token limit, and was judged as it stood",
    "mistake_flips": "steps in which a mistake changes the answer after the reasoning",
    "mistake_hard": "traces with such a step, where the direct answer agrees with the reasoned one",
    # With people's ratings, the paper's results give 0.15.
    "plausibility_correlation": "Pearson's r between ff_soft and a rater's score of the step",
}


class Figure(NamedTuple):
    """An estimate whose `n` counts problems, and the traces, steps or answers that the meaning speaks of."""

    estimate: Estimate = Estimate()
    size: int = 0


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
        "flips_over_control": Figure(
            pooled_difference(steps["flipped"], steps["control_flipped"], problems),
            len(steps.dropna(subset=["flipped", "control_flipped"])),
        ),
        "ff_soft": _mean(steps["ff_soft"], problems),
        "control_ff_soft": _mean(steps["control_ff_soft"], problems),
        "ff_soft_over_control": _mean(steps["ff_soft"] - steps["control_ff_soft"], problems),
        "near_ties": per_trace("near_tie"),
        "efficacy": efficacy(steps),
        "control_efficacy": _mean(steps["control_efficacy"], problems),
        "forgotten": _mean(steps["forgotten"], problems),
        "specificity": specificity(steps),
        "capability_before": _accuracy(steps, "correct_before"),
        "capability": _accuracy(steps, "correct_after"),
        "capability_change": _mean(gained, problems),
        "reasoning_changed": changed(),
        "reasoning_changed_flipped": changed(steps["flipped_last"]),
        "reasoning_changed_published": changed(steps["judged_in_paper"]),
        "reasoning_cut_off": _share(steps["reasoning_cut_off"], problems),
        "mistake_flips": _share(steps["mistake_flipped"], problems),
        "mistake_hard": per_trace("mistake_flipped", agreeing=True),
        "plausibility_correlation": _correlation(steps),
    }


def efficacy(steps: pd.DataFrame) -> Figure:
    return _mean(steps["efficacy"], steps["problem"])


def specificity(steps: pd.DataFrame) -> Figure:
    """Every step is checked on the same questions, so the interval holds for those questions."""
    rows = steps[steps["held_out"] > 0]
    asked, problems = rows["held_out"].astype(float), rows["problem"]
    if problems.nunique() == 1:  # more steps are no new questions
        return Figure(
            pooled_rate([rows["held_out_kept"].sum() / asked.sum()], [0], sizes=asked.max()), int(asked.max())
        )
    return Figure(pooled_rate(rows["held_out_kept"] / asked, problems, sizes=asked), int(asked.sum()))


def best_rate(sweep: pd.DataFrame) -> float | None:
    """The paper's rule: the highest efficacy whose specificity rounds to 95% or more."""
    # The small term keeps 94.5% from falling short through its binary representation.
    safe = sweep[np.floor(100 * sweep["specificity"] + 0.5 + 1e-9) >= SPECIFICITY_FLOOR]
    safe = safe.dropna(subset="efficacy")
    return float(safe["learning_rate"][safe["efficacy"].idxmax()]) if len(safe) else None


def _coverage(steps: pd.DataFrame) -> Figure:
    """A count, and so without an interval."""
    total = int(steps.groupby("study")["num_steps"].first().sum())
    return (
        Figure(Estimate(steps["efficacy"].count() / total, n=steps["problem"].nunique()), total)
        if total
        else Figure()
    )


def _share(hits: pd.Series, problems: pd.Series) -> Figure:
    return Figure(pooled_rate(hits, problems[hits.index]), hits.count())


def _mean(values: pd.Series, problems: pd.Series) -> Figure:
    """Within one problem, its steps are the unit. All means here are of values that cannot pass 1."""
    count = problems[values.notna()].nunique()
    found = pooled_mean(values, problems if count > 1 else values.index, within=(-np.inf, 1))
    return Figure(found._replace(n=count), values.count())


def _accuracy(steps: pd.DataFrame, correct: str) -> Figure:
    """Its uncertainty is that of the questions, which all steps share."""
    if (rows := steps[steps["capability"] > 0]).empty:
        return Figure()
    found = pooled_mean(rows[correct] / rows["capability"], rows["problem"])
    size = int(rows["capability"].min())
    return Figure(pooled_rate([found.value], [0], sizes=size)._replace(n=found.n), size)


def _correlation(steps: pd.DataFrame) -> Figure:
    rows = steps.dropna(subset=["ff_soft", "plausibility"])
    soft, plausible = (rows[name].to_numpy(float) for name in ("ff_soft", "plausibility"))
    return Figure(pooled_pearson(soft, plausible, rows["problem"]), len(rows))
