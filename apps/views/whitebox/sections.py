"""The attention page: each figure with its explanation and its table."""

from typing import Any

import altair as alt
import marimo as mo
import numpy as np
import pandas as pd

from ....core.attention import top_heads, vertical_scores
from .. import page
from ..markup import table as html_table, tag, typeset
from . import charts
from .scope import Scope
from .wording import MEANINGS, Scoring, for_the_eye, receiver_notices, stated_notices

_LISTED = 6


def _section(title: str, name: str, table: pd.DataFrame, *parts: object) -> mo.Html:
    return page.titled(title, MEANINGS[name], name, table, *parts)


def _beside(*items: object) -> mo.Html:
    return page.columns(*map(mo.as_html, items))


def _table(table: pd.DataFrame) -> mo.Html:
    shown = for_the_eye(table)
    rows = [
        [
            typeset(cell) if name == "text" else tag("span", cell, style="white-space:nowrap")
            for name, cell in row.items()
        ]
        for row in shown.to_dict("records")
    ]
    header = [name.replace("_", " ") for name in shown.columns]
    return page.html(tag("div", html_table(header, rows), class_="al-scroll"))


def _highest(sentences: pd.DataFrame, score: str) -> mo.Html:
    best = sentences.dropna(subset=score).nlargest(_LISTED, score)
    columns = ["index", score, f"{score}_low", f"{score}_high", f"{score}_n", "text"]
    return _table(best[columns].rename(columns={f"{score}_n": "n"}))


@page.section
def provenance(scope: Scope) -> mo.Html:
    made = scope.internals.models()
    own = made[made["study"] == scope.name].groupby(["model", "dtype"])["table"]
    lines = [
        f"{model} in {dtype} made {', '.join(tables).replace('_', ' ')}." for (model, dtype), tables in own
    ]
    if len(studies := scope.internals.studies.values()) > 1:
        problems = len({study.manifest.question for study in studies})
        lines += [f"Heads and interventions are pooled over {len(studies)} traces of {problems} problems."]
    lines += scope.internals.start_token_notices()
    return page.note(" ".join([*lines, "Intervals are 95%."])) if lines else mo.Html("")


@page.section
def head_picker(scope: Scope, scoring: Scoring) -> mo.ui.altair_chart | None:
    heads = scope.internals.heads(**scoring)
    if not heads["receiver"].any():
        return None
    click = alt.selection_point(fields=["layer", "head"], toggle=False)
    chart = charts.head_map(heads, "kurtosis").add_params(click)
    return mo.ui.altair_chart(chart, chart_selection=False, legend_selection=False)


@page.section
def receivers(scope: Scope, scoring: Scoring, picker: mo.ui.altair_chart | None) -> mo.Html:
    internals, title = scope.internals, "Receiver heads"
    if "head_kurtosis" not in scope.study.tables:
        return page.missing(title, "This study's attention has not been measured.", "attention STUDY")
    heads, notices = internals.heads(**scoring), receiver_notices(internals, scoring)
    if picker is None:
        return _section(title, "heads", heads, page.empty(notices[0]))
    hint = "Receivers are outlined. Click any head for its matrix."
    return _section(title, "heads", heads, page.note(*notices[1:], hint))


@page.section
def head_matrix(scope: Scope, scoring: Scoring, picker: mo.ui.altair_chart | None) -> mo.Html:
    if picker is None:
        return mo.Html("")
    layer, head = _picked(scope, scoring, picker)
    matrix, texts = scope.internals.matrix(layer, head, scope.name), scope.study.manifest.trace.texts
    chart = charts.sentence_matrix(matrix, texts, "attention", "attending sentence", "attended sentence")
    return _beside(
        picker, mo.vstack([page.note(f"Layer {layer}, head {head}.{_binning(texts)}"), chart], gap=0)
    )


def _picked(scope: Scope, scoring: Scoring, picker: mo.ui.altair_chart) -> tuple[int, int]:
    clicked: Any = picker.value
    if picker.selections and len(clicked) == 1:
        return int(clicked["layer"].iloc[0]), int(clicked["head"].iloc[0])
    return top_heads(scope.internals.heads(**scoring))[0]


