"""The attention page: each figure with its explanation and its table."""

from typing import Any

import altair as alt
import marimo as mo
import numpy as np
import pandas as pd

from ....core.attention import top_heads, vertical_scores
from ....core.models import Head
from ....core.outcomes import Terms
from .. import page
from ..chart_frame import bare, framed
from ..markup import table as html_table, tag, typeset
from ..place import Place
from ..pooling import listed
from . import charts
from .scope import Scope
from .wording import MEANINGS, Scoring, for_the_eye, receiver_notices, stated_notices

_LISTED = 6
_CHART_WIDTH = 570  # pixels, with its axes and legend


def _section(title: str, name: str, table: pd.DataFrame, *parts: object) -> mo.Html:
    return page.titled(title, MEANINGS[name], name, table, *parts)


def _beside(*items: mo.Html) -> mo.Html:
    return page.columns(*items, least=_CHART_WIDTH)


def _table(table: pd.DataFrame) -> mo.Html:
    shown = for_the_eye(table)
    rows = [
        [
            tag("div", typeset(cell), class_="al-prose")
            if name == "text"
            else tag("span", cell, style="white-space:nowrap")
            for name, cell in row.items()
        ]
        for row in shown.to_dict("records")
    ]
    header = [name.replace("_", " ") for name in shown.columns]
    return page.html(tag("div", html_table(header, rows), class_="al-scroll"))


def _rows(sentences: pd.DataFrame, score: str, *others: str) -> mo.Html:
    columns = ["index", score, f"{score}_low", f"{score}_high", f"{score}_n", *others, "text"]
    return _table(sentences[columns].rename(columns={f"{score}_n": "n"}))


def _highest(sentences: pd.DataFrame, score: str, count: int = _LISTED) -> pd.DataFrame:
    return sentences.dropna(subset=score).nlargest(count, score)


@page.section
def provenance(scope: Scope) -> mo.Html | None:
    if scope.study.manifest.settings.chat:
        return page.note("These methods look inside one turn, so a study of whole turns has none.")
    made = scope.internals.models()
    own = made[made["study"] == scope.name].groupby(["model", "dtype"])["table"]
    lines = [
        f"{model} in {dtype} made {', '.join(tables).replace('_', ' ')}." for (model, dtype), tables in own
    ]
    pooled = f"Heads and interventions are over {scope.whose}."
    return (
        page.note(" ".join([*lines, pooled, *scope.internals.notices(), "Intervals are 95%."]))
        if lines
        else None
    )


def _head_map(scope: Scope, scoring: Scoring) -> alt.Chart:
    return charts.head_map(scope.internals.heads(**scoring), "kurtosis")


@page.section
def head_picker(place: Place, scope: Scope, scoring: Scoring) -> mo.ui.altair_chart | None:
    """A click puts the head in the address, where `picked_head` finds it."""
    if "head_kurtosis" not in scope.study.tables or not scope.internals.heads(**scoring)["receiver"].any():
        return None

    def pick(rows: Any) -> None:
        place.update({"head": f"{rows['layer'].iloc[0]}.{rows['head'].iloc[0]}" if len(rows) == 1 else None})

    chart = bare(
        _head_map(scope, scoring).add_params(alt.selection_point(fields=["layer", "head"], toggle=False))
    )
    return mo.ui.altair_chart(chart, chart_selection=False, legend_selection=False, on_change=pick)


def picked_head(place: Place, scope: Scope, scoring: Scoring, picker: object) -> Head | None:
    """The one that the address names, or else the first receiver."""
    if picker is None:
        return None
    heads = scope.internals.heads(**scoring)
    known = {f"{layer}.{head}": (layer, head) for layer, head in heads[["layer", "head"]].to_numpy().tolist()}
    return known.get(place.get("head") or "") or top_heads(heads)[0]


@page.section
def receivers(scope: Scope, scoring: Scoring) -> mo.Html | None:
    if "head_kurtosis" not in scope.study.tables:
        return None
    heads, notices = scope.internals.heads(**scoring), receiver_notices(scope.internals, scoring)
    if heads["receiver"].any():
        notices = [*notices[1:], "Receivers are outlined. Click any head for its matrix."]
    return _section("Receiver heads", "heads", heads, page.note(*notices))


@page.section
def head_matrix(
    scope: Scope, scoring: Scoring, picker: mo.Html | None, picked: Head | None
) -> mo.Html | None:
    if picked is None:
        return None
    (layer, head), texts = picked, scope.study.manifest.trace.texts
    matrix = scope.internals.matrix(layer, head, scope.name)
    chart = charts.sentence_matrix(matrix, texts, "attention", "attending sentence", "attended sentence")
    named = page.note(f"Layer {layer}, head {head}.{_binning(texts)}")
    return _beside(
        framed(_head_map(scope, scoring), "heads", picker),
        mo.vstack([named, framed(chart, "attention")], gap=0),
    )


def _binning(texts: list[str]) -> str:
    return " Each cell averages a block of sentences." * (len(texts) > charts.MOST_SIDE)


