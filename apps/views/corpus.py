"""The corpus page: each figure with its explanation and its table."""

from functools import lru_cache

import marimo as mo
import pandas as pd

from ..._study import Corpus
from ...core.errors import count_of
from ...core.outcomes import Terms
from .. import site
from . import corpus_charts as charts, page
from .chart_frame import framed
from .controls import Controls
from .markup import table as html_table, tag
from .place import Place
from .pooling import listed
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


def corpus_controls(place: Place) -> Controls:
    entries = [entry for entry in site.current().peers().values() if not entry.error]
    mo.stop(not entries, page.no_studies())
    controls = Controls(place)
    controls.menu(
        "model", "Model", pd.Series([entry.model for entry in entries]).value_counts().index.tolist()
    )
    only_published = not any(entry.rollouts for entry in entries)
    controls.menu("published", "Scores and recipe", {"ours": False, "as published": True}, only_published)
    if outcomes := {name: name for entry in entries for name in entry.outcomes}:
        controls.menu("outcome", "Outcome", {"each study's own": None, **outcomes}, None)
    return controls


def read_corpus(model: str, published: bool, outcome: str | None = None) -> tuple[list[str], Tables]:
    """What to say of it, and its tables."""
    shown = site.current()
    with page.explained():
        notices, tables = _tables(shown, model, published, outcome, shown.stamp())
    unread = [entry.name for entry in shown.peers().values() if entry.error]
    left_out = [f"Left out as damaged: {listed(unread)}."] * bool(unread)
    return [_RECIPE] * published + notices + left_out, tables


def group_menu(place: Place, tables: Tables) -> Controls:
    """The largest group comes first."""
    controls = Controls(place)
    if len(groups := tables["sentences"]["group"].value_counts().index.tolist()) > 1:
        controls.menu("group", "Group", groups)
    return controls


def figures(tables: Tables, group: str | None = None) -> mo.Html:
    if group is not None:
        tables = {name: table[table["group"] == group] for name, table in tables.items()}
    traces, problems = tables["sentences"][["study", "problem"]].nunique()
    counts = f"{count_of(traces, 'trace')} of {count_of(problems, 'problem')}."
    parts: list[object] = [page.note(f"{counts} Intervals are 95%, over problems; one problem gives none.")]
    for name, (title, explanation) in _FIGURES.items():
        if len(table := tables[name]):
            chart = framed(getattr(charts, name)(_for_the_eye(table)), name)
            parts += [page.titled(title, explanation, name, table.drop(columns="measure"), chart)]
    if len(table := tables["explained"]):
        about, shown = (
            "R²: the share of the variance in that size which each explains.",
            _explained(_for_the_eye(table)),
        )
        parts += [
            page.titled("What explains importance", about, "explained", table.drop(columns="measure"), shown)
        ]
    if tables["frequency"].empty:
        parts += [page.note("The figures are by category. Label these studies on their Trace or Audit page.")]
    elif tables["importance"].empty:
        parts += [page.note("These studies have no scores, so there are no figures of importance.")]
    return mo.vstack(parts)


def _for_the_eye(table: pd.DataFrame) -> pd.DataFrame:
    """The published scores are all named for accuracy, also where they are changes in a rate of blackmail."""
    if "score" not in table:
        return table
    renamed = table["score"].str.replace("accuracy", "rate")
    return table.assign(score=table["score"].where(table["measure"] == Terms().measure, renamed))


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
    tables = {name: getattr(corpus, name)() for name in (*_FIGURES, "explained", "sentences")}
    # An action, such as blackmail, is neither right nor wrong.
    answering = [
        label for label, names in corpus.groups.items() if corpus.studies[names[0]].manifest.settings.boxed
    ]
    tables["by_correctness"] = tables["by_correctness"][tables["by_correctness"]["group"].isin(answering)]
    measures = corpus.measures()
    return named + corpus.notices(), {
        name: table.assign(measure=table["group"].map(measures)) for name, table in tables.items()
    }


def _explained(table: pd.DataFrame) -> mo.Html:
    shown = charts.leading(table, "r_squared")[0][["r_squared", "low", "high"]].to_numpy()
    cells = table.assign(cell=[estimate(value, low, high, sign="") for value, low, high in shown])
    rows = [[score.replace("_", " "), *group["cell"]] for score, group in cells.groupby("score", sort=False)]
    return page.html(tag("div", html_table(["Score", *cells["term"].unique()], rows), class_="al-wide"))
