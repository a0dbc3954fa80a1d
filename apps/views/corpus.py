"""The corpus page: each figure with its explanation and its table."""

from functools import lru_cache
from typing import Any, cast

import marimo as mo
import pandas as pd

from ..._study import Corpus
from .. import site
from . import corpus_charts as charts, page
from .markup import table as html_table
from .wording import corpus_captions, estimate

Tables = dict[str, pd.DataFrame]

_RECIPE = (
    "The published recipe drops sentences once the answer has settled, omits three categories, "
    "and takes each trace's median."
)
_FIGURES = {
    "frequency": ("How often each category occurs", "Its share of all sentences."),
    "positions": ("Where in a trace it occurs", "Its share of the sentences in each tenth of the traces."),
    "importance": (
        "Importance by category",
        "The size of a score, whatever its sign, less what chance alone gives with so many rollouts. "
        "It is 0 where nothing matters. Published scores cannot be corrected, and include the noise.",
    ),
    "by_correctness": (
        "Correct against incorrect traces",
        "The same, apart for traces that end right and wrong.",
    ),
    "controlled": (
        "Once position and prior answer entropy are controlled for",
        "The mean over sentences at average position and entropy, by least squares.",
    ),
}


def corpus_controls() -> mo.ui.dictionary:
    entries = [entry for entry in site.current().peers().values() if not entry.error]
    mo.stop(not entries, page.no_studies())
    models = pd.Series([entry.model for entry in entries]).value_counts().index
    recipes = {"ours": False, "as published": True}
    if not any(entry.rollouts for entry in entries):
        recipes = dict(reversed(recipes.items()))
    controls = {
        "model": page.menu(list(models), "Model"),
        "published": page.menu(recipes, "Scores and recipe"),
    }
    if outcomes := {name: name for entry in entries for name in entry.outcomes}:
        controls["outcome"] = page.menu({"each study's own": None, **outcomes}, "Outcome")
    return mo.ui.dictionary(cast("dict[str, Any]", controls))


def read_corpus(model: str, published: bool, outcome: str | None = None) -> tuple[list[str], Tables]:
    """What to say of it, and its tables."""
    with page.explained():
        notices, tables = _tables(site.current(), model, published, outcome, site.current().stamp())
    return [_RECIPE] * published + notices, tables


def group_menu(tables: Tables) -> mo.ui.dropdown | None:
    """The largest group comes first."""
    groups = list(tables["sentences"]["group"].value_counts().index)
    return page.menu(groups, "Group") if len(groups) > 1 else None


def figures(tables: Tables, group: mo.ui.dropdown | None) -> mo.Html:
    if group is not None:
        tables = {name: table[table["group"] == group.value] for name, table in tables.items()}
    counts = "{} traces of {} problems.".format(*tables["sentences"][["study", "problem"]].nunique())
    parts: list[object] = [page.note(f"{counts} Intervals are 95%, over problems; one problem gives none.")]
    for name, (title, explanation) in _FIGURES.items():
        chart = page.empty("These studies have no scores for this figure.")
        if len(table := tables[name]):
            chart = getattr(charts, name)(table).properties(background="transparent")
        parts += [page.titled(title, explanation, name, table, chart)]
    explanation = "R²: the share of the variance in that size which each explains."
    table = tables["explained"]
    parts += [page.titled("What explains importance", explanation, "explained", table, _explained(table))]
    return mo.vstack(parts)


@lru_cache(maxsize=8)
def _tables(
    shown: site.Site, model: str, published: bool, outcome: str | None, stamp: object
) -> tuple[list[str], Tables]:
    corpus = Corpus(
        [path for path, entry in shown.peers().items() if entry.model == model],
        published=published,
        outcome=outcome,
    )
    captions = corpus_captions(corpus).items()
    named = [f"{label}: " * (len(corpus.groups) > 1) + caption for label, caption in captions]
    return named + corpus.notices(), {
        name: getattr(corpus, name)() for name in (*_FIGURES, "explained", "sentences")
    }


def _explained(table: pd.DataFrame) -> mo.Html:
    shown = charts.leading(table, "r_squared")[0][["r_squared", "low", "high"]].to_numpy()
    cells = table.assign(cell=[estimate(value, low, high, sign="") for value, low, high in shown])
    rows = [[score.replace("_", " "), *group["cell"]] for score, group in cells.groupby("score", sort=False)]
    return page.html(html_table(["Score", *cells["term"].unique()], rows))
