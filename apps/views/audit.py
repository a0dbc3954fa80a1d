"""The audit page: two sets of labels against each other, and the verdicts on answers."""

import marimo as mo
import pandas as pd

from ..._study import answers_given
from ...core.errors import count_of
from ...core.labels import CORRECTED, audit_labels, find_label_set, labels, set_names
from ...core.outcomes import Terms
from ...core.study import correct, corrections
from ...raters.labels import label_notice
from .. import site
from ..opened import Opened
from . import page
from .controls import Controls
from .job_panel import JobPanel
from .markup import Html, facts, table, tag, typeset
from .palette import HELPS, category_colours, chip
from .place import Place
from .wording import estimate

_MOST_SHOWN = 300


def label_controls(place: Place, opened: Opened) -> Controls:
    names, controls = set_names(opened.study), Controls(place)
    if names:
        controls.menu("first", "Compare", names, names[0])
        controls.menu("second", "with", names, names[-2] if len(names) > 2 else CORRECTED)
        controls.checkbox("all", "in every study that has both")
    return controls


@page.section
def label_audit(opened: Opened, choices: Controls) -> mo.Html:
    shown = site.current()
    if not choices.elements:
        command = "" if shown.can_change(opened.study) else ": anchorlab label STUDY --rater NAME"
        return page.note(f"This study has no labels. Two raters' labels can be compared here{command or '.'}")
    first, second = choices["first"], choices["second"]
    peers = shown.peers(opened.study.path).values() if choices["all"] else []
    among = [shown.open(entry.name) for entry in peers if "labels" in entry.tables] or [opened]
    among = [each for each in among if {first, second} <= set(set_names(each.study))] or [opened]
    found = audit_labels([each.study for each in among], first, second)
    summary, lacking = found.summary.iloc[0], page.warning(*_failures(among, first, second))
    if not summary["n"]:
        return mo.vstack([lacking, page.note("No sentence has both labels, so there is nothing to compare.")])
    if found.differences.empty and all(_same_set(each, first, second) for each in among):
        same = "Both are one rater's labels, uncorrected. Label with another rater to have two to compare."
        return mo.vstack([lacking, page.note(same)])

    figures = {
        "Studies": len(among) if choices["all"] else None,
        "Sentences with both labels": f"{summary['n']:,.0f}",
    }
    for title, name in [("Agreement", "agreement"), ("Cohen's kappa (0 is chance, 1 is perfect)", "kappa")]:
        figures[title] = estimate(summary[name], summary[f"{name}_low"], summary[f"{name}_high"], sign="")
    differences = found.differences.assign(
        study=found.differences["study"].map({str(each.study.path): each.name for each in among})
    )
    colours = category_colours([*opened.categories, *found.confusion["first"]])
    sides = page.columns(
        page.html(confusion_table(found.confusion, first, second)),
        _differences(differences, colours, first, second),
    )
    notices = page.note(*filter(None, map(label_notice, dict.fromkeys((first, second)))))
    return mo.vstack([lacking, page.html(facts(figures, "al-card al-facts")), sides, notices])


def _same_set(opened: Opened, *names: str) -> bool:
    return len({find_label_set(opened.study, None if name == CORRECTED else name) for name in names}) == 1


def _failures(among: list[Opened], *names: str) -> list[str]:
    """Of each rater that left sentences without a label."""
    lines = {}
    for name in names:
        sets = [
            (each.study, find_label_set(each.study, None if name == CORRECTED else name)) for each in among
        ]
        rows = pd.concat(labels(study, held, corrected=name == CORRECTED) for study, held in sets if held)
        if len(failed := rows[rows["category"].isna()]):
            why = "".join(f": {error.rstrip('.')}" for error in failed["error"].dropna()[:1])
            count = f"{len(failed):,} of {count_of(len(rows), 'sentence')}"
            lines[rows["rater"].iloc[0]] = f"{rows['rater'].iloc[0]} gave no label for {count}{why}."
    return list(lines.values())


def _differences(differences: pd.DataFrame, colours: dict[str, str], first: str, second: str) -> mo.Html:
    if differences.empty:
        return page.note("They agree on every sentence that both labelled.")
    rows = [
        [
            tag("a", index, href=page.url("trace", name, sentence=index), target="_self", title=name),
            tag("div", typeset(text), class_="al-prose"),
            chip(a, colours[a]),
            chip(b, colours[b]),
        ]
        for name, index, text, a, b in differences.head(_MOST_SHOWN).itertuples(index=False, name=None)
    ]
    count = page.note(
        f"They differ on {count_of(len(differences), 'sentence')}"
        + f"; the first {_MOST_SHOWN} are shown" * (len(differences) > _MOST_SHOWN)
        + ". Follow a number to correct its label."
    )
    listing = page.html(tag("div", table(["", "Sentence", first, second], rows), class_="al-scroll"))
    return mo.vstack([listing, page.row(count, page.download("differences", lambda: differences))])


def confusion_table(cells: pd.DataFrame, first: str, second: str) -> Html:
    """A table and no chart, so that its figures take the page's own colour."""
    counts = cells.pivot_table("count", "first", "second", "sum", sort=False)
    most = max(counts.to_numpy().max(), 1)

    def cell(count: int) -> Html:
        shade = f"background:color-mix(in srgb, {HELPS} {55 * (count / most) ** 0.5:.0f}%, transparent)"
        return tag("div", f"{count:,}" if count else "", style=shade)

    names = [tag("span", name.replace("_", " ")) for name in counts.columns]
    rows = [[str(name).replace("_", " "), *map(cell, row)] for name, row in counts.iterrows()]
    caption = tag("small", f"Rows are by {first}, and columns by {second}.")
    return tag("div", table(["", *names], rows), caption, class_="al-confusion")


@page.section
def answer_table(opened: Opened) -> mo.Html | None:
    study = opened.study
    verdicts = answers_given(study).fillna({"decided_by": "the method that drew it"})
    own, terms = corrections(study, "answer"), Terms.of(study.manifest)
    if verdicts.empty:
        return None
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
    about = terms.reworded("Scores count answers by these groups. Corrections win over them.")
    title = page.heading(f"Verdicts on {terms.result}s", about)
    return mo.vstack([title, page.html(tag("div", table(header, rows), class_="al-scroll"))])


def answer_controls(place: Place, opened: Opened, panel: JobPanel) -> Controls:
    study, target = opened.study, opened.study.manifest.target
    given, controls = answers_given(study), Controls(place.drafts("answers", opened.name))
    answers = [answer for answer in given["answer"] if answer != target]
    if not site.current().can_change(study) or not answers:
        return controls
    result = Terms.of(study.manifest).result

    def save(withdraw: bool) -> None:
        answer, same_as = controls["answer"], controls["same_as"]
        what = f"{answer} is the same as {same_as or f'no other {result}'}"
        what = f"{answer} is as it was judged" if withdraw else what
        value = None if withdraw else same_as or answer
        panel.correct(what, lambda: correct(study, "answer", "", answer, value), study)

    # A group that a correction has just merged into another stays on offer.
    others = {name: name for name in [*filter(None, [target]), *given["group"], *given["judged"]]}
    controls.menu("answer", f"The {result}", answers)
    controls.menu("same_as", "is the same as", others | {f"(no other {result})": ""})
    controls.elements |= {
        "save": mo.ui.button(label="Correct", on_change=lambda _: save(withdraw=False)),
        "withdraw": mo.ui.button(label="Withdraw its correction", on_change=lambda _: save(withdraw=True)),
    }
    return controls
