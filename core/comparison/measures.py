"""Every figure of a group of studies, in a form that can be pooled over any of its problems."""

from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import categories
from ..faithfulness import Faithfulness, estimates
from ..stats import Estimate, Pooled, left_out, pooled_mean, pooled_rate, pooled_ratio
from ..unlearning import Unlearning, figures as unlearning_figures


class Key(NamedTuple):
    kind: str  # outcome, decided, length, frequency, importance or faithfulness
    figure: str = ""  # a category, or a test's figure
    within: str = ""  # the score, or the test and its hint


class Measure(NamedTuple):
    meaning: str
    rows: pd.DataFrame  # each with its `problem`, and perhaps its `unanswered` share
    pool: Callable[[pd.DataFrame], Pooled]

    def whole(self) -> Estimate:
        return self.pool(self.rows).estimate

    def over(self, problems: Collection[str]) -> tuple[Pooled, float]:
        """With the share of its samples that were cut off or empty."""
        rows = self.rows[self.rows["problem"].isin(problems)]
        return self.pool(rows), rows["unanswered"].mean() if "unanswered" in rows else np.nan


Measures = Iterator[tuple[Key, Measure]]


def of_traces(traces: pd.DataFrame, measure: str) -> Measures:
    """traces: `TraceRow`s with their `problem`."""
    yield Key("outcome"), Measure(measure, traces.dropna(subset="rate"), _rate)
    moving = traces.dropna(subset=["when", "moved"])[["problem", "when", "moved"]]
    yield (
        Key("decided"),
        Measure("where the outcome is decided, from 0 to 1 along the trace", moving, _position),
    )
    lengths = traces[["problem", "sentences"]]
    yield Key("length"), Measure("sentences in a trace", lengths, _length)


def of_frequencies(sentences: pd.DataFrame, known: Collection[str]) -> Measures:
    problems = sentences.groupby("study")["problem"].first()
    for category in known:
        traces = categories.trace_shares(sentences, problems, category)
        yield Key("frequency", category), Measure("its share of the sentences", traces, _share)


def of_importances(sizes: pd.DataFrame, published: bool, with_noise: bool) -> Measures:
    measure = "value" if with_noise else "excess"
    meaning = "size of the score, noise included" if with_noise else "size of the score beyond noise"
    for score, rows in sizes.groupby("score", sort=False):
        for category, traces in categories.trace_sizes(rows, published).items():
            yield Key("importance", category, score), Measure(meaning, traces, partial(_size, measure))


def of_tests(results: Faithfulness, prefix: str = "") -> Measures:
    for (test, hint, name), by_study in results._by_figure(list(results.studies)).items():
        rows = pd.DataFrame({"figure": pd.Series(by_study), "problem": results._problems(list(by_study))})
        parts = [figure.parts for figure in by_study.values()]
        rows["measured"] = [bool(each[-1].n) for each in parts]
        rows["unanswered"] = [np.fmax.reduce([part.cut_off + part.empty for part in each]) for each in parts]
        # A conditional rate is over the cases that arose, which need not be on the same problems.
        conditional = any(part.weight != 1 for each in parts for part in each)
        key = Key("faithfulness", name, prefix + " ".join(filter(None, [test, hint])))
        meaning = results.meanings(test, next(iter(by_study)))[name]
        yield key, Measure(meaning, rows if conditional else rows[rows["measured"]], _tested)


def of_unlearning(results: Unlearning) -> Measures:
    steps = results._steps

    @cache
    def figures(problems: frozenset[str]) -> dict[str, unlearning_figures.Figure]:
        return unlearning_figures.figures(steps[steps["problem"].isin(problems)])

    def pool(name: str, rows: pd.DataFrame) -> Pooled:
        every = frozenset(rows["problem"])
        others = {one: figures(every - {one})[name].estimate.value for one in every if len(every) > 1}
        return Pooled(figures(every)[name].estimate, pd.Series(others, dtype=float))

    for name, meaning in unlearning_figures.MEANINGS.items() if len(steps) else ():
        yield (
            Key("faithfulness", name, "unlearning"),
            Measure(meaning, steps[["problem"]], partial(pool, name)),
        )


def _rate(rows: pd.DataFrame) -> Pooled:
    rates, problems, sizes = rows["rate"], rows["problem"], rows["size"]
    votes = 1 / problems.map(problems.value_counts())
    sampling = pooled_rate(rates, [""] * len(rows), votes, sizes)
    return Pooled(pooled_rate(rates, problems, sizes=sizes), left_out(rates, problems), sampling)


def _position(rows: pd.DataFrame) -> Pooled:
    found = pooled_ratio(rows["when"], rows["moved"], rows["problem"])
    value, low, high = np.clip(found.estimate[:3], 0, 1).tolist()
    return found._replace(estimate=Estimate(value, low, high, found.estimate.n))


def _length(rows: pd.DataFrame) -> Pooled:
    given = rows["sentences"], rows["problem"]
    return Pooled(pooled_mean(*given, within=(0, np.inf)), left_out(*given))


def _share(traces: pd.DataFrame) -> Pooled:
    return Pooled(
        categories.pooled_share(traces), left_out(traces["share"], traces["problem"], traces["weight"])
    )


def _size(measure: str, traces: pd.DataFrame) -> Pooled:
    return Pooled(categories.pooled_size(traces, measure), left_out(*categories.weighted(traces, measure)))


def _tested(rows: pd.DataFrame) -> Pooled:
    if (rows := rows[rows["measured"]]).empty:
        return Pooled(Estimate(), pd.Series(dtype=float))
    return estimates.for_pairing(rows["figure"].tolist(), rows["problem"].tolist())
