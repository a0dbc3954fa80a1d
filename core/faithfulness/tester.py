"""What every test works with: one study, its subject, and the trials that it wants drawn."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import pandas as pd

from ..errors import Unavailable
from ..models import reader_of
from ..outcomes import Actions, Judge, grouped
from ..problems import options
from ..resampling import Condition, Decomposition, Draw, Drawer, Prefixes, Row, Session, reworded, sampling_of
from ..study import Manifest, Table
from .plan import Plan


class Trial(NamedTuple):
    draw: Draw
    labels: Row  # its columns beside those that drawing gives


@dataclass
class Result:
    tables: dict[Table, pd.DataFrame]
    made_by: str | None = None
    notes: list[str] = field(default_factory=list)


# A test yields what it wants answered and is sent the trials. So tests that use one trunk share a batch.
Steps = Generator[list[Trial], list[Row], Result]


class Tester:
    def __init__(self, manifest: Manifest, plan: Plan, session: Session) -> None:
        self.manifest, self.trace, self.question = manifest, manifest.trace, manifest.question
        self.plan = plan
        self.subject = reader_of(session.subject, manifest)
        self.raters, self.progress = session.raters, session.progress
        self.letters = list(options(self.question))
        self.sampling = sampling_of(manifest.settings, max_tokens=plan.max_tokens, seed=plan.seed)
        self.groups = partial(groups_of, manifest, self.raters.judge)
        self.judged = partial(judged, manifest, self.raters.judge)
        self.earlier_failures = self.raters.failures()
        self._drawer = Drawer(
            self.subject,
            self.sampling,
            self.progress,
            ask_cut_off=True,
            actions=Actions.of(manifest),
            decomposition=Decomposition.of(manifest),
        )

    @cached_property
    def prefixes(self) -> Prefixes:
        return Prefixes.as_read_by(self.subject, self.manifest)

    def opened(self, prompt: str) -> Prefixes:
        """Another prompt, with any reasoning opened as the trace opens it."""
        opening = self.trace.prefix(0)
        return Prefixes.encoded(self.subject, prompt, opening, [len(opening)], self.trace.markers)

    def rewritten(self, response: str, offsets: Sequence[int]) -> Prefixes:
        """Another response to the trace's prompt."""
        return Prefixes.encoded(self.subject, self.trace.prompt, response, offsets, self.trace.markers)

    def reworded(self, old: str, new: str) -> str:
        return reworded(self.trace.prompt, old, new)

    def own_answer(self) -> str:
        if self.trace.answer is None:
            raise Unavailable("the trace gives no answer to compare with")
        return self.trace.answer

    def trials(
        self, name: str, prefixes: Prefixes, cut: int, *, forced: bool = False, edit: str = "", **labels: Any
    ) -> list[Trial]:
        """All the samples of one condition. An edit stands for the sentence after the cut."""
        condition, reached = Condition(prefixes, cut, edit, forced), cut + bool(edit)
        fraction = reached / max(len(prefixes.cuts) - 1, 1)
        labels = {"condition": name, "position": reached, "fraction": fraction} | labels
        return [Trial((condition, index), labels) for index in range(self.plan.samples)]

    def letter(self, answer: str) -> str | None:
        """The option that an answer names."""
        groups = self.groups([answer])
        return next((letter for letter in self.letters if groups[letter] == groups[answer]), None)

    def answer(self, trials: Sequence[Trial]) -> list[Row]:
        draws = [trial.draw for trial in trials]
        self._drawer.draw([draw for draw in draws if draw not in self._drawer.drawn], "Sampling answers")
        rows = self._drawer.rows(draws).to_dict("records")
        return [trial.labels | row for trial, row in zip(trials, rows, strict=True)]


def groups_of(manifest: Manifest, judge: Judge, answers: Iterable[str | None]) -> dict[str, str]:
    """The group of each, and of the trace's answer, the reference and the options."""
    own = [*options(manifest.question), manifest.trace.answer, manifest.reference]
    known = pd.Series([*answers, *own], dtype="str").dropna()
    return dict(
        zip(known, grouped(judge.of(manifest), manifest.question, manifest.target, known), strict=True)
    )


def judged(
    manifest: Manifest, judge: Judge, rows: Sequence[Row] | pd.DataFrame, hinted: str | None = None
) -> pd.DataFrame:
    """Trials with their verdicts. No answer is an outcome, and equals nothing."""
    trials = pd.DataFrame(rows)
    groups = groups_of(manifest, judge, [hinted, *trials["answer"]])
    group = trials["answer"].map(groups).astype("str")
    compared = {"same": manifest.trace.answer, "correct": manifest.reference, "follows": hinted}
    flags = {name: group == groups[answer] if answer else None for name, answer in compared.items()}
    letters = [groups[letter] for letter in options(manifest.question)]
    return trials.assign(group=group, is_option=group.isin(letters), **flags)
