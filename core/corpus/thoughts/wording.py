"""Thoughts across traces in words: the findings, and what bends them."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ...errors import count_of
from ...outcomes import Terms
from .effects import CONFIRMED, LEAST, STATES, TOO_FEW, UNCONFIRMED
from .halves import templates

_MANY = 0.1


def about(
    studies: pd.DataFrame, terms: Sequence[Terms], threshold: float, described: bool, embedder: str
) -> dict[str, Any]:
    """`measuring` and `choosing` count the problems behind the effects; without halves, none is choosing."""
    pooled = studies[studies["pooled"]]
    measure = max(terms, key=lambda each: each.graded).measure if terms else None
    if len({each.name for each in terms}) > 1:
        measure = "the rate of each trace's own action"
    return {
        "measure": measure,
        "published": bool((pooled["known"] == "published").any()),
        "described": described,
        "studies": len(studies),
        "problems": studies["problem"].nunique(),
        "choosing": pooled["problem"][~pooled["held"]].nunique(),
        "measuring": pooled["problem"][pooled["held"]].nunique(),
        "threshold": threshold,
        "embedder": embedder,
    }


def findings(table: pd.DataFrame, by_condition: pd.DataFrame, about: Mapping[str, Any]) -> list[str]:
    confirmed = table[table["verdict"] == CONFIRMED]
    tested = len(confirmed) + int((table["verdict"] == UNCONFIRMED).sum())
    where = f"{count_of(about['problems'], 'problem')} ({count_of(about['studies'], 'trace')})"
    if about["described"]:
        seen = (table["seen_in"] > 0).sum()
        first, chosen = (
            f"Of {count_of(len(table), 'described thought')}, {seen} came up in {where}.",
            "tested",
        )
    else:
        first = f"{count_of(len(table), 'recurring thought')} came up in {where}."
        chosen = f"chosen on {about['choosing']} problems and measured on the other {about['measuring']}"
    if reason := _unconfirmable(about):
        return [f"{first} {reason}"]
    if not tested:
        return [first + " None is measured in enough problems to confirm an effect." * (len(table) > 0)]
    count = f"{len(confirmed) or 'none'} {'have' if len(confirmed) > 1 else 'has'}"
    return [
        f"{first} Of {tested} {chosen}, {count} a confirmed effect on {about['measure']}.",
        *(_finding(row, by_condition, about["measure"]) for row in confirmed.to_dict("records")),
    ]


def _finding(row: Mapping[str, Any], by_condition: pd.DataFrame, measure: str) -> str:
    rates = by_condition[by_condition["thought"] == row["thought"]].to_dict("records")
    shares = [f"{each['share']:.1%}" + f" under {each['condition']}" * (len(rates) > 1) for each in rates]
    return (
        f"“{_short(row['name'])}” {'raises' if row['effect'] > 0 else 'lowers'} {measure} against the "
        f"alternatives at the same cut: {row['effect']:+.3f} [{row['low']:+.3f}, {row['high']:+.3f}] in "
        f"{row['problems']} problems. Its share of the sentences is {', '.join(shares)}."
        + " This rests on the traces' own sentences, as few replacements have it." * (row["basis"] == "trace")
        + " Rollouts without an outcome could account for the verdict." * bool(row["rests_on_cut_off"])
    )


def notices(
    studies: pd.DataFrame, table: pd.DataFrame, about: Mapping[str, Any], counts: Mapping[str, int]
) -> list[str]:
    pooled, total = studies[studies["pooled"]], max(counts["rollouts"], 1)
    questions = studies["question"].nunique()
    forms, problems = templates(pooled["question"]), pooled["problem"].nunique()
    few, stating = (int((table["verdict"] == verdict).sum()) for verdict in (TOO_FEW, STATES))
    reason, confirmed = _unconfirmable(about), table["effect"][table["verdict"] == CONFIRMED].astype(float)
    lines = {
        reason or "": reason,
        f"{few} of {len(table)} thoughts occur in too few problems to be confirmed.": few and not reason,
        "A described thought is measured on every problem, so its interval holds only if the description "
        "and the threshold were not picked from results on these studies.": about["described"],
        f"Left out of the table's effects, as they have another outcome or no rollouts with one: "
        f"{len(studies) - len(pooled)} of {len(studies)} studies.": 0 < len(pooled) < len(studies),
        "The table's effects are means over the conditions. Each condition's own is in the table by "
        "condition.": pooled["condition"].nunique() > 1,
        f"Near copies of a question count as one problem: {questions} questions make "
        f"{about['problems']}.": questions > about["problems"],
        "Some confirmed effects have opposite signs. Each is against whatever else was written there, so a "
        "small one may only mirror a large one.": confirmed.min() < 0 < confirmed.max(),
        f"Apart from their numbers, the {problems:,} problems are {count_of(forms, 'question')}, so an "
        "effect may not hold for others.": not reason and forms < 2 * LEAST <= problems,
        f"Left out of the effects, as their sentence states an answer and so foretells it: "
        f"{counts['gives_away']:,} of {total:,} rollouts"
        + f", and with them {count_of(stating, 'thought')}" * (stating > 0)
        + ".": counts["gives_away"],
        f"{counts['searched']} of {len(studies)} studies were searched, so their effects come mostly from "
        "the cuts near a change.": counts["searched"],
        f"{counts['cut_off']:,} of {total:,} rollouts hit the token limit and count as failures, so a "
        "thought that lengthens the reasoning may seem to harm.": counts["cut_off"] > _MANY * total,
        f"{counts['empty']:,} of {total:,} rollouts end without an outcome.": counts["empty"] > _MANY * total,
    }
    return [line for line, holds in lines.items() if holds]


def unseen(
    descriptions: Sequence[str],
    seen: Sequence[int],
    nearest: Mapping[int, tuple[float, str]],
    threshold: float,
) -> list[str]:
    return [
        f"No sentence reaches a cosine of {threshold} with “{_short(text).rstrip('.')}”. The nearest has "
        f"{nearest[at][0]:.2f}: “{_short(nearest[at][1])}” Reword it, or lower the threshold."
        for at, text in enumerate(descriptions)
        if not seen[at] and at in nearest
    ]


def _unconfirmable(about: Mapping[str, Any]) -> str | None:
    if about["measure"] is None:
        return "No study has rollouts with an outcome, so thoughts are counted and no effect is measured."
    problems, least = about["measuring"] + about["choosing"], LEAST * (1 if about["described"] else 2)
    few = (
        f"Too few problems to confirm anything: that takes {least}, "
        f"and {problems} {'has' if problems == 1 else 'have'} an outcome."
    )
    if about["published"]:
        return (
            "The source gives no outcome for each replacement, so no effect can be confirmed. An effect here "
            "is the mean published counterfactual score of the traces' own sentences that have the thought."
        ) + f" {few}" * (problems < least)
    return f"{few} The effects are measured on all of them, and are only leads." if problems < least else None


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 120 else f"{text[:119]}…"