@page.section
def vertical(scope: Scope, scoring: Scoring, picked: Head | None) -> mo.Html | None:
    if picked is None:
        return None
    title, table = "Vertical scores along the trace", scope.internals.sentences(scope.name, **scoring)
    if table["receiver"].isna().all():
        return _section(title, "sentences", table, page.note("This trace is no longer than the gap."))
    own = vertical_scores(
        scope.internals.matrix(*picked, scope.name), scoring["gap"], scoring["depth_control"]
    )
    name, unit = (
        "layer {} head {}".format(*picked),
        "mean rank" if scoring["depth_control"] else "mean attention",
    )
    chart = charts.along_trace(table.assign(**{name: own}), "receiver", unit, ["recency", name])
    best = _rows(
        _highest(table, "receiver"), "receiver", *["suppression"] * ("suppression" in scope.study.tables)
    )
    return _section(title, "sentences", table, _beside(framed(chart, "vertical_scores"), best))


@page.section
def suppression(scope: Scope, scoring: Scoring) -> mo.Html | None:
    title, pairs = "Attention suppression", scope.internals.suppression(scope.name)
    if pairs.empty:
        return None
    if pairs["score"].isna().all():
        return _section(title, "suppression", pairs, _table(pairs))
    table, texts = scope.internals.sentences(scope.name, **scoring), scope.study.manifest.trace.texts
    matrix = np.full((len(texts), len(texts)), np.nan)
    matrix[pairs["target"], pairs["source"]] = pairs["score"]
    chart = charts.sentence_matrix(matrix, texts, "score", "target", "source")
    parts = [
        page.note(f"The sources with the highest mean score over their targets.{_binning(texts)}"),
        _rows(_highest(table, "suppression"), "suppression"),
    ]
    if len(far := _highest(table, "suppression_far", 3)):
        why = "Late sentences tend to head that list, as their only targets are their neighbours."
        parts += [
            page.note(f"{why} These score highest on the targets beyond the gap."),
            _rows(far, "suppression_far"),
        ]
    if len(attended := _highest(table, "receiver", 1)):
        parts += [
            page.note("The sentence that the receivers attend to most."),
            _rows(attended, "suppression"),
        ]
    return _section(title, "suppression", pairs, _beside(framed(chart, "suppression"), mo.vstack(parts)))


@page.section
def layers(scope: Scope) -> mo.Html | None:
    if (table := scope.internals.layer_ablation()).empty:
        return None
    parts = []
    for (mode, sentence), rows in table.groupby(["mode", "sentence"], dropna=False):
        span = "All the reasoning" if pd.isna(sentence) else f"Sentence {sentence}"
        described = f"{span}, replaced by {'the mean' if mode == 'mean' else mode}; n = {rows['n'].max()}."
        effect = charts.by_layer(rows, "effect", "control", "log-probability lost (nats)")
        flips = charts.by_layer(rows, "flips", "control_flips", "share of answers that flip")
        said = page.note(" ".join([described, *stated_notices(rows), *_others_only(scope, "layer_ablation")]))
        parts += [said, _beside(framed(effect, "layer_effect"), framed(flips, "layer_flips"))]
    return _section("Effect by layer", "layer_ablation", table, *parts)


@page.section
def patching(scope: Scope) -> mo.Html | None:
    title, table = "Head patching", scope.internals.head_patching()
    if table.empty:
        return None
    whose = page.note(*_others_only(scope, "head_patching"))
    if table["recovery"].isna().all():
        return _section(
            title, "head_patching", table, whose, page.note("Reasoning does not change the answer here.")
        )
    parts = [_table(table[:_LISTED])]
    if len(joint := scope.internals.joint_patching()):
        parts += [page.note(MEANINGS["joint_patching"]), _table(joint)]
    chart = framed(charts.head_map(table, "recovery"), "head_patching")
    return _section(title, "head_patching", table, whose, _beside(chart, mo.vstack(parts)))


@page.section
def head_ablation(scope: Scope) -> mo.Html | None:
    if (table := scope.internals.head_ablation()).empty:
        return None
    terms = Terms.of(scope.study.manifest)
    about = MEANINGS["head_ablation"].replace("Accuracy", terms.measure[0].upper() + terms.measure[1:])
    shown = table.rename(columns=lambda name: name.replace("accuracy", "rate")) if terms.name else table
    fixed = "These heads were chosen when the ablation ran; the sliders do not change them."
    said = page.note(fixed, *_others_only(scope, "head_ablation"))
    return page.titled("Head ablation", about, "head_ablation", table, _table(shown), said)


def _others_only(scope: Scope, table: str) -> list[str]:
    if table in scope.study.tables:
        return []
    held = [name for name, study in scope.internals.studies.items() if table in study.tables]
    return [f"This trace has not been measured so. These results are of {listed(held)}."]


@page.section
def agreement(scope: Scope, scoring: Scoring) -> mo.Html | None:
    if (table := scope.internals.agreement(**scoring))["spearman"].isna().all():
        return None
    chart = framed(charts.agreement(table), "agreement")
    return _section("Black box against white box", "agreement", table, _beside(chart, _table(table)))
