"""An intervention's result in words."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from ..defaults import THRESHOLD
from ..errors import count_of, enumerated
from ..outcomes import Terms
from ..stats import written, written_rate
from .plan import is_off_policy
from .tables import START

_DOING = {
    "replace": "Replacing {where} with “{what}”",
    "insert": "Inserting “{what}” after {where}",
    "remove": "Removing {where}",
    "ban": "Banning {what} from {where} on",
    "prefer": "Preferring “{what}” at {where}",
    "transplant": "Transplanting the reasoning up to {where} to {what}",
    "hide": "Hiding {where}",
    "steer": "Steering with {what} after {where}",
}


def doing(row: Mapping[Any, Any], where: str) -> str:
    kind, what, threshold = row["kind"], row["what"], row["threshold"]
    if kind == "ban" and not what.startswith("sentences "):
        what = "its thought" if what == "the sentence" else f"“{what}”"
    unusual = pd.notna(threshold) and threshold != THRESHOLD
    said = _DOING[kind].format(what=" ".join(what.split()), where=where)
    return f"{said} (threshold {threshold:g})" if unusual else said


def finding(row: Mapping[str, Any], own: pd.DataFrame, terms: Terms) -> list[str]:
    """`row` is one of the summary, and `own` the sentences behind it."""
    last = own["sentence"].max()
    where = "the start" if last == START else f"sentence {last}" if row["sentences"] == 1 else row["chosen"]
    if row["studies"] > 1:
        where = "the last sentence" if row["kind"] == "transplant" and where.startswith("up to") else where
        where += f" in {row['studies']} studies"
    done, lines = doing(row, where), []
    if pd.isna(row["effect"]):
        lines.append(f"{done} has no measured effect.")
    else:
        shown = partial(written_rate, graded=terms.graded)
        unsure = ", which may be chance" * (row["effect_low"] <= 0 <= row["effect_high"])
        lines.append(
            f"{done} takes {terms.measure} from {shown(row['baseline'])} to {shown(row['intervened'])}: "
            f"{_estimate(row, 'effect')}{unsure}."
        )
    if pd.notna(row["control"]):
        about = own["control_about"].dropna().unique()
        what = f"“{about[0]}”" if is_off_policy(row["kind"]) else about[0]
        lines.append(
            f"The control{f', {what},' * (len(about) == 1)} changes it by {_estimate(row, 'control')}"
            + f"; beyond the control, the effect is {_estimate(row, 'beyond_control')}"
            * pd.notna(row["effect"])
            + "."
        )
    if pd.notna(row["share"]):
        had = "had that meaning" if row["kind"] == "prefer" else "said something else"
        lines.append(
            f"{row['share']:.1%} of the model's own sentences there {had} "
            f"[{row['share_low']:.1%}, {row['share_high']:.1%}]."
        )
    elif pd.notna(row["redraws"]):
        lines.append(f"Sentences drawn again in a rollout: {_estimate(row, 'redraws', '')}.")
    if row["kind"] == "steer" and len(about := own["about"].unique()) == 1 and about[0] != row["what"]:
        lines.append(f"That is {about[0]}.")
    if is_off_policy(row["kind"]):
        lines.append("This is off-policy: the model might never have written it." + _surprise(row))
    return lines


def _left_out(count: int, unmet: str) -> str:
    return (
        f"{count_of(count, 'rollout')} could not meet {unmet}, and {'is' if count == 1 else 'are'} left out."
    )


def notes(own: pd.DataFrame) -> list[str]:
    """What bends the results at these sentences, or is missing from them."""
    kind, tries, lines = own["kind"].iloc[0], count_of(int(own["tries"].fillna(0).max()), "try", "tries"), []

    def say(where: "pd.Series[bool]", text: str) -> None:
        if where.any():
            some = own[where]
            places = (
                enumerated("sentence", sorted(set(some["sentence"])))
                if own["study"].nunique() == 1
                else f"{len(some)} of {len(own)} sentences"
            )
            lines.append((f"At {places}: " if len(own) > 1 else "") + text)

    thing = {"ban": "ban", "prefer": "preference"}.get(kind, "removal")
    unscored, advice = own["intervened"].isna() & (own["unmet"] > 0), "Raise --tries, or change --threshold."
    say(unscored, f"The {thing} could not be met within {tries}, so it is not scored. {advice}")
    some = (own["unmet"] > 0) & ~unscored
    bias = " Those that are scored may have needed the thought less." * (kind == "ban")
    say(
        some,
        _left_out(own["unmet"][some].sum(), f"the {thing} within {tries}") + bias,
    )
    failed = own["control_rate"].isna() & (own["control_unmet"] > 0)
    say(failed, f"The control could not be met within {tries}, so the result stands without it.")
    some = (own["control_unmet"] > 0) & ~failed
    say(
        some,
        _left_out(own["control_unmet"][some].sum(), "the control's ban"),
    )
    absent = own["control_about"].notna() & (own["control_rate_n"] == 0) & ~failed & (own["unrated"] == 0)
    say(absent, f"There is no control, as {next(iter(own['control_about'][absent]), '')}.")
    say(
        (own["redraws"] == 0) & (kind == "ban"),
        "The thought never came up, so nothing was drawn again. "
        "If it did in other words, lower --threshold or name a --rater.",
    )
    say(
        own["unrated"] > 0,
        f"{count_of(own['unrated'].sum(), 'rollout has', 'rollouts have')} no outcome to count: "
        "`anchorlab rate` gives them one.",
    )
    say(
        own["baseline_about"] == "the study's own rollouts",
        "The baseline is the study's own rollouts, which overstate a sentence that was chosen by them.",
    )
    say(
        own["rests_on_cut_off"].astype(bool),
        "Whether there is an effect rests on rollouts that were cut off or empty, which count as failures.",
    )
    return lines


def _estimate(row: Mapping[str, Any], name: str, sign: str = "+") -> str:
    return written(row[name], row[f"{name}_low"], row[f"{name}_high"], sign)


def _surprise(row: Mapping[str, Any]) -> str:
    if pd.isna(row["surprise"]):
        return ""
    others = {"its own sentence": row["baseline_surprise"], "the control": row["control_surprise"]}
    against = " and ".join(f"{value:.1f} at {name}" for name, value in others.items() if pd.notna(value))
    return (
        f" Its surprise is {row['surprise']:.1f} nats a token" + f", against {against}" * bool(against) + "."
    )
