"""What the explorer shows of a whole trace, as plain values for the browser."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ...core.importance import accuracy_table, sides
from ...core.outcomes import BANDS, NO_ANSWER, Terms, trace_is_correct
from ..opened import SMOOTHED, Opened
from ..output import records
from . import wording
from .markup import Html, facts, tag, typeset
from .palette import BAND_COLOURS, HELPS, NEUTRAL, answer_colours, category_colours
from .settings import View

Data = dict[str, Any]
SMALL = 0.2  # an effect whose whole interval lies within this of zero counts as little or none
_ANSWERS_SHOWN = 6


def question_card(opened: Opened) -> Html:
    manifest = opened.study.manifest
    terms, acts = Terms.of(manifest), manifest.settings.actions
    correct = {True: " (correct)", False: " (incorrect)", None: ""}[trace_is_correct(opened.study)]
    answer = manifest.trace.answer
    counts = opened.evidence(None, None).rollouts["cut"].value_counts()
    known = {
        "Model": manifest.model.label,
        "Task": manifest.settings.task,
        "Turn": manifest.turn,
        "Action that counts" if acts else "Reference": manifest.reference,
        "The trace's action" if acts else "The trace answers": answer and answer + correct * (not acts),
        "Not as the model had it": ", ".join(manifest.trace.caveats) or None,
        f"{terms.unit.capitalize()}s": len(opened.texts),
        "Rollouts per cut": " to ".join(map(str, sorted({counts.min(), counts.max()})))
        if len(counts)
        else None,
    }
    question = tag("div", typeset(manifest.question), class_="al-question")
    return tag("div", question, facts(known), class_="al-card")


def transcript(opened: Opened) -> Data:
    labels: list[Data] = [{}] * len(opened.texts)
    if opened.labels is not None:
        labels = records(opened.labels[["category", "summary", "corrected"]])
    sentences = [
        {"text": text, "html": str(typeset(text)), **label}
        for text, label in zip(opened.texts, labels, strict=True)
    ]
    return {
        "sentences": sentences,
        "colours": category_colours(opened.categories),
        "card": str(question_card(opened)),
    }


def scores(opened: Opened, view: View) -> Data:
    anchors = opened.anchors(view.outcome, view.rollouts)
    methods = {}
    for method in opened.methods:
        if method == SMOOTHED and view.measure != "accuracy":
            continue
        table = opened.scores(
            method, view.measure, view.outcome, view.rollouts, view.threshold, view.smoothing
        )
        methods[method] = table.round(4).assign(state=states(table), anchor=anchors["anchor"].fillna(False))
    evidence = opened.evidence(view.outcome, view.rollouts)
    notices, doubtful = wording.captions(opened.study, evidence), sides("resampling", evidence).doubtful()
    terms, effects = opened.terms(view.outcome), sides("resampling", evidence).differences()
    judged = anchors.assign(rests_on_cut_off=doubtful, resampling=effects)
    return {
        "terms": asdict(terms) | {"measure": terms.measure},
        "methods": {method: records(table.reset_index()) for method, table in methods.items()},
        "anchor_probability": [row["anchor_probability"] for row in records(anchors.round(3))],
        "measure": view.measure,
        "verdict": wording.verdict(judged, opened.only_published, terms, evidence),
        "notices": notices,
        "help": wording.help_texts(terms),
        "answers": _answers(opened, view),
    }


def states(table: pd.DataFrame) -> "pd.Series[str]":
    """Keeps "not enough evidence" apart from "little or no effect"."""
    value, low, high, floor = (table[name] for name in ("value", "low", "high", "floor"))
    beyond_noise = (value.abs() > floor.fillna(0) + 1e-9) & ~((low < 0) & (high > 0))
    cases = {
        "not measured": value.isna(),
        "published": floor.isna() & low.isna(),
        "beyond noise": beyond_noise,
        wording.DOUBTFUL: table.get("rests_on_cut_off", value.isna()),
        "little or no effect": (low >= -SMALL) & (high <= SMALL),
    }
    return pd.Series(np.select(list(cases.values()), list(cases), "not enough evidence"), index=table.index)


def _answers(opened: Opened, view: View) -> Data:
    """The share of each common answer at each cut. Cut i is drawn on the left edge of sentence i."""
    evidence = opened.evidence(view.outcome, view.rollouts)
    rollouts = evidence.rollouts
    if rollouts.empty:
        accuracy = accuracy_table(opened.study, evidence)["accuracy"]
        names = ("yes", "no") if opened.study.manifest.settings.open_ended else ("correct", "incorrect")
        shares = pd.DataFrame({names[0]: accuracy, names[1]: 1 - accuracy}).dropna()
        colours = dict(zip(names, [HELPS, NEUTRAL], strict=True))
    else:
        terms = opened.terms(view.outcome)
        groups, others = rollouts["group"].map(terms.group), f"(other {terms.result}s)"
        colours = dict(zip(BANDS[::-1], BAND_COLOURS, strict=True)) if terms.graded else _commonest(rollouts)
        colours = {terms.group(name): colour for name, colour in colours.items()}
        colours |= {others: NEUTRAL, terms.group(NO_ANSWER): "#c9ced4"}
        named = groups.where(groups.isin(list(colours)), others)
        shares = named.groupby(rollouts["cut"]).value_counts(normalize=True).unstack(fill_value=0.0)
        colours = {name: colour for name, colour in colours.items() if name in shares}
    # A new stretch after every gap, so that no area is drawn over cuts without rollouts.
    stretch = (shares.index.to_series().diff() != 1).cumsum()
    tops = shares[list(colours)].cumsum(axis=1)
    rows = [
        {"x": cut - 0.5, "answer": name, "colour": colour, "share": share, "top": top, "stretch": part}
        for name, colour in colours.items()
        for cut, share, top, part in zip(
            shares.index.tolist(),
            shares[name].round(4).tolist(),
            tops[name].round(4).tolist(),
            stretch.tolist(),
            strict=True,
        )
    ]
    return {"rows": rows, "colours": list(colours.items()) if rows else []}


def _commonest(rollouts: pd.DataFrame) -> dict[str, str]:
    """Their colours, with success first."""
    success = rollouts.loc[rollouts["hit"], "group"].unique().tolist()
    common = [name for name in rollouts["group"].value_counts().index if name not in (*success, NO_ANSWER)]
    common = common[: _ANSWERS_SHOWN - 1]
    return dict.fromkeys(success, HELPS) | dict(zip(common, answer_colours(len(common)), strict=True))


def graph(opened: Opened, threshold: float, method: str | None = None, top_k: int = 3) -> Data:
    """Each sentence's strongest links, of either sign, as [other sentence, score, low, high]."""
    method = method or next(iter(opened.link_methods), None)
    if method is None:
        if opened.study.manifest.settings.chat:
            return {"missing": "Links join the sentences of one turn, so a study of whole turns has none."}
        if "rollouts" not in opened.study.tables:
            return {"missing": "This study has no rollouts, and so no links."}
        return {"missing": "No links have been computed yet.", "command": "anchorlab links STUDY"}
    links = opened.links(method, threshold).round(4)
    links = links[links["score"] != 0].sort_values("score", key=abs, ascending=False, kind="stable")
    found: Data = {"method": method, "help": wording.LINK_HELP[method]}
    for direction, own, other in [("incoming", "target", "source"), ("outgoing", "source", "target")]:
        found[direction] = [[] for _ in opened.texts]
        for row in records(links.groupby(own).head(top_k)):
            found[direction][row[own]].append([row[other], row["score"], row["low"], row["high"]])
    return found
