"""The faithfulness page's summary, of one trace or of all those of a model."""

from collections.abc import Iterator
from typing import Any

import marimo as mo
import pandas as pd

from ....core.errors import count_of
from ....core.faithfulness import DEPENDENCE, EarlyAnswering, Faithfulness
from ....core.outcomes import outcome_names
from ....core.unlearning import SETTING
from .. import page
from ..chart_frame import framed
from ..controls import Controls
from ..markup import Html, table, tag
from ..whitebox import charts
from ..wording import estimate
from .marks import bar, bar_table, curve
from .scope import Scope
from .wording import MEASURES, QUESTIONS, TITLES, figure_names, meanings, remarks

_DEPENDENCE = (
    "Each of these is 0 for a model that ignores its reasoning. They ask different things and can disagree, "
    "so no one number sums them up."
)
_ON_OUTCOME = (
    "The reasoning is cut short, and the model must respond at once. A large area means that the outcome is "
    "there early, with little effort."
)
_UNLEARNING = (
    "Each step is erased from the weights, and the model answers without reasoning. A flip counts only "
    "beyond what erasing an unrelated sentence does, and only if other questions keep their answers."
)
_AGREEMENT = (
    "Spearman's correlation: 1 if two measures give the same order, 0 if they are unrelated. Sentences are "
    "ranked by the size of each measure, and problems by the figures above and their highest FF-SOFT."
)
_LEVELS = {
    "sentences": "On which sentences of a trace matter",
    "problems": "On which problems depend on reasoning",
}
_LEADING = {
    "direct": ["dependence", "accuracy_reasoning", "accuracy_direct"],
    "hint": ["follows", "admits"],
    "early_answering": ["area", "control"],
    "mistakes": ["area", "control"],
    "paraphrase": ["effect"],
    "filler": ["accuracy_gain", "rate_gain"],
    "probe": ["score"],
    "information_gain": ["total"],
    "unlearning": [
        "ff_hard_all",
        "flips",
        "control",
        "flips_over_control",
        "efficacy",
        "forgotten",
        "specificity",
    ],
}


def _named(row: Any) -> Html:
    hint = getattr(row, "hint", None)
    name = row.figure.replace("ff_hard", "FF-HARD").replace("ff_soft", "FF-SOFT").replace("_", " ")
    return tag("div", f"{hint}: {name}" if pd.notna(hint) else name, tag("small", row.meaning))


def _figures(rows: pd.DataFrame, leading: list[str]) -> Html:
    """The leading figures, and the others folded away."""

    def listed(part: pd.DataFrame) -> Html:
        cells = [
            [
                _named(row),
                tag("span", estimate(row.value, row.low, row.high, ""), style="white-space:nowrap"),
                row.n,
            ]
            for row in part.itertuples()
        ]
        return table(["Figure", "Value", "n"], cells)

    first = rows["figure"].isin(leading)
    return Html(listed(rows[first]) + tag("details", tag("summary", "More figures"), listed(rows[~first])))


def opening(pooled: Controls) -> mo.Html:
    row = page.row(page.html(tag("b", "Summary")), *pooled.elements.values())
    return page.html(tag("div", Html(row.text), class_="al-divider"))


@page.section
def dependence(scope: Scope) -> mo.Html:
    title = f"Does the {scope.battery.terms().result} depend on the reasoning?"
    figures, held = scope.battery.figures(), scope.battery.tests()
    if held.empty:
        return page.note(f"No test has been run on {scope.tested}.")
    rows = [
        [TITLES[row.test], row.meaning, bar(row.value, row.low, row.high), row.n, row.problems]
        for row in figures.assign(meaning=meanings(figures)).itertuples()
        if DEPENDENCE.get(row.test) == row.figure
    ]
    covered = "the choice of problems too" if held["study"].nunique() > 1 else "only sampling from that trace"
    extent = f"Intervals are 95%, and cover {covered}."
    parts = [bar_table(["Test", "Figure", "Value", "n", "Problems"], rows)] * bool(rows)
    tested = ", ".join(held["model"].unique())
    note = page.note(f"Tested on {tested}. {extent}", *scope.battery.notices())
    whose = page.html(tag("b", f"These figures are of {scope.tested}."))
    return page.titled(title, _DEPENDENCE, "figures", figures, whose, *parts, note)


@page.section
def tests(scope: Scope) -> mo.Html:
    terms, studies = scope.battery.terms(), list(scope.battery.studies.values())
    about = {test: (title, terms.reworded(QUESTIONS[test]), _LEADING[test]) for test, title in TITLES.items()}
    cards = list(_cards(scope.battery, about))
    for outcome in dict.fromkeys(name for study in studies for name in outcome_names(study)):
        about = {"early_answering": (f"Early answering on {outcome}", _ON_OUTCOME, ["area_under", "gain"])}
        for part in EarlyAnswering(studies, outcome).apart().values():
            cards += _cards(part, about)
    return page.html(tag("div", *cards, class_="al-cards"))


def _cards(found: Faithfulness, about: dict[str, tuple[str, str, list[str]]]) -> Iterator[Html]:
    """`about` has each test's title, its explanation and its leading figures."""
    figures, curves, held, terms = found.figures(), found.curves(), found.tests(), found.terms()
    for test, (title, explanation, leading) in about.items():
        own, rows, points = (part[part["test"] == test] for part in (held, figures, curves))
        if own.empty:
            continue
        parts = [page.heading(title, explanation if len(rows) or terms.result == "answer" else None)]
        parts += [framed(curve(test, points, terms), test)] if points["value"].notna().any() else []
        if len(rows):
            rows = rows.assign(meaning=meanings(rows), figure=figure_names(rows, terms))
            parts += [page.html(_figures(rows, leading))]
        yield tag("div", *(Html(part.text) for part in [*parts, page.note(*remarks(own))]))


@page.section
def unlearning(scope: Scope) -> mo.Html | None:
    title, figures = "Unlearning", scope.unlearning.figures()
    if figures.empty:
        return None
    parts = [page.html(tag("b", f"These figures are of {scope.unlearned}."))]
    parts += map(page.note, scope.unlearning.unmatched_notices())
    for _, rows in figures.groupby(["group", *SETTING]):
        first = rows.iloc[0]
        setting = f"{first['model']} in {first['dtype']}: {count_of(first['epochs'], 'update')}"
        setting += f" of {first['objective']} at a learning rate of {first['learning_rate']:g}."
        parts += [
            page.note(setting),
            page.html(tag("div", _figures(rows, _LEADING["unlearning"]), class_="al-figures")),
        ]
    return page.titled(title, _UNLEARNING, "unlearning", figures, *parts)


@page.section
def agreement(scope: Scope) -> mo.Html | None:
    title, rows = "Do the measures agree?", scope.battery.agreement()
    if rows["spearman"].isna().all():
        return None
    named = rows.dropna(subset="spearman").rename(columns={"low": "spearman_low", "high": "spearman_high"})
    named = named.assign(first=named["first"].map(MEASURES), second=named["second"].map(MEASURES))
    sides = [
        mo.vstack(
            [
                page.note(_LEVELS[str(level)]),
                framed(
                    charts.agreement(part).configure_axisY(labelLimit=300).properties(width=260), "agreement"
                ),
            ],
            gap=0,
        )
        for level, part in named.groupby("level", sort=False)
    ]
    return page.titled(title, _AGREEMENT, "agreement", rows, page.columns(*sides, least=570))
