"""Which answers are the same: a judge's verdicts, and the user's corrections of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import pandas as pd

from ..errors import AnchorlabError, Damaged
from ..study import CORRECTIONS, Manifest, Study, Writer, corrections
from ..traces import action_group
from .answers import RULES
from .tables import ANSWERS, BRANCHES, FORCED, ROLLOUTS

FAILED = " failed"  # ends `decided_by` where the rater gave no verdict


class AnswerGroup(NamedTuple):
    answer: str  # as the model wrote it
    group: str  # the answer that stands for all those equivalent to it
    decided_by: str  # who placed it there: "match", "math-verify", a rater's name, ...


class Grouper(Protocol):
    def __call__(self, question: str, reference: str | None, answers: Sequence[str]) -> list[AnswerGroup]:
        """One record per answer, in order. Answers equivalent to `reference` get it as their group."""


class Judge(NamedTuple):
    group: Grouper
    rater: str | None = None  # the LLM that it asks about undecided pairs

    def of(self, manifest: Manifest) -> "Judge":
        """Actions are grouped by their tools, which takes no judgement."""
        return Judge(_by_tool) if manifest.settings.actions else self


def _by_tool(question: str, reference: str | None, answers: Sequence[str]) -> list[AnswerGroup]:
    return [AnswerGroup(answer, action_group(answer, reference), "tool") for answer in answers]


def store_groups(
    study: Study, writer: Writer, judge: Judge, new_answers: Iterable[str] = (), *, again: bool = False
) -> None:
    """Groups the study's answers together with new ones. With a rater, its failed calls are retried."""
    manifest, judge = study.manifest, judge.of(study.manifest)
    held = salvaged_groups(study) if again else study.read(ANSWERS)
    drawn = pd.concat(study.read(table, ["answer"])["answer"] for table in (ROLLOUTS, FORCED, BRANCHES))
    answers = {
        *held["answer"],
        *drawn.dropna().unique(),
        *new_answers,
        *filter(None, [manifest.trace.answer]),
    }
    current = set(held["answer"][held["rules"].isin([RULES])])
    if not answers or not (again or judge.rater or answers != current):
        return
    groups = pd.DataFrame(judge.group(manifest.question, manifest.target, sorted(answers)))
    writer.write(ANSWERS, _with_verdicts(groups, held).assign(rater=judge.rater, rules=RULES))


def salvaged_groups(study: Study) -> pd.DataFrame:
    """The stored groups, or none if their table is damaged."""
    try:
        return study.read(ANSWERS)
    except Damaged:
        return pd.DataFrame(columns=ANSWERS.columns)


def _with_verdicts(groups: pd.DataFrame, held: pd.DataFrame) -> pd.DataFrame:
    """A group on which the rater failed goes where an earlier verdict put it."""
    decided = held[~held["decided_by"].str.endswith((FAILED, "undecided", "timed out"))].set_index("answer")
    now, groups = groups.set_index("answer")["group"], groups.copy()
    for _, members in groups[groups["decided_by"].str.endswith(FAILED)].groupby("group"):
        for earlier in decided.loc[decided.index.intersection(members["answer"])[:1]].itertuples():
            place = now.get(earlier.group, earlier.group), earlier.decided_by
            groups.loc[members.index, ["group", "decided_by"]] = place
    return groups


def check_judge(study: Study, judge: Judge) -> None:
    """Adding answers regroups them all, which must not quietly drop a rater's verdicts."""
    raters = study.read(ANSWERS, ["rater"])["rater"].dropna()
    if len(raters) and judge.rater is None:
        raise AnchorlabError(f"the answers of {study.path} were judged by {raters.iloc[0]}: name that rater")


def answer_groups(study: Study, same: Iterable[tuple[str, str]] = ()) -> "pd.Series[str]":
    """Each answer's group, with the user's corrections.

    `same` are further pairs of equal answers: the verdicts that a method stored with its own rollouts.
    """
    same_as: dict[str, str] = dict(study.read(ANSWERS, ["answer", "group"]).to_numpy().tolist())
    target = study.manifest.target

    def group(answer: str) -> str:
        chain = []
        while answer not in chain and answer != target:
            chain.append(answer)
            answer = same_as.setdefault(answer, answer)
        return min(chain[chain.index(answer) :]) if answer in chain else answer

    known = set(same_as)
    for pair in same:
        # The study's own names stand, since corrections refer to them.
        kept, joined = sorted(
            map(group, pair), key=lambda name: (name != target, name not in known, name != pair[1])
        )
        same_as[joined] = kept
    # An answer follows the one that it is the same as, wherever a correction takes that one.
    same_as |= corrections(study, "answer")
    return pd.Series({answer: group(answer) for answer in list(same_as)}, dtype="str")


def regrouped(study: Study, rows: pd.DataFrame, **flags: str | pd.Series | None) -> pd.DataFrame:
    """A method's rows, with the verdicts on their `answer` as they stand now.

    Each keyword names a column of stored verdicts, and gives the answer that it compares with.
    """
    answers = rows["answer"]
    others = {name: pd.Series(other, rows.index, "str") for name, other in flags.items()}
    sides = [other.where(rows[name].fillna(False)) for name, other in others.items()]
    sides += [rows["group"]] if "group" in rows else []
    same = pd.concat(pd.DataFrame({"a": answers, "b": side}) for side in sides).dropna().drop_duplicates()
    groups = answer_groups(study, same.itertuples(index=False, name=None))

    def group(given: pd.Series) -> pd.Series:
        return given.map(groups).astype("str").fillna(given)

    now = {name: (group(answers) == group(other)).astype("boolean") for name, other in others.items()}
    return rows.assign(group=group(answers), **{name: now[name].where(rows[name].notna()) for name in now})


def trace_is_correct(study: Study) -> bool | None:
    manifest = study.manifest
    if manifest.reference is None:
        return None
    return bool(answer_groups(study).get(manifest.trace.answer) == manifest.reference)


def grouped(judge: Judge, question: str, target: str | None, answers: pd.Series) -> "pd.Series[str]":
    """The group of each, for answers that are not a study's own. Those equivalent to `target` get that."""
    found = judge.group(question, target, sorted(set(answers.dropna())))
    return answers.map({each.answer: each.group for each in found}).astype("str")


def same_answer(
    study: Study, judge: Judge, first: str | None, second: str | None, question: str | None = None
) -> bool:
    """To the study's question, with the user's corrections, or to another. No answer equals nothing."""
    if first is None or second is None or first == second:
        return first is not None and first == second
    same = judge.group(question or study.manifest.question, first, [second])[0].group == first
    if question or CORRECTIONS not in study:
        return same
    groups = answer_groups(study, [(second, first)] * same)
    return bool(groups.get(first, first) == groups.get(second, second))
