"""What one group of studies shows on its own."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from ..corpus import categories
from ..errors import count_of
from ..faithfulness import DEPENDENCE
from ..stats import Estimate, among, written, written_rate
from .claims import Claim, spaced, strongest
from .group import Group
from .measures import Key

_MOST = 3  # contrasts in words


class Summary:
    def __init__(self, group: Group) -> None:
        self.group = group

    @cached_property
    def figures(self) -> pd.DataFrame:
        """One row per figure that a comparison would have."""
        group = self.group
        known = group.labelled["category"].value_counts().index.tolist()
        rows = [
            (*(part or None for part in key), *measure.whole(), measure.meaning)
            for key, measure in group.measures(known, not group.has_excess).items()
            if len(measure.rows)
        ]
        columns = [*Key._fields, "value", "low", "high", "problems", "meaning"]
        return pd.DataFrame(rows, columns=columns).dropna(subset="value").reset_index(drop=True)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        if (sizes := self.group.sizes).empty:
            return pd.DataFrame(columns=categories.CONTRASTS)
        return categories.contrasts(sizes, self.group.corpus._published, ())

    def claims(self) -> list[Claim]:
        return [*self._of_outcome(), *self._of_categories(), *self._of_tests()]

    def _rows(self, kind: str) -> pd.DataFrame:
        return self.figures[self.figures["kind"] == kind]

    def _of_outcome(self) -> Iterator[Claim]:
        group, judged = self.group, self.group.traces["anchors"].dropna()
        for row in self._rows("outcome").itertuples():
            rate, low, high = (
                written_rate(each, group.terms.graded) for each in (row.value, row.low, row.high)
            )
            over, ends = count_of(row.problems, "problem"), f" [{low}, {high}]" * bool(pd.notna(row.low))
            yield Claim(f"Before any reasoning, {row.meaning} is {rate}{ends}, over {over}.")
        if len(judged):
            anchored = group.traces["problem"][judged.index[judged > 0]]
            yield Claim(
                f"An anchor, a sentence at which the outcome clearly changes, is found in "
                f"{len(anchored):,} of {count_of(len(judged), 'trace')}.",
                strongest(group, anchored),
            )
        for row in self._rows("decided").itertuples():
            ends = f" [{row.low:.0%}, {row.high:.0%}]" * bool(pd.notna(row.low))
            yield Claim(
                f"The outcome is decided {row.value:.0%}{ends} of the way through the trace.",
                strongest(group),
            )

    def _of_categories(self) -> Iterator[Claim]:
        group, score = self.group, self.group.scores[0]
        if group.labelled.empty:
            yield Claim("The sentences have no categories yet: `anchorlab label` gives them.")
        rows = self._rows("importance").query("within == @score").sort_values("value", ascending=False)
        if rows.empty:
            return
        tested = f"allowing for the {len(rows)} tested"
        found = [
            (row.figure, Estimate(row.value, row.low, row.high, row.problems)) for row in rows.itertuples()
        ]
        clear = [(name, each) for name, each in found if group.has_excess and among(each, len(rows)).low > 0]
        for name, each in clear:
            yield Claim(
                f"Sentences of {spaced(name)} move the outcome by {written(*each[:3], digits=3)} "
                f"more than noise does, over {count_of(each.n, 'problem')}, and that holds when {tested}.",
                strongest(group, category=name),
            )
        if not clear:
            name, each = found[0]
            doubt = f"No category clearly moves the outcome more than noise does, {tested}."
            doubt = doubt if group.has_excess else "Published scores cannot be told from their noise."
            yield Claim(
                f"{doubt} The largest {spaced(score)} score{', less its noise,' * group.has_excess} is that "
                f"of {spaced(name)}: {written(*each[:3], digits=3)}.",
                strongest(group, category=name),
            )
        pairs = self.contrasts.query("score == @score").dropna(subset="low")
        for row in pairs[pairs["differs"]].nlargest(_MOST, "joint_low").itertuples():
            gap = written(row.effect, row.low, row.high, digits=3)
            gap += "" if group.has_excess else ", noise included,"
            yield Claim(
                f"Within a trace, {spaced(row.category)} scores {gap} above {spaced(row.other)}, "
                f"which holds when allowing for {count_of(len(pairs), 'pair')}.",
                strongest(group, category=row.category),
            )
        if len(pairs) and not pairs["differs"].any():
            yield Claim(
                f"No category clearly outweighs another, allowing for {count_of(len(pairs), 'pair')}."
            )

    def _of_tests(self) -> Iterator[Claim]:
        leading = {*DEPENDENCE.items(), ("unlearning", "ff_soft_over_control")}
        for row in self._rows("faithfulness").itertuples():
            test = row.within.removeprefix("resampled ")
            if (test, row.figure) in leading or (
                test.startswith("hint") and row.figure in ("shift", "admits")
            ):
                yield Claim(
                    f"In the test “{spaced(row.within)}”, “{spaced(row.figure)}” ({row.meaning}) is "
                    f"{written(row.value, row.low, row.high)}, over {count_of(row.problems, 'problem')}."
                )