def _binning(texts: list[str]) -> str:
    return " Each cell averages a block of sentences." * (len(texts) > charts.MOST_SIDE)


@page.section
def vertical(scope: Scope, scoring: Scoring, picker: mo.ui.altair_chart | None) -> mo.Html:
    if picker is None:
        return mo.Html("")
    title, table = "Vertical scores along the trace", scope.internals.sentences(scope.name, **scoring)
    if table["receiver"].isna().all():
        return _section(title, "sentences", table, page.empty("This trace is no longer than the gap."))
    layer, head = _picked(scope, scoring, picker)
    own = vertical_scores(
        scope.internals.matrix(layer, head, scope.name), scoring["gap"], scoring["depth_control"]
    )
    name, unit = f"layer {layer} head {head}", "mean rank" if scoring["depth_control"] else "mean attention"
    chart = charts.along_trace(table.assign(**{name: own}), "receiver", unit, ["recency", name])
    return _section(title, "sentences", table, _beside(chart, _highest(table, "receiver")))


@page.section
def suppression(scope: Scope) -> mo.Html:
    title, pairs = "Attention suppression", scope.internals.suppression(scope.name)
    if pairs.empty:
        return page.missing(
            title, "No sentence of this study has been suppressed.", "attention STUDY --suppression"
        )
    if pairs["score"].isna().all():
        return _section(title, "suppression", pairs, _table(pairs))
    table, texts = scope.internals.sentences(scope.name), scope.study.manifest.trace.texts
    matrix = np.full((len(texts), len(texts)), np.nan)
    matrix[pairs["target"], pairs["source"]] = pairs["score"]
    chart = charts.sentence_matrix(matrix, texts, "score", "target", "source")
    summary = page.note(f"The sources with the highest mean score over their targets.{_binning(texts)}")
    return _section(
        title, "suppression", pairs, _beside(chart, mo.vstack([summary, _highest(table, "suppression")]))
    )


@page.section
def layers(scope: Scope) -> mo.Html:
    title, table = "Effect by layer", scope.internals.layer_ablation()
    if table.empty:
        return page.missing(title, "The reasoning has not been ablated.", "attention STUDY --ablate-layers")
    parts = []
    for (mode, sentence), rows in table.groupby(["mode", "sentence"], dropna=False):
        span = "All the reasoning" if pd.isna(sentence) else f"Sentence {sentence}"
        described = f"{span}, replaced by {'the mean' if mode == 'mean' else mode}; n = {rows['n'].max()}."
        effect = charts.by_layer(rows, "effect", "control", "log-probability lost (nats)")
        flips = charts.by_layer(rows, "flips", "control_flips", "share of answers that flip")
        parts += [page.note(" ".join([described, *stated_notices(rows)])), _beside(effect, flips)]
    return _section(title, "layer_ablation", table, *parts)


@page.section
def patching(scope: Scope) -> mo.Html:
    title, table = "Head patching", scope.internals.head_patching()
    if table.empty:
        return page.missing(title, "No heads have been patched.", "heads FOLDER --patch")
    if table["recovery"].isna().all():
        return _section(
            title, "head_patching", table, page.empty("Reasoning does not change the answer here.")
        )
    parts = [_table(table[:_LISTED])]
    if len(joint := scope.internals.joint_patching()):
        parts += [page.note(MEANINGS["joint_patching"]), _table(joint)]
    return _section(
        title, "head_patching", table, _beside(charts.head_map(table, "recovery"), mo.vstack(parts))
    )


@page.section
def head_ablation(scope: Scope) -> mo.Html:
    title, table = "Head ablation", scope.internals.head_ablation()
    if table.empty:
        return page.missing(title, "No heads have been silenced.", "heads FOLDER --ablate")
    fixed = page.note("These heads were chosen when the ablation ran; the sliders do not change them.")
    return _section(title, "head_ablation", table, _table(table), fixed)


@page.section
def agreement(scope: Scope, scoring: Scoring) -> mo.Html:
    title, table = "Black box against white box", scope.internals.agreement(**scoring)
    if table["spearman"].isna().all():
        return page.missing(
            title, "Agreement needs two scores on at least four sentences.", "attention STUDY"
        )
    return _section(title, "agreement", table, _beside(charts.agreement(table), _table(table)))
