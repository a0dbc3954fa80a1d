"""What the explorer shows of a whole trace, as plain values for the browser."""

from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ...core.finding import SMALL
from ...core.outcomes import Terms, trace_is_correct
from ..opened import SMOOTHED, Opened
from ..output import records
from . import conversation, curve_data, wording
from .finding import finding, finding_card
from .markup import Html, facts, tag, typeset
from .palette import category_colours
from .search import search_table
from .settings import View

Data = dict[str, Any]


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
    around = conversation.around(opened.study.manifest)
    sentences = [
        {"text": text, "html": str(typeset(text)), **label, **own}
        for text, label, own in zip(opened.texts, labels, around.each, strict=True)
    ]
    return {
        "sentences": sentences,
        "before": around.before,
        "after": around.after,
        "colours": category_colours(opened.categories),
        "card": str(question_card(opened)),
    }


def scores(
    opened: Opened, view: View, beside: Opened | None = None, folder: str | None = "STUDY", more: bool = True
) -> Data:
    """A study `beside` it gets the same colours and scale. `folder` is as for the finding's card.

    Without `more`, it holds only what the explorer opens with.
    """
    evidence, terms = opened.evidence(view.outcome, view.rollouts), opened.terms(view.outcome)
    together = [opened, *filter(None, [beside])]
    methods, *others = (method_tables(each, view, more) for each in together)
    found, anchors = finding(opened, view), opened.anchors(view.outcome, view.rollouts)
    curve = curve_data.curve(opened, view)
    mixed = more or not curve["cuts"]
    return {
        "terms": asdict(terms) | {"measure": terms.measure},
        "methods": {method: records(table.reset_index()) for method, table in methods.items()},
        "extent": _extent([table for each in (methods, *others) for table in each.values()], view),
        "anchor_probability": [row["anchor_probability"] for row in records(anchors)],
        "measure": view.measure,
        "finding": str(finding_card(found, folder)),
        "notices": [
            line if folder else wording.without_commands(line)
            for line in _captions(opened, view.outcome, view.rollouts)
        ],
        "help": wording.help_texts(terms),
        "curve": curve,
        "answers": curve_data.mix(opened, view, together) if mixed else {"rows": [], "colours": []},
        "search": str(search_table(opened.study, evidence, terms)),
    }


@lru_cache(maxsize=16)
def _captions(opened: Opened, outcome: str | None, rollouts: int | None) -> list[str]:
    return wording.captions(opened.study, opened.evidence(outcome, rollouts))


def method_tables(opened: Opened, view: View, every: bool = True) -> dict[str, pd.DataFrame]:
    """At full precision, as a number is rounded only where it is written."""
    evidence, anchors = (
        opened.evidence(view.outcome, view.rollouts),
        opened.anchors(view.outcome, view.rollouts),
    )
    settings = view.outcome, view.rollouts, view.threshold, view.smoothing
    measured = [each.sentence for each in evidence.candidates or ()]
    tables = {}
    for method in opened.methods:
        if (method == SMOOTHED and view.measure != "accuracy") or not (
            every or method in (SMOOTHED, "resampling")
        ):
            continue
        table = opened.scores(method, view.measure, *settings)
        # Cut-off rollouts all end alike, so a distance between them is small and means nothing.
        effects = opened.scores("resampling" if method == SMOOTHED else method, "accuracy", *settings)
        state = states(table := table.assign(**effects.filter(["rests_on_cut_off"])))
        # A search leaves most sentences a rollout or two, whose scores would drown its candidates'.
        faint = (evidence.candidates is not None) & ~table.index.isin(measured) & (state != "beyond noise")
        tables[method] = table.assign(state=state, anchor=anchors["anchor"].fillna(False), faint=faint)
    return tables


def _extent(tables: list[pd.DataFrame], view: View) -> list[float]:
    """One scale for all methods, and never so narrow that noise looks large."""
    cells, signed = (
        pd.concat(tables).reindex(columns=["value", "low", "high", "floor"]),
        view.measure == "accuracy",
    )
    ends = [
        -0.5 * signed,
        0.5,
        *cells.min().dropna(),
        *cells.max().dropna(),
        *(-cells["floor"].dropna() * signed),
    ]
    return [float(min(ends)), float(max(ends))]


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


def graph(opened: Opened, threshold: float, method: str | None = None, top_k: int = 3) -> Data:
    """Each sentence's strongest links, of either sign, as [other sentence, score, low, high]."""
    method = method or next(iter(opened.link_methods), None)
    if method is None:
        if opened.study.manifest.settings.chat:
            return {"missing": "Links join the sentences of one turn, so a study of whole turns has none."}
        if "rollouts" not in opened.study.tables:
            return {"missing": "This study has no rollouts, and so no links."}
        return {"missing": "No links have been computed yet."}
    links = opened.links(method, threshold)
    links = links[links["score"] != 0].sort_values("score", key=abs, ascending=False, kind="stable")
    found: Data = {"method": method, "help": wording.LINK_HELP[method]}
    for direction, own, other in [("incoming", "target", "source"), ("outgoing", "source", "target")]:
        found[direction] = [[] for _ in opened.texts]
        for row in records(links.groupby(own).head(top_k)):
            found[direction][row[own]].append([row[other], row["score"], row["low"], row["high"]])
    return found
