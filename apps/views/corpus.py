"""The corpus page: each figure with its explanation and its table."""

from collections.abc import Callable
from functools import lru_cache

import marimo as mo
import pandas as pd

from ...core.corpus import Corpus
from .. import site
from . import corpus_charts as charts
from . import page
from .actions import download
from .markup import table as html_table
from .wording import corpus_notices, estimate

_FIGURES = {
    "frequency": ("How often each category occurs", "Its share of all sentences."),
    "positions": ("Where in a trace it occurs", "Its share of the sentences in each tenth of the traces."),
    "importance": (
        "Importance by category",
        "The size of a score, whatever its sign, per trace and then averaged. Noise adds to "
        "every bar, and most where the answer is open.",
    ),
    "by_correctness": (
        "Correct against incorrect traces",
        "The same, apart for traces that end right and wrong.",
    ),
    "controlled": (
        "Once position and prior answer entropy are controlled for",
        "Hollow: the mean over sentences. Filled: the mean at average "
        "position and entropy, by least squares.",
    ),
}


def corpus_controls() -> mo.ui.dictionary:
    entries = [entry for entry in site.current().peers().values() if not entry.error]
    mo.stop(not entries, page.no_studies())
    models = pd.Series([entry.model for entry in entries]).value_counts().index.tolist()
    recipes = {"ours": False, "as published": True}
    imported = not any(entry.rollouts for entry in entries)
    return mo.ui.dictionary(
        {
            "model": mo.ui.dropdown(models, value=models[0], label="Model", allow_select_none=False),
            "published": mo.ui.dropdown(
                recipes, value=list(recipes)[imported], label="Scores and recipe", allow_select_none=False
            ),
        }
    )


def corpus_page(model: str, published: bool) -> mo.Html:
    with page.explained():
        tables = _tables(site.current(), model, published, site.current().stamp())
    sentences = tables["sentences"]
    recipe = (
        "The published recipe drops sentences once the answer has settled, omits three "
        "categories, and takes each trace's median."
    )
    parts: list[object] = [
        page.note(
            f"{sentences['study'].nunique()} traces of {sentences['problem'].nunique()} problems. "
            "Intervals are 95%, from resampling problems; one problem gives none.",
            *[recipe] * published,
            *corpus_notices(sentences),
        )
    ]
    for name, (title, explanation) in _FIGURES.items():
        table = tables[name]
        chart = (
            getattr(charts, name)(table).properties(background="transparent")
            if len(table)
            else page.empty("These studies have no scores for this figure.")
        )
        parts += [_titled(title, explanation, name, table), chart]
    explanation = "R²: the share of the variance in a score's size that each explains."
    return mo.vstack(
        [
            *parts,
            _titled("What explains importance", explanation, "explained", tables["explained"]),
            _explained(tables["explained"]),
        ]
    )


@lru_cache(maxsize=8)
def _tables(shown: site.Site, model: str, published: bool, stamp: object) -> dict[str, pd.DataFrame]:
    paths = [path for path, entry in shown.peers().items() if entry.model == model]
    corpus = Corpus(paths, published=published)
    methods: list[Callable[[], pd.DataFrame]] = [
        getattr(corpus, name) for name in (*_FIGURES, "explained", "sentences")
    ]
    return {method.__name__: method() for method in methods}


def _titled(title: str, explanation: str, name: str, table: pd.DataFrame) -> mo.Html:
    return mo.hstack([page.heading(title, explanation), download(name, lambda: table)], align="center")


def _explained(table: pd.DataFrame) -> mo.Html:
    cells = table.assign(
        cell=[
            estimate(value, low, high, sign="")
            for value, low, high in table[["r_squared", "low", "high"]].to_numpy()
        ]
    )
    rows = [[score.replace("_", " "), *group["cell"]] for score, group in cells.groupby("score", sort=False)]
    return page.html(html_table(["Score", *cells["term"].unique()], rows))
