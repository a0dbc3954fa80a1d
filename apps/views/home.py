"""The list of studies."""

import re

import marimo as mo

from ...core.errors import count_of
from .. import orders, site
from ..site import Entry
from . import page
from .controls import Controls
from .markup import table, tag
from .place import Place

_MOST_SHOWN = 100
_ABOUT_EXAMPLES = (
    "Examples come with anchorlab, and are never pooled with your own studies. "
    "To study a question of your own, go to New run."
)
_HOLDINGS = {
    "published scores": ("published_scores",),
    "labels": ("labels",),
    "links": ("matches", "published_links"),
    "outcomes": ("outcomes",),
    "attention": ("sentence_attention", "suppression"),
    "faithfulness": ("faithfulness_tests",),
    "unlearning": ("unlearning_steps",),
}


def search_field(place: Place) -> Controls:
    controls = Controls(place)
    controls.text(
        "search", placeholder="Search by question, model or solution", full_width=True, debounce=200
    )
    return controls


def unfinished_note() -> mo.Html | None:
    if site.current().read_only or not (waiting := orders.unfinished()):
        return None
    said = f"{count_of(len(waiting), 'run')} did not finish. "
    return page.html(tag("div", said, page.link("Resume under New run.", "run"), class_="al-warning"))


def _matches(entry: Entry, word: str) -> bool:
    """At the start of a word. A question that asks which option is correct does not make its trace so."""
    whole = f"{entry.name} {entry.model} {entry.problem} {entry.question} {entry.solution}"
    text = entry.solution if word in ("correct", "incorrect") else whole
    return bool(re.search("(?<![a-z])" * word[0].isalpha() + re.escape(word), text.casefold()))


def study_list(search: str) -> mo.Html:
    paths = site.current().names().values()
    words, total = search.casefold().split(), len(paths)
    if not total:
        return page.no_studies()
    entries = site.current().entries(None if words else _MOST_SHOWN)
    found = [entry for entry in entries if all(_matches(entry, word) for word in words)]
    if not found:
        return page.empty("No study matches.")
    listing = table(
        ["Problem", "Model", "Solution", "Sentences", "Rollouts", "Also holds"],
        map(_row, found[:_MOST_SHOWN]),
    )
    matching = len(found) if words else total
    count = f"{matching:,} of {count_of(total, 'study', 'studies')}"
    if matching > _MOST_SHOWN:
        count += f"; search to see past the first {_MOST_SHOWN}"
    examples = any(map(site.current().is_example, paths))
    return mo.vstack(
        [page.html(tag("div", listing, class_="al-wide")), page.note(count, *[_ABOUT_EXAMPLES] * examples)]
    )


def _row(entry: Entry) -> list[object]:
    if entry.error:
        return [f"{entry.name}: {site.current().explain(entry.error)}", *[""] * 5]
    link = tag("a", entry.problem, href=page.url("trace", entry.name), target="_self", title=entry.name)
    held = [name for name, tables in _HOLDINGS.items() if set(tables) & set(entry.tables)]
    return [
        tag("span", link, tag("small", " example")) if entry.name.startswith("examples/") else link,
        entry.model,
        entry.solution,
        count_of(entry.sentences, "turn") if entry.whole_turns else entry.sentences,
        f"{entry.rollouts:,}" if entry.rollouts else "-",
        ", ".join(held),
    ]
