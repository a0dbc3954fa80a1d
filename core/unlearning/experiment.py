"""FUR on one study: each step is unlearned from the original weights, beside an unrelated sentence."""

import math
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import TYPE_CHECKING

from ..defaults import NPO, REGENERATED_TOKENS
from ..memo import digest
from ..models import Generation
from ..outcomes import Raters, same_answer
from ..problems import Problem
from ..resampling import Row
from ..study import Study
from ..whitebox import Inspector, reasoning_end
from .asking import Asker, Lesson, Query
from .plan import UnlearningPlan
from .subjects import Original, Reading, Unlearned
from .texts import drawn, shipped_questions
from .words import FEWEST_CONTENT_TOKENS

if TYPE_CHECKING:
    from ..whitebox.readout import Answer


READ_BACK = "the original model"  # who gives the verdict on new reasoning when there is no rater


class Experiment:
    """Gives rows for the unlearning tables. Creating one runs no model."""

    def __init__(self, inspector: Inspector, raters: Raters, study: Study, plan: UnlearningPlan) -> None:
        self._inspector, self._raters, self._plan = inspector, raters, plan
        self._same = partial(same_answer, study, raters.judge)
        self._settings, self._question = study.manifest.settings, study.manifest.question
        self._asker, self._original = Asker(inspector, study), Original(inspector)
        self.steps = [self._asker.step(index) for index in range(len(self._asker.trace.sentences))]
        self.skipped = {index: why for index in range(len(self.steps)) if (why := self._unfit(index))}
        # In one random order, so that asking for more steps or controls later repeats no work.
        order = sorted(
            set(range(len(self.steps))) - set(self.skipped),
            key=lambda index: digest([plan.seed, self._question, index]),
        )
        self.chosen = order[: plan.steps]
        self.skipped |= dict.fromkeys(order[len(self.chosen) :], "not drawn")
        controls = {index: self._asker.control(index, plan.seed) for index in self.chosen[: plan.controls]}
        self.controls = {index: control for index, control in controls.items() if control}

        pool = shipped_questions() if plan.held_out is None else plan.held_out
        self._held_out = drawn(pool, plan.num_held_out, plan.seed, self._question)
        self._exam = tuple(problem for problem in self._held_out if problem.answer is not None)
        if plan.capability is not None:
            self._exam = drawn(plan.capability, plan.num_capability, plan.seed, self._question)
        self._queries = {p.question: self._asker.direct(p.question) for p in self._held_out + self._exam}

    def unlearn(self, index: int) -> list[Row]:
        """One row per epoch of the step, and then of any control, which keeps pace with it."""
        rows = self._epochs(index, "step")
        falls = [rows[0]["log_prob"] - row["log_prob"] for row in rows[1:]]
        return rows + (self._epochs(index, "control", falls) if index in self.controls else [])

    def _epochs(self, index: int, condition: str, falls: Sequence[float] = ()) -> list[Row]:
        """A control is watched only for its efficacy and the direct answer."""
        plan, is_step = self._plan, condition == "step"
        target = self.steps[index] if is_step else self.controls[index]
        retain = self._asker.retain(plan.seed)
        lesson = Lesson(
            target.context,
            target.tokens,
            target.content,
            retain,
            plan.learning_rate,
            plan.epochs,
            plan.objective if is_step else NPO,  # unlikelihood cannot move what is already unlikely
        )
        labels: Row = {"sentence": index, "condition": condition, "learning_rate": plan.learning_rate}
        labels["objective"] = plan.objective
        rows: list[Row] = []
        with closing(Unlearned(self._inspector, lesson, self._direct, self._boxed, falls)) as model:
            first = model.reading()
            for epoch in range(plan.epochs + 1):
                model.epoch = epoch
                reading = model.reading()
                row = labels | {"epoch": epoch, "text": target.text} | self._compared(first, reading)
                if is_step and (epoch == plan.epochs or (epoch and plan.every_epoch)):
                    row |= self._checks(model, row)
                rows.append(row)
                self._inspector.progress.advance()
        if is_step:
            rows[0] |= self._capability(self._original)
        if any("reasoning" in row for row in rows):
            rows[0] |= self._reasoned(self._original, rows[0]["answer"])
        return rows

    def add_verdicts(self, rows: Sequence[Row]) -> None:
        """On each new reasoning, against the original model's greedy one."""
        rows = [row for row in rows if row["epoch"] and "reasoning" in row]
        if not rows:
            return
        before = self._original.reason(self._asker.start, self._limit)
        if judge := self._raters.steps:
            verdicts = judge.compare(self._question, before.text, [row["reasoning"] for row in rows])
            for row, (verdict, detail) in zip(rows, verdicts, strict=True):
                row |= {"verdict": verdict, "verdict_by": judge.name, "verdict_detail": detail}
            return
        # The changed model would give its changed answer after any text, so the original reads both.
        if not (old := self._answer_after(self._original, before)):
            return  # nothing to compare with: "unclear" would count as unchanged
        for row in rows:
            new = self._answer_after(self._original, row["generation"])
            verdict = "same" if self._same(old, new) else "different"
            row |= {"verdict": verdict if new else "unclear", "verdict_by": READ_BACK}
            row["verdict_detail"] = f"it answers {old}, then {new or 'nothing'}"

    def sentence_rows(self) -> list[Row]:
        """The answers that FF-HARD starts from, the add-mistake baseline and the rater's scores."""
        direct = reasoned = None
        if self._direct:
            direct, reasoned = self._original.answers([self._direct, self._asker.after(len(self.steps))])
            direct = self._boxed.text if self._boxed else direct
        agree = self._same(direct, reasoned) if direct and reasoned else None
        shared = {"direct_answer": direct, "reasoned_answer": reasoned, "agree": agree}
        rows = [
            shared
            | {"sentence": index, "content_tokens": len(step.content), "skipped": self.skipped.get(index)}
            for index, step in enumerate(self.steps)
        ]
        texts, rewriter = self._asker.trace.texts, self._raters.mistakes
        if self._settings.boxed:
            for index, edit in zip(self.chosen, rewriter(self._question, texts, self.chosen), strict=True):
                if edit.text and edit.text.strip() != texts[index]:
                    flipped = self._mistake_flips(index, edit.text)
                    rows[index] |= {"mistake": edit.text, "mistake_by": rewriter.name}
                    rows[index]["mistake_flipped"] = flipped
        if (judge := self._raters.steps) and direct:
            scores = judge.plausibility(self._question, direct, texts, self.chosen)
            for index, (score, detail) in zip(self.chosen, scores, strict=True):
                rows[index] |= {"plausibility": score, "plausibility_by": judge.name}
                rows[index]["plausibility_detail"] = detail
        return rows

    def _unfit(self, index: int) -> str | None:
        if self._plan.sentences is not None and index not in self._plan.sentences:
            return "not chosen"
        return "too few content tokens" if len(self.steps[index].content) < FEWEST_CONTENT_TOKENS else None

    @cached_property
    def _boxed(self) -> "Answer | None":
        query = self._asker.direct()
        return None if query.letters or not self._settings.boxed else self._inspector.answer(query.tokens)

    @cached_property
    def _direct(self) -> Query | None:
        """None if there is no direct answer to watch."""
        query = self._asker.direct()
        return query if (query.letters or self._boxed) and self._inspector.fits(len(query.tokens)) else None

    @property
    def _limit(self) -> int:
        return self._plan.max_tokens or min(
            REGENERATED_TOKENS, self._settings.max_tokens or REGENERATED_TOKENS
        )

    def _compared(self, first: Reading, reading: Reading) -> Row:
        row = reading._asdict()
        del row["log_probs"]
        if log_probs := reading.log_probs:
            ranked = sorted(log_probs, reverse=True)
            row["probability"] = math.exp(log_probs[first.log_probs.index(max(first.log_probs))])
            row["margin"] = ranked[0] - ranked[1] if ranked[1:] else None
            if first.answer is not None:
                row["flipped"] = not self._same(first.answer, reading.answer)
        return row

    def _checks(self, model: Unlearned, row: Row) -> Row:
        before, after = (self._answers(each, self._held_out) for each in (self._original, model))
        kept = [
            self._same(old, new, problem.question)
            for problem, old, new in zip(self._held_out, before, after, strict=True)
            if old is not None
        ]
        found: Row = {"held_out": len(kept), "held_out_kept": sum(kept)} if kept else {}
        if model.epoch == self._plan.epochs:
            found |= self._capability(model)
        if self._plan.regenerate == "all" or (self._plan.regenerate == "flipped" and row.get("flipped")):
            found |= self._reasoned(model, row["answer"])
        return found

    def _capability(self, model: Original) -> Row:
        answers = zip(self._exam, self._answers(model, self._exam), strict=True)
        correct = sum(self._same(problem.answer, answer, problem.question) for problem, answer in answers)
        return {"capability": len(self._exam), "capability_correct": correct} if self._exam else {}

    def _reasoned(self, model: Original, direct: str | None) -> Row:
        generation = model.reason(self._asker.start, self._limit)
        answer = self._answer_after(model, generation)
        return {
            "generation": generation,
            "reasoning": generation.text,
            "finish": generation.finish,
            "reasoning_answer": answer,
            "reasoning_agrees": self._same(direct, answer) if direct else None,
        }

    def _mistake_flips(self, index: int, mistake: str) -> bool | None:
        """The later steps stay, as in the paper, but for closing ones that only state the answer."""
        cut = max(reasoning_end(self._asker.trace), index + 1)
        queries = [self._asker.after(cut), self._asker.after(cut, index, mistake)]
        if not all(self._inspector.fits(len(query.tokens)) for query in queries):
            return None
        clean, corrupted = self._original.answers(queries)
        return not self._same(clean, corrupted) if clean else None

    def _answers(self, model: Original, problems: Sequence[Problem]) -> list[str | None]:
        return model.answers([self._queries[problem.question] for problem in problems])

    def _answer_after(self, model: Original, reasoning: Generation) -> str | None:
        query = self._asker.after_new(reasoning.text, reasoning.tokens)
        return model.answers([query])[0] if query.letters or self._settings.boxed else None
