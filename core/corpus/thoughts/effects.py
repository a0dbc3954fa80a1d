"""Pooling the studies' tallies: thoughts are chosen on one half of the problems, and judged on the other.

The first half gives the thoughts' order, and the 3 to 20 that are chosen for testing. A thought is
"confirmed" if it was chosen and its interval, widened for the number of tests, excludes 0 on the side that
was foretold. With under ten problems there are no halves, and only a described thought can be confirmed.

A replacement that states the answer is left out of every effect, but one that only implies it is not caught.
An import without rollouts gives the mean published counterfactual score instead. Where too few replacements
have a thought, its `basis` is the trace's own sentences, and it must then also stand out from the trace's
others.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...outcomes import UNANSWERED, rests_on_cut_off
from ...stats import Estimate, Floats, Z, among, named, pooled_mean, pooled_rate
from .tallies import BASES, Flags

LEAST = 5  # problems that must measure a thought to confirm it
_LEAST_TO_CHOOSE = 3
_FEWEST_CHOSEN, _MOST_CHOSEN = 3, 20
# A study in which about so many rollouts have the thought gets half a vote. A whole vote for a single
# rollout would drown the others in its noise, and votes by count would let one problem decide.
_HALF_VOTE = 10

CONFIRMED, UNCONFIRMED, NOT_CHOSEN = "confirmed", "not confirmed", "not chosen"
TOO_FEW, STATES, PUBLISHED, UNMEASURED = "too few problems", "states the answer", "published", "unmeasured"


class Pool:
    """`tallies` are [studies, thoughts], in the order of `studies`.

    Those have their `condition`, `problem`, `size` and how the outcome is `known`, whether they are `pooled`
    in the effects, and whether they are `held` out for measuring. With no halves, all of them are.
    """

    def __init__(self, studies: pd.DataFrame, tallies: Mapping[str, Floats], foretold: bool) -> None:
        """Thoughts are `foretold` if the user described them, and so need no choosing."""
        self._studies, self._tallies, self._foretold = studies, tallies, foretold
        self._problems = pd.factorize(studies["problem"])[0]
        pooled, self._held = studies["pooled"].to_numpy(bool), studies["held"].to_numpy(bool)
        self._measuring, self._choosing = pooled & self._held, pooled & ~self._held
        self._published = (studies["known"] == PUBLISHED).to_numpy(bool)

    def judged(self) -> pd.DataFrame:
        """One row per thought, under its number, the best first."""
        rows = [self._candidate(thought) for thought in range(self._tallies["share"].shape[1])]
        order = sorted(range(len(rows)), key=lambda thought: rows[thought]["rank"])
        chosen = [thought for thought in order if rows[thought]["verdict"] == NOT_CHOSEN]
        if not self._foretold:
            clear = sum(rows[thought]["rank"][0] < 0 for thought in chosen)
            chosen = chosen[: min(max(clear, _FEWEST_CHOSEN), _MOST_CHOSEN)]
        measured = sum(row["estimate"].n > 0 for row in rows)
        for thought, row in enumerate(rows):
            row["tests"] = len(chosen) if thought in chosen else measured
            estimate = _widened(row["estimate"], row["tests"])
            if thought in chosen:
                row["verdict"] = CONFIRMED if self._holds(thought, row, estimate) else UNCONFIRMED
            row |= dict(zip(["effect", "low", "high", "problems"], estimate, strict=True))
            row["confirmed"] = row["verdict"] == CONFIRMED
            row["rests_on_cut_off"] = bool(
                rests_on_cut_off(estimate.low, estimate.high, sum(row[name] for name in UNANSWERED))
            )
        place = {
            CONFIRMED: 0,
            UNCONFIRMED: 1,
            NOT_CHOSEN: 2,
            TOO_FEW: 3,
            PUBLISHED: 3,
            STATES: 4,
            UNMEASURED: 4,
        }
        order.sort(key=lambda thought: place[rows[thought]["verdict"]])
        return pd.DataFrame([rows[thought] for thought in order], order)

    def by_condition(self, judged: pd.DataFrame) -> pd.DataFrame:
        """One row per thought and condition. A `difference` is from the first one, paired by problem."""
        studies, problems, found = self._studies, self._problems, list[dict[str, Any]]()
        members = {name: (studies["condition"] == name).to_numpy() for name in studies["condition"].unique()}
        first, sizes = next(iter(members.values())), studies["size"].to_numpy(float)
        for thought, row in judged.iterrows():
            shares, sentences = (self._tallies[name][:, thought] for name in ("share", "sentences"))
            for condition, some in members.items():
                share = pooled_rate(shares[some], problems[some], sizes[some], sizes=np.inf)
                traces = pooled_rate(sentences[some] > 0, problems[some])
                difference = Estimate()
                if some is not first:
                    gaps = self._by_problem(shares, some) - self._by_problem(shares, first)
                    difference = pooled_mean(gaps, range(len(gaps)))
                basis = BASES[1] if self._published[some].all() else row["basis"]
                effect = self._effect(thought, basis, some & self._held)
                found.append(
                    {"thought": thought, "condition": condition}
                    | dict(zip(["share", "low", "high", "problems"], share, strict=True))
                    | named("traces", traces)
                    | named("difference", _widened(difference, len(judged) * (len(members) - 1)))
                    | named("effect", _widened(effect, max(row["tests"], 1) * len(members)))
                    | {"effect_problems": effect.n}
                )
        return pd.DataFrame(found)

    def _candidate(self, thought: int) -> dict[str, Any]:
        """Only `rank` and `sign` rest on outcomes, and those on the choosing half's, if there is one."""
        halves = self._choosing.any()
        counts = {
            basis: [self._count(thought, basis, some) for some in (self._measuring, self._choosing)]
            for basis in BASES
        }
        enough = {
            basis: held >= LEAST and (self._foretold or other >= _LEAST_TO_CHOOSE)
            for basis, (held, other) in counts.items()
        }
        # The trace's own sentences are the weaker evidence, as nothing but the model's choice put them there.
        basis = max(BASES, key=lambda basis: np.inf if enough[basis] else sum(counts[basis]))
        estimate = self._effect(thought, basis, self._measuring)
        first = self._effect(thought, basis, self._choosing) if halves else estimate
        everywhere = {
            name: self._tallies[name][:, thought] for name in ("share", "states_answer", "sentences")
        }
        share = everywhere["share"].sum()
        verdicts = {
            STATES: everywhere["states_answer"].sum() > share / 2,
            UNMEASURED: not estimate.n and not first.n,
            PUBLISHED: self._published[self._measuring].any(),
            TOO_FEW: not enough[basis],
            NOT_CHOSEN: True,
        }
        margin = max(first.high - first.value, first.value - first.low)
        sure, clarity = np.nan_to_num([abs(first.value) - margin, abs(first.value) / margin]).clip(0).tolist()
        own = {
            name: self._tallies[f"{basis}_{name}"][self._measuring, thought] for name in ("n", *UNANSWERED)
        }
        votes, problems = self._votes(thought, basis, self._measuring), self._problems[self._measuring]
        return {
            "verdict": next(verdict for verdict, holds in verdicts.items() if holds),
            "basis": basis,
            "estimate": estimate,
            "rank": (-sure, -clarity, -share),
            "sign": np.sign(first.value),
            "rollouts": own["n"].sum(),
            "sentences": int(everywhere["sentences"].sum()),
            "seen_in": len(set(self._problems[everywhere["share"] > 0])),
            **{name: pooled_mean(own[name], problems, votes).value for name in UNANSWERED},
        }

    def _holds(self, thought: int, row: Mapping[str, Any], estimate: Estimate) -> bool:
        estimates = [estimate]
        if row["basis"] == BASES[1]:  # where the outcome drifts along a trace, each sentence seems to move it
            others = np.nan_to_num(self._tallies["others_effect"][:, thought])
            estimates += [_widened(self._effect(thought, BASES[1], self._measuring, others), row["tests"])]
        return all(each.low > 0 if row["sign"] > 0 else each.high < 0 for each in estimates)

    def _effect(self, thought: int, basis: str, some: Flags, less: Floats | float = 0) -> Estimate:
        values = (self._tallies[f"{basis}_effect"][:, thought] - less)[some]
        margins = Z * np.sqrt(self._tallies[f"{basis}_variance"][some, thought])
        votes = self._votes(thought, basis, some)
        found = pooled_mean(values, self._problems[some], votes, own=(values - margins, values + margins))
        return found if found.high - found.low > 1e-9 else found._replace(low=np.nan, high=np.nan)

    def _votes(self, thought: int, basis: str, some: Flags) -> Floats:
        weights = self._tallies[f"{basis}_weight"][some, thought]
        return weights / (weights + _HALF_VOTE)

    def _count(self, thought: int, basis: str, some: Flags) -> int:
        return len(set(self._problems[some & (self._tallies[f"{basis}_weight"][:, thought] > 0)]))

    def _by_problem(self, values: Floats, some: Flags) -> Floats:
        size = self._problems.max() + 1
        sums, counts = (np.bincount(self._problems[some], each, size) for each in (values[some], None))
        return sums / np.where(counts > 0, counts, np.nan)


def _widened(estimate: Estimate, tests: int) -> Estimate:
    value, low, high, n = among(estimate, tests) if estimate.n else estimate
    return Estimate(value, float(np.clip(low, -1, 1)), float(np.clip(high, -1, 1)), n)
