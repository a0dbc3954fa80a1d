"""The Findings page: what one condition's traces show, how another's differ, and the thoughts in them."""

from collections import defaultdict
from functools import lru_cache
from os.path import commonpath
from pathlib import Path

import marimo as mo

from ..._study import Corpus
from ..._thoughts import thoughts
from ...core.comparison import Claim, Comparison, Group, groups_of
from ...core.errors import Unavailable, count_of
from ...core.progress import Progress
from .. import site
from . import page, sections
from .chart_frame import framed
from .controls import Controls
from .job_panel import JobPanel, button
from .markup import Html, tag, typeset
from .place import Place
from .report import listing

Shown = tuple[list[Group], sections.Section, str | None]  # and the outcome


def controls(place: Place) -> Controls:
    conditions = _conditions(site.current())
    mo.stop(not conditions, page.no_studies())
    titles = {f"{name}: {count_of(len(paths), 'trace')}": key for key, (name, paths) in conditions.items()}
    found = Controls(place)
    found.menu("condition", "Condition", titles)
    if len(titles) > 1:
        found.menu("against", "Against", {"nothing": None, **titles}, None)
    if outcomes := {name: name for entry in site.current().peers().values() for name in entry.outcomes}:
        found.menu("outcome", "Outcome", {"each study's own": None, **outcomes}, None)
    return found


def read(condition: str, against: str | None = None, outcome: str | None = None) -> Shown:
    keys = (against, condition) if against and against != condition else (condition,)
    with page.explained():
        return _read(site.current(), keys, outcome, site.current().stamp())


def opening(shown: Shown) -> mo.Html:
    return _section(shown[1])


def thoughts_button(shown: Shown, panel: JobPanel) -> mo.ui.button | None:
    def work(progress: Progress) -> None:
        thoughts({group.name: group.studies for group in shown[0]}, outcome=shown[2], progress=progress)

    return None if site.current().read_only else button(panel, "Find thoughts", work, site.current().folder)


@page.section
def recurring(shown: Shown, offer: mo.ui.button | None) -> mo.Html:
    groups, _, outcome = shown
    try:
        found = thoughts({group.name: group.studies for group in groups}, outcome=outcome, stored=True)
    except Unavailable:
        if offer is None:
            return page.note("Nobody has looked for recurring thoughts in these traces.")
        count = sum(group.traces["rollouts"].sum() + len(group.sentences) for group in groups)
        about = "Sentences that mean the same in several traces, and what each does to the outcome."
        quote = page.note(f"It embeds up to {count_of(count, 'sentence')}, and draws no rollouts.")
        return mo.vstack([page.heading("Thoughts", about), page.row(offer, quote)])
    return _section(sections.of_thoughts(found, groups))


def _conditions(shown: site.Site) -> dict[str, tuple[str, list[Path]]]:
    """The studies that were made alike, under their folder's or their model's name. The most come first."""
    alike, models = defaultdict(list), {}
    for path, entry in shown.peers().items():
        if not entry.error:
            alike[entry.setup[:8]].append(path)
            models[entry.setup[:8]] = entry.model
    folders = {key: Path(commonpath([path.parent for path in paths])).name for key, paths in alike.items()}
    coded = {key: f"{model} {key[:4]}" for key, model in models.items()}
    names = next(each for each in (folders, models, coded) if len(set(each.values())) == len(each))
    return {key: (names[key], alike[key]) for key in sorted(alike, key=lambda key: -len(alike[key]))}


@lru_cache(maxsize=8)
def _read(shown: site.Site, keys: tuple[str, ...], outcome: str | None, stamp: object) -> Shown:
    groups, left_out = [], []
    for name, paths in map(_conditions(shown).__getitem__, keys):
        group, *others = sorted(groups_of(Corpus(paths, outcome=outcome)), key=lambda g: -len(g.studies))
        group.name = name
        groups.append(group)
        if count := sum(len(other.studies) for other in others):
            left_out += [f"Left out of {name}, as they cannot be pooled with it: {count_of(count, 'trace')}."]
    section = sections.of_comparison(Comparison(groups)) if groups[1:] else sections.of_group(groups[0])
    section.notices = [*left_out, *section.notices]
    return groups, section, outcome


def _section(section: sections.Section) -> mo.Html:
    shown = site.current()
    names = {str(path): name for name, path in shown.names().items()}
    claims = tag("ul", *(_claim(claim, names) for claim in section.claims), class_="al-claims")
    parts: list[object] = [page.heading(section.title), page.html(claims)]
    parts += [page.note(*map(shown.explain, section.notices), sections.KEY)]
    parts += [framed(chart, name) for name, chart in section.charts.items() if chart is not None]
    for name, rows in section.tables.items():
        if len(rows := rows.replace({"study": names})):
            save = mo.as_html(page.download(name, rows.copy))
            parts += [page.folded(f"Table of {name}", save, *map(page.html, listing(rows)))]
    return mo.vstack(parts)


def _claim(claim: Claim, names: dict[str, str]) -> Html:
    examples = [
        tag(
            "li",
            tag(
                "a",
                f"{names[each.study]}, sentence {each.sentence}",
                href=page.url("trace", names[each.study], sentence=each.sentence),
                target="_self",
                class_="al-link",
            ),
            f"{f' ({each.note})' * bool(each.note)}: ",
            typeset(each.text),
        )
        for each in claim.examples
    ]
    return tag("li", claim.text, tag("ul", *examples) if examples else None)
