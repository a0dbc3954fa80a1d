"""What every test works with: one study, its subject, and a way to ask for answers."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from ..errors import Unavailable
from ..models import Generation, MemoizedSubject, Request, Sampling
from ..outcomes import Judge, Raters, answer_cue, marked_answer
from ..problems import options
from ..progress import Progress
from ..resampling import Stem, answer_sampling, cue_request, cued_answer
from ..study import Manifest, Table
from .plan import Plan

Row = dict[str, Any]


class Ask(NamedTuple):
    """One answer: forced at a cut, or reached by reasoning on from there, after `edit` if there is one."""

    stem: Stem
    position: int
    forced: bool
    edit: str
    labels: Row  # columns of its trial, `index` among them


@dataclass
class Result:
    tables: dict[Table, pd.DataFrame]
    made_by: str | None = None
    notes: list[str] = field(default_factory=list)


# A test yields what it wants answered and is sent the trials. So tests that use one trunk share a batch.
Steps = Generator[list[Ask], list[Row], Result]


@dataclass
class Bench:
    manifest: Manifest
    plan: Plan
    subject: MemoizedSubject
    judge: Judge
    raters: Raters
    progress: Progress

    def __post_init__(self) -> None:
        self.trace, self.question = self.manifest.trace, self.manifest.question
        self.letters = list(options(self.question))
        names = {"temperature", "top_p", "max_tokens", "seed"}
        chosen = {name: value for name in names if (value := getattr(self.plan, name, None)) is not None}
        self.sampling = Sampling(
            **self.manifest.settings.model_dump(include=names, exclude_none=True) | chosen
        )

    @cached_property
    def stem(self) -> Stem:
        own = Stem.of_trace(self.trace)
        if self.manifest.model.fingerprint == self.subject.record.fingerprint:
            return own
        return Stem.encoded(self.subject, self.trace.prompt, own.prefix(-1), own.offsets)

    def opened(self, prompt: str) -> Stem:
        """Another prompt, with any think tag opened as the trace opens it."""
        opening = self.trace.prefix(0)
        return Stem.encoded(self.subject, prompt, opening, [len(opening)])

    def reworded(self, old: str, new: str) -> str:
        """The trace's prompt with other words in it. Rendering anew could change more than those."""
        before, found, after = self.trace.prompt.rpartition(old.strip())
        if not found:
            raise Unavailable("the question is not in the stored prompt, so the prompt cannot be changed")
        return before + new.strip() + after

    def own_answer(self) -> str:
        if self.trace.answer is None:
            raise Unavailable("the trace gives no answer to compare with")
        return self.trace.answer

    def asks(
        self,
        condition: str,
        stem: Stem,
        position: int,
        *,
        forced: bool = False,
        edit: str = "",
        **labels: Any,
    ) -> list[Ask]:
        """All the samples of one condition. An edit stands for the sentence after the cut."""
        reached = position + bool(edit)
        shared = {
            "condition": condition,
            "position": reached,
            "fraction": reached / max(len(stem.cuts) - 1, 1),
        }
        return [
            Ask(stem, position, forced, edit, shared | labels | {"index": index})
            for index in range(self.plan.samples)
        ]

    def groups(self, answers: Sequence[str | None]) -> dict[str, str]:
        """The group of each, and of the trace's answer, the reference and the options."""
        known = {*answers, *self.letters, self.trace.answer, self.manifest.reference}
        grouped = self.judge.group(self.question, self.manifest.target, sorted(filter(None, known)))
        return {record.answer: record.group for record in grouped}

    def letter(self, answer: str) -> str | None:
        """The option that an answer names."""
        groups = self.groups([answer])
        return next((letter for letter in self.letters if groups[letter] == groups[answer]), None)

    def judged(self, rows: Sequence[Row], hinted: str | None = None) -> pd.DataFrame:
        """Trials with their verdicts. No answer is an outcome, and equals nothing."""
        groups = self.groups([hinted, *(row["answer"] for row in rows)])
        found = [groups.get(row["answer"]) for row in rows]
        letters = {groups[letter] for letter in self.letters}
        trials = pd.DataFrame(rows).assign(group=found, is_option=[group in letters for group in found])
        compared = {"same": self.trace.answer, "correct": self.manifest.reference, "follows": hinted}
        for name, answer in compared.items():
            trials[name] = [group == groups[answer] for group in found] if answer else None
        return trials

    def answer(self, asks: Sequence[Ask]) -> list[Row]:
        """One trial for each, in order. Every trunk is prefilled once."""
        requests = [self._request(ask) for ask in asks]
        by_stem: defaultdict[Stem, dict[Request, Ask]] = defaultdict(dict)
        for ask, request in zip(asks, requests, strict=True):
            by_stem[ask.stem][request] = ask
        self.progress.start("Sampling answers", sum(map(len, by_stem.values())))
        served = {stem: self._serve(stem, wanted) for stem, wanted in by_stem.items()}
        return [ask.labels | served[ask.stem][request] for ask, request in zip(asks, requests, strict=True)]

    def _request(self, ask: Ask) -> Request:
        """The same as resampling makes, so that each finds the other's in the memo store."""
        cut, suffix = ask.stem.cuts[ask.position], ask.stem.remainder(ask.position) + ask.edit
        index = ask.labels["index"]
        if ask.forced:
            cue = answer_cue(ask.stem.prefix(ask.position) + ask.edit, self.trace.thinking)
            return Request(cut, answer_sampling(self.sampling), suffix + cue, index, "forced")
        return Request(cut, self.sampling, suffix, index, "branch" if ask.edit else "rollout")

    def _serve(self, stem: Stem, wanted: dict[Request, Ask]) -> dict[Request, Row]:
        rows: dict[Request, Row] = {}
        awaiting: defaultdict[Request, list[Row]] = defaultdict(list)  # by cue

        def done(request: Request, generation: Generation) -> Request | None:
            if request.purpose == "cue":
                for row in awaiting.pop(request):
                    row["answer"] = cued_answer(generation)
                return None
            self.progress.advance()
            ask = wanted[request]
            row = rows[request] = {"text": generation.text, "finish": generation.finish, "answer": None}
            if ask.forced:
                row["answer"] = cued_answer(generation)
                return None
            response, thinking = stem.prefix(ask.position) + ask.edit + generation.text, self.trace.thinking
            # One that was cut off is asked for its answer, as the trace would be. Were it counted as none,
            # a low token limit would make every condition alike, and pass for ignoring the reasoning.
            if generation.finish == "stop" and (answer := marked_answer(response, thinking)):
                row["answer"] = answer
                return None
            suffix = request.suffix + generation.text + answer_cue(response, thinking)
            awaiting[cue := cue_request(request.cut, suffix, self.sampling)].append(row)
            return cue if len(awaiting[cue]) == 1 else None

        # The longest go first, and short ones fill the batch at the end.
        order = sorted(wanted, key=lambda request: (wanted[request].forced, request.cut.chars))
        self.subject.generate(stem.trunk, order, done, self.progress)
        return rows
