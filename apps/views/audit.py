"""The audit page: two sets of labels against each other, and the verdicts on answers."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import marimo as mo
import pandas as pd

from ..._study import answers_given
from ...core.labels import CORRECTED, audit_labels, set_names
from ...core.outcomes import Terms
from ...core.study import correct, corrections
from ...raters.labels import label_notice
from .. import site
from ..opened import Opened
from . import page
from .job_panel import JobPanel
from .markup import facts, table, tag, typeset
from .palette import HELPS, category_colours, chip
from .wording import estimate

_MOST_SHOWN = 300


def label_controls(opened: Opened) -> mo.ui.dictionary:
    names = set_names(opened.study)
    if not names:
        return mo.ui.dictionary({})
    second = names[-2] if len(names) > 2 else CORRECTED
    return mo.ui.dictionary(
        {
            "first": page.menu(names, "Compare"),
            "second": page.menu(names, "with", second),
            "all": mo.ui.checkbox(label="in every study that has both"),
        }
    )


def label_audit(opened: Opened, choices: Mapping[str, Any]) -> mo.Html:
    if not choices:
        return page.empty(
            "This study has no labels. Label it with two raters to compare them:",
            "anchorlab label STUDY --rater NAME",
        )
    first, second, shown = choices["first"], choices["second"], site.current()
    peers = shown.peers(opened.study.path).values() if choices["all"] else []
    among = [shown.open(entry.name) for entry in peers if "labels" in entry.tables] or [opened]
    among = [each for each in among if {first, second} <= set(set_names(each.study))]
    found = audit_labels([each.study for each in among], first, second)
    summary = found.summary.iloc[0]
    figures = {"Sentences with both labels": f"{summary['n']:,.0f}"}
    for title, name in [("Agreement", "agreement"), ("Cohen's kappa (0 is chance, 1 is perfect)", "kappa")]:
        figures[title] = estimate(summary[name], summary[f"{name}_low"], summary[f"{name}_high"], sign="")
    differences = found.differences.assign(
        study=found.differences["study"].map({str(each.study.path): each.name for each in among})
    )
    colours = category_colours([*opened.categories, *found.confusion["first"]])
    rows = [
        [
            tag("a", index, href=page.url("trace", name, sentence=index), target="_self", title=name),
            typeset(text),
            chip(a, colours[a]),
            chip(b, colours[b]),
        ]
        for name, index, text, a, b in differences.head(_MOST_SHOWN).itertuples(index=False, name=None)
    ]
    listing = (
        page.html(tag("div", table(["", "Sentence", first, second], rows), class_="al-scroll"))
        if rows
        else page.empty("They agree on every sentence.")
    )
    count = page.note(
        f"They differ on {len(differences)} sentences"
        + f"; the first {_MOST_SHOWN} are shown" * (len(differences) > _MOST_SHOWN)
        + ". Follow a number to correct its label."
    )
    notices = page.note(*filter(None, map(label_notice, (first, second))))
    right = mo.vstack([listing, page.row(count, page.download("differences", lambda: differences))])
    sides = mo.hstack([confusion_chart(found.confusion, first, second), right], widths=[2, 3], gap=2)
    return mo.vstack([page.html(facts(figures, "al-card al-facts")), sides, notices])


def confusion_chart(cells: pd.DataFrame, first: str, second: str) -> alt.LayerChart:
    order, spaced = cells["first"].unique().tolist(), "replace(datum.label, /_/g, ' ')"
    base = alt.Chart(cells).encode(
        alt.X("second:N", sort=order, title=second, axis=alt.Axis(labelExpr=spaced, labelAngle=-40)),
        alt.Y("first:N", sort=order, title=first, axis=alt.Axis(labelExpr=spaced)),
    )
    shades = base.mark_rect(color=HELPS).encode(
        alt.Opacity("count:Q", scale=alt.Scale(type="sqrt", range=[0, 0.7]), legend=None)
    )
    counts = base.transform_filter("datum.count > 0").mark_text(color="currentColor").encode(text="count:Q")
    return (shades + counts).properties(width=alt.Step(34), height=alt.Step(34), background="transparent")


def answer_table(opened: Opened) -> mo.Html:
    study = opened.study
    verdicts = answers_given(study).fillna({"decided_by": "the method that drew it"})
    own = corrections(study, "answer")
    terms = Terms.of(study.manifest)
    if verdicts.empty:
        return page.empty(f"This study has no {terms.result}s.")
    header = [terms.result.capitalize(), "Given", "Counts as", terms.name or "Success", "Decided by"]
    rows = [
        [
            row.answer,
            row.n,
            row.group,
            "yes" if row.group == study.manifest.target else "",
            f"you (was {row.judged}, by {row.decided_by})" if row.answer in own else row.decided_by,
        ]
        for row in verdicts.head(_MOST_SHOWN).itertuples()
    ]
    return page.html(tag("div", table(header, rows), class_="al-scroll"))


def answer_controls(opened: Opened, panel: JobPanel) -> mo.ui.dictionary:
    study, target = opened.study, opened.study.manifest.target
    given = answers_given(study)
    answers = [answer for answer in given["answer"] if answer != target]
    if not site.current().can_change(study) or not answers:
        return mo.ui.dictionary({})

    def save(withdraw: bool) -> None:
        answer, same_as = controls["answer"].value, controls["same_as"].value
        same_as = None if withdraw else answer if same_as == "" else same_as
        panel.correct(answer, lambda: correct(study, "answer", "", answer, same_as), study)

    result = Terms.of(study.manifest).result
    others = {name: name for name in [*filter(None, [target]), *given["group"]]} | {
        f"(no other {result})": ""
    }
    controls: Any = mo.ui.dictionary(
        {
            "answer": page.menu(answers, f"The {result}"),
            "same_as": page.menu(others, "is the same as"),
            "save": mo.ui.button(label="Correct", on_change=lambda _: save(withdraw=False)),
            "withdraw": mo.ui.button(
                label="Withdraw its correction", on_change=lambda _: save(withdraw=True)
            ),
        }
    )
    return controls
