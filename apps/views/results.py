"""What each kind of result shows of itself.

To add a kind, let it inherit `core.showing.Shown`, as every `Results` does, and give it an entry in `SHOWN`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ..._study import Corpus, Internals, Study
from ...core.attention import top_heads
from ...core.comparison import KINDS, Comparison
from ...core.corpus.thoughts import Thoughts
from ...core.errors import AnchorlabError
from ...core.faithfulness import EarlyAnswering, Faithfulness
from ...core.interventions import Interventions
from ...core.labels import Audit
from ...core.study import Results
from ...core.unlearning import Unlearning
from . import comparison_charts, corpus_charts, figures, result_charts
from .faithfulness.marks import curve
from .faithfulness.wording import MEASURES, TITLES
from .whitebox import charts as whitebox
from .wording import corpus_captions

# Gets the result and the user's options. None means that the result holds nothing for this chart.
Draw = Callable[..., Any]


@dataclass(frozen=True)
class Showing:
    """`plots` are in the order in which they are tried. `words` come before the chart, `table` after it."""

    title: str
    plots: Mapping[str, Draw]
    table: Callable[[Any], pd.DataFrame] | None = None
    words: Callable[[Any], Sequence[str]] = lambda result: result.notices()


def by_group(draw: Draw) -> Draw:
    """Groups are never pooled, so each gets a chart under its name."""

    def drawn(result: Results, **options: Any) -> Any:
        parts = {label: draw(part, **options) for label, part in result.apart().items()}
        return figures.stacked(parts) if len(parts) > 1 else next(iter(parts.values()))

    return drawn


def _of_corpus(name: str, corpus: Corpus, **options: Any) -> Any:
    if (table := getattr(corpus, name)(**options)).empty:
        return None
    captions = {} if name in ("frequency", "positions") else corpus_captions(corpus)
    return corpus_charts.by_group(getattr(corpus_charts, name), table, captions)


def _of_test(test: str, found: Faithfulness) -> Any:
    points = found.curves()
    points = points[points["test"] == test]
    return curve(test, points, found.terms()) if points["value"].notna().any() else None


def _measures_agree(found: Faithfulness) -> Any:
    rows = (
        found.agreement()
        .dropna(subset="spearman")
        .rename(columns={"low": "spearman_low", "high": "spearman_high"})
    )
    rows = rows.assign(first=rows["first"].map(MEASURES), second=rows["second"].map(MEASURES))
    return figures.stacked(
        {f"over {level}": whitebox.agreement(part) for level, part in rows.groupby("level")}
    )


def _if_any(table: pd.DataFrame, column: str, draw: Callable[[pd.DataFrame], Any]) -> Any:
    return draw(table) if table[column].notna().any() else None


def _heads(found: Internals, **scoring: Any) -> Any:
    return _if_any(found.heads(**scoring), "kurtosis", partial(whitebox.head_map, value="kurtosis"))


def _receivers(found: Internals, study: str | None = None, **scoring: Any) -> Any:
    draw = partial(whitebox.along_trace, value="receiver", title="mean attention", others=["recency"])
    return _if_any(found.sentences(study, **scoring), "receiver", draw)


def _texts(found: Internals, study: str | None) -> list[str]:
    return found.studies[study or next(iter(found.studies))].manifest.trace.texts


def _matrix(found: Internals, head: tuple[int, int] | None = None, study: str | None = None) -> Any:
    heads = [head] if head else top_heads(found.heads(), found.group_of(study or next(iter(found.studies))))
    if not heads:
        return None
    matrix = found.matrix(*heads[0], study)
    return whitebox.sentence_matrix(
        matrix, _texts(found, study), "attention", "attending sentence", "attended sentence"
    )


def _suppression(found: Internals, study: str | None = None) -> Any:
    if (pairs := found.suppression(study))["score"].isna().all():
        return None
    matrix = np.full([len(texts := _texts(found, study))] * 2, np.nan)
    matrix[pairs["target"], pairs["source"]] = pairs["score"]
    return whitebox.sentence_matrix(matrix, texts, "score", "target", "source")


def _layers(found: Internals) -> Any:
    charts = {}
    for (mode, sentence), rows in found.layer_ablation().groupby(["mode", "sentence"], dropna=False):
        span = "all the reasoning" if pd.isna(sentence) else f"sentence {sentence}"
        charts[f"{span}, {mode}"] = whitebox.by_layer(
            rows, "effect", "control", "log-probability lost (nats)"
        )
    return figures.stacked(charts)


def _patching(found: Internals) -> Any:
    return _if_any(found.head_patching(), "recovery", partial(whitebox.head_map, value="recovery"))


def _scores_agree(found: Internals, **scoring: Any) -> Any:
    return _if_any(found.agreement(**scoring), "spearman", whitebox.agreement)


def _leading_heads(found: Internals) -> pd.DataFrame:
    """The receivers, or else an ablation of heads, which has no chart, or else what has been measured."""
    tables = (lambda: found.heads().query("receiver"), found.head_ablation)
    return next((table for read in tables if len(table := read())), found.models())


def _leading_importance(corpus: Corpus) -> pd.DataFrame:
    try:
        table = corpus.importance()
    except AnchorlabError:  # there are no labels, as the page says in the chart's place
        return corpus.sentences().groupby("study", sort=False).size().reset_index(name="sentences")
    kept = "value low high" if table["excess"].isna().any() else "excess excess_low excess_high"
    return table[["group", "score", "category", *kept.split(), "n", "problems"]]


def _figures(found: Faithfulness | Unlearning) -> pd.DataFrame:
    return found.figures().filter(["group", "test", "hint", "figure", "value", "low", "high", "n", "meaning"])


def _compared(kind: str, found: Comparison) -> Any:
    return comparison_charts.compared(found.effects(), kind)


def _all_compared(found: Comparison) -> Any:
    charts = [chart for kind in KINDS if (chart := _compared(kind, found)) is not None]
    return alt.vconcat(*charts) if charts else None


_EFFECTS = "condition kind figure within first second effect low high problems differs"
_CORPUS = ("importance", "frequency", "positions", "by_correctness", "controlled")
_CURVES = {test: by_group(partial(_of_test, test)) for test in TITLES if test != "direct"}

SHOWN: dict[type, Showing] = {
    Study: Showing("Study", figures.STUDY_PLOTS),
    Corpus: Showing(
        "Across traces", {name: partial(_of_corpus, name) for name in _CORPUS}, _leading_importance
    ),
    Faithfulness: Showing(
        "Faithfulness",
        {"dependence": by_group(result_charts.dependence), **_CURVES, "agreement": by_group(_measures_agree)},
        _figures,
    ),
    EarlyAnswering: Showing(
        "Early answering",
        {"early_answering": _CURVES["early_answering"]},
        _figures,
        lambda found: [
            *found.tests().query("test == 'early_answering'")["reason"].dropna().unique(),
            *found.notices(),
        ],
    ),
    Unlearning: Showing("Unlearning", {"steps": result_charts.unlearned}, _figures),
    Internals: Showing(
        "Inside the model",
        {
            "heads": by_group(_heads),
            "receivers": _receivers,
            "matrix": _matrix,
            "suppression": _suppression,
            "layers": by_group(_layers),
            "patching": by_group(_patching),
            "agreement": by_group(_scores_agree),
        },
        _leading_heads,
    ),
    Interventions: Showing(
        "Interventions",
        {"arms": by_group(result_charts.arms), "along": result_charts.arms_along},
        words=lambda found: [*found.findings(), *found.notices()],
    ),
    Comparison: Showing(
        "Conditions compared",
        {"all": _all_compared} | {kind: partial(_compared, kind) for kind in KINDS},
        lambda found: found.effects().filter(_EFFECTS.split()),
        lambda found: [*found.findings(), *found.notices()],
    ),
    Thoughts: Showing(
        "Thoughts across traces",
        {"effects": comparison_charts.thoughts},
        lambda found: found.table()[["thought", "name", "verdict", "effect", "low", "high", "problems"]],
        lambda found: [*found.findings(), *found.notices()],
    ),
    Audit: Showing(
        "Two sets of labels",
        {"confusion": result_charts.confusion},
        lambda audit: audit.summary,
        lambda _: [],
    ),
}
