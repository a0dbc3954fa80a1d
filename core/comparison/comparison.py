"""Each condition against the first, on the problems that both have.

Studies are paired by their question and key, and conditions that count different outcomes are refused. The
findings in words use the first score of importance. Screening each condition on its own keeps only the
problems that are open under all.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..corpus.categories import JOINT
from ..errors import AnchorlabError, count_of
from ..outcomes import rests_on_cut_off
from ..showing import Shown
from ..stats import Estimate, among, influences, named, paired_difference
from .claims import Claim, compared_claims
from .group import Group
from .measures import Key, Measure

KINDS = ("outcome", "decided", "length", "frequency", "importance", "faithfulness")
_SIDES = [f"{side}{end}" for side in ("first", "second") for end in ("", "_low", "_high")]
_COLUMNS = ["condition", "baseline", *Key._fields, *_SIDES, "effect", "low", "high", "problems", *JOINT]
_COLUMNS += ["tests", "differs", "rests_on_cut_off", "meaning", "telling"]
_BOUNDED = ("outcome", "decided", "frequency")  # from 0 to 1
_OF_THE_OUTCOME = ("outcome", "outcome's definition")
_TELLING = 3


class _Difference(NamedTuple):
    first: Estimate
    second: Estimate
    effect: Estimate
    unanswered: float
    telling: list[str]  # the problems that add most to it


class Comparison(Shown):
    """Studies of the same problems under two or more conditions. The first is the baseline.

    Intervals are 95%, and paired by problem. Tables are read once, so make a new object after measuring more.
    """

    def __init__(self, groups: Sequence[Group]) -> None:
        self._groups, self.conditions = list(groups), [group.name for group in groups]
        first, *others = groups
        for other in others:
            _check_comparable(first, other)
            if not self._paired(other):
                why = "the same question and key"
                raise AnchorlabError(f"{first.name} and {other.name} have no problem in common, with {why}")

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.conditions)})"

    def differences(self) -> pd.DataFrame:
        """One row per `setting` that is not the same throughout, and `condition`, with its `value`."""
        settings = [_settings(group) for group in self._groups]
        rows = [
            (name, group.name, None if own[name] is None else str(own[name]))
            for name in settings[0]
            if any(own[name] != settings[0][name] for own in settings)
            for group, own in zip(self._groups, settings, strict=True)
        ]
        return pd.DataFrame(rows, columns=["setting", "condition", "value"], dtype="str")

    def unpaired(self) -> pd.DataFrame:
        """One row per `study` of a `condition` that is left out `against` another, with the `reason`."""
        rows = []
        for other in self._groups[1:]:
            paired = self._paired(other)
            for one, rest in [(self._groups[0], other), (other, self._groups[0])]:
                asked, ids = set(rest.traces["problem"]), set(rest.traces["id"])
                for row in one.traces[~one.traces["problem"].isin(paired)].itertuples():
                    reason = "another question has its id" if row.id in ids else "no such problem"
                    reason = "its key differs" if row.problem in asked else reason
                    rows.append((one.name, rest.name, row.id, row.Index, reason))
        return pd.DataFrame(rows, columns=["condition", "against", "problem_id", "study", "reason"])

    def effects(self, kind: str | None = None) -> pd.DataFrame:
        """One row per condition and figure: `effect` is its value, `second`, less the baseline's, `first`.

        `joint_low` and `joint_high` hold for all `tests` of its kind together, and `differs` is whether they
        exclude 0. The kinds are outcome, decided, length, frequency, importance and faithfulness.
        """
        if kind not in (None, *KINDS):
            raise AnchorlabError(f"there is no kind {kind!r:.40}: choose from {', '.join(KINDS)}")
        table = self._effects.drop(columns="telling")
        return table if kind is None else table[table["kind"] == kind].reset_index(drop=True)

    def findings(self) -> list[str]:
        """In words."""
        return [claim.text for claim in self._claims]

    def notices(self) -> list[str]:
        """What bends these results, or is left out of them."""
        lines = list(self._caveats())
        for group in self._groups:
            own = [line for line in group.corpus.notices() if len(group.labelled) or "of a label" not in line]
            shared = all(other.corpus is group.corpus for other in self._groups)
            lines += [
                line if shared else f"{group.name}: {line}" for line in own if "never pooled" not in line
            ]
            lines += [f"{group.name}: {line}" for line in group.notices() if line not in own]
        return list(dict.fromkeys(lines))

    @cached_property
    def _claims(self) -> list[Claim]:
        return compared_claims(self._groups, self._effects, self.differences())

    def _paired(self, other: Group) -> set[str]:
        first, second = (
            each.traces.fillna({"reference": ""}).groupby("problem")["reference"].agg(frozenset)
            for each in (self._groups[0], other)
        )
        rated = other.terms.result == "outcome"  # the key then decides nothing
        return {
            each for each in first.index.intersection(second.index) if rated or first[each] == second[each]
        }

    @cached_property
    def _categories(self) -> list[str]:
        labelled = [group for group in self._groups if len(group.labelled)]
        if len(labelled) < 2 or len({group.traits["taxonomy"] for group in labelled}) > 1:
            return []
        return pd.concat(group.labelled["category"] for group in labelled).value_counts().index.tolist()

    @cached_property
    def _effects(self) -> pd.DataFrame:
        with_noise = not all(group.has_excess for group in self._groups)
        baseline, *others = (group.measures(self._categories, with_noise) for group in self._groups)
        found: list[tuple[str, Key, _Difference]] = []
        for group, own in zip(self._groups[1:], others, strict=True):
            paired = self._paired(group)
            for key in (key for key in baseline if key in own):
                if shared := paired & set(baseline[key].rows["problem"]) & set(own[key].rows["problem"]):
                    found.append((group.name, key, _difference(baseline[key], own[key], shared)))
        found = [each for each in found if each[1].kind in KINDS[:2] or np.isfinite(each[2].effect.value)]
        tests = pd.Series(
            [_family(key) for _, key, each in found if np.isfinite(each.effect.low)]
        ).value_counts()
        rows = [
            {"condition": name, "baseline": self.conditions[0], "meaning": baseline[key].meaning}
            | _row(key, each, int(tests.get(_family(key), 0)))
            for name, key, each in sorted(found, key=lambda each: KINDS.index(each[1].kind))
        ]
        return pd.DataFrame(rows, columns=_COLUMNS).astype({"differs": bool})

    def _caveats(self) -> Iterator[str]:
        groups, settings = self._groups, set(self.differences()["setting"])
        if len(unpaired := self.unpaired().drop_duplicates("study")):
            some = [f"{row.condition}/{row.problem_id} ({row.reason})" for row in unpaired[:6].itertuples()]
            more = " …" * (len(unpaired) > 6)
            yield f"{count_of(len(unpaired), 'study', 'studies')} found no partner: {', '.join(some)}{more}."
        if any(group.counts_own for group in groups):
            yield (
                "Where a problem has no key, a rollout succeeds by doing as its own trace did, so the rate "
                "shows how consistent a condition is, not what it does. "
                "`anchorlab rate` counts one outcome in all."
            )
        if "token limit" in settings:
            yield "The token limits differ, and a rollout that is cut off counts as a failure."
        if "rollouts a cut" in settings and self._categories:
            yield "The numbers of rollouts differ, and with more of them more of a score lies beyond noise."
        if "labeller" in settings and self._categories:
            yield "The conditions were labelled by different raters, which may be why categories differ."
        if len({group.traits["taxonomy"] for group in groups if len(group.labelled)}) > 1:
            yield "The conditions were labelled in different taxonomies, so no category is compared."
        if bare := [group.name for group in groups if group.labelled.empty]:
            yield f"No category is compared for {', '.join(bare)}: `anchorlab label` gives them."


def _check_comparable(first: Group, other: Group) -> None:
    if shared := {study.path.resolve() for study in first.studies} & {
        s.path.resolve() for s in other.studies
    }:
        raise AnchorlabError(f"{min(shared)} is in both {first.name} and {other.name}")
    if any(first.traits[name] != other.traits[name] for name in _OF_THE_OUTCOME):
        same = first.traits["outcome"] == other.traits["outcome"]
        which = "two definitions of one name" if same else f"{first.measure}, and {other.measure}"
        raise AnchorlabError(
            f"{first.name} and {other.name} count different outcomes ({which}): "
            "give both the same with `anchorlab rate`, and name it with --outcome"
        )


def _settings(group: Group) -> dict[str, Any]:
    def held(values: Any) -> str | None:
        return ", ".join(sorted({str(each) for each in values if pd.notna(each)})) or None

    per_cut = group.traces["per_cut"].median()
    return {name: value for name, value in group.traits.items() if name != "taxonomy"} | {
        "token limit": held(study.manifest.settings.max_tokens for study in group.studies),
        "seed": held(study.manifest.settings.seed for study in group.studies),
        "rollouts a cut": f"{per_cut:g}" if per_cut > 0 else None,
        "labeller": held(group.sentences["rater"].unique()),
    }


def _difference(baseline: Measure, own: Measure, problems: set[str]) -> _Difference:
    (first, one), (second, other) = baseline.over(problems), own.over(problems)
    effect = paired_difference(first, second)
    adding = influences(first, second).fillna(0) * np.sign(effect.value)
    telling = adding.nlargest(_TELLING).index.tolist() or sorted(problems)[:_TELLING]
    return _Difference(first.estimate, second.estimate, effect, np.fmax(one, other), telling)


def _family(key: Key) -> str:
    """The scores measure much the same thing, so each is a family of tests of its own."""
    return f"{key.kind} {key.within}" if key.kind == "importance" else key.kind


def _row(key: Key, found: _Difference, tests: int) -> dict[str, Any]:
    most = 1 if key.kind in _BOUNDED else np.inf
    ends = np.clip([*found.effect[1:3], *among(found.effect, tests)[1:3]], -most, most).tolist()
    return (
        {name: part or None for name, part in key._asdict().items()}
        | named("first", found.first)
        | named("second", found.second)
        | dict(zip(["low", "high", *JOINT], ends, strict=True))
        | {"effect": found.effect.value, "problems": found.effect.n, "tests": tests, "telling": found.telling}
        | {"differs": ends[2] > 0 or ends[3] < 0}
        | {"rests_on_cut_off": bool(rests_on_cut_off(ends[0], ends[1], found.unanswered))}
    )
