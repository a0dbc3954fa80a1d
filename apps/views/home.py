"""The list of studies."""

import marimo as mo

from .. import site
from ..site import Entry
from . import page
from .markup import table, tag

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


def study_list(search: str) -> mo.Html:
    paths = site.current().names().values()
    words, total = search.lower().split(), len(paths)
    if not total:
        return page.no_studies()
    entries = site.current().entries(None if words else _MOST_SHOWN)
    found = [
        entry
        for entry in entries
        if all(
            word in f"{entry.name} {entry.model} {entry.problem} {entry.solution}".lower() for word in words
        )
    ]
    if not found:
        return page.empty("No study matches.")
    listing = table(
        ["Problem", "Model", "Solution", "Sentences", "Rollouts", "Also holds"],
        map(_row, found[:_MOST_SHOWN]),
    )
    matching = len(found) if words else total
    count = f"{matching:,} of {total:,} studies"
    if matching > _MOST_SHOWN:
        count += f"; search to see past the first {_MOST_SHOWN}"
    examples = any(map(site.current().is_example, paths))
    return mo.vstack([page.html(listing), page.note(count, *[_ABOUT_EXAMPLES] * examples)])


def _row(entry: Entry) -> list[object]:
    if entry.error:
        return [f"{entry.name}: {site.current().explain(entry.error)}", *[""] * 5]
    link = tag("a", entry.problem, href=page.url("trace", entry.name), target="_self", title=entry.name)
    held = [name for name, tables in _HOLDINGS.items() if set(tables) & set(entry.tables)]
    return [
        tag("span", link, tag("small", " example")) if entry.name.startswith("examples/") else link,
        entry.model,
        entry.solution,
        f"{entry.sentences} turns" if entry.whole_turns else entry.sentences,
        f"{entry.rollouts:,}" if entry.rollouts else "-",
        ", ".join(held),
    ]
