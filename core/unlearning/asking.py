"""A study's trace as token sequences: steps to forget, and questions that call for an answer."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ..defaults import NPO
from ..errors import AnchorlabError
from ..memo import digest
from ..outcomes import ANSWER_CUE, answer_cue
from ..problems import default_template, fill, options
from ..study import Study
from ..traces import token_bounds
from ..whitebox import Inspector
from .texts import retained, unrelated
from .words import content_tokens

CHOICE_CUE = "The answer is ("


class Query(NamedTuple):
    """Tokens that end just before an option's letter, or else inside an open box."""

    tokens: list[int]
    letters: list[list[int]]  # for each option, its capital and its small letter; empty without options


class Target(NamedTuple):
    """A text to forget, after the prompt and the steps before it."""

    text: str
    context: list[int]
    tokens: list[int]
    content: list[int]


class Lesson(NamedTuple):
    """Everything that decides how the weights change."""

    context: list[int]  # the prompt and the earlier steps
    step: list[int]
    content: list[int]  # indices into `step`
    retain: list[int]
    learning_rate: float
    epochs: int
    objective: str = NPO

    @property
    def key(self) -> tuple[object, ...]:
        """NPO's runs were cached before there was a choice."""
        return self[:-1] if self.objective == NPO else self


class Asker:
    def __init__(self, inspector: Inspector, study: Study) -> None:
        self._inspector, self._settings = inspector, study.manifest.settings
        self._subject = inspector.subject
        self.question, self.trace = study.manifest.question, inspector.trace(study)
        self._tokens, self._bounds = list(self.trace.trunk.tokens or ()), token_bounds(self.trace)
        self.start = self._tokens[: self._bounds[0]]  # the prompt, and any opening think tag

    def step(self, index: int) -> Target:
        start, end = self._bounds[index : index + 2]
        return self._target(self.trace.texts[index], self._tokens[:start], self._tokens[start:end])

    def control(self, index: int, seed: int) -> Target | None:
        """An unrelated sentence in the step's place, with as nearly as many content tokens as can be."""
        step = self.step(index)
        fitting = [
            self._target(text, step.context, tokens)
            for text in self._unrelated
            if self._inspector.fits(len(step.context) + len(tokens := self._in_place_of(index, text)))
        ]

        def distance(control: Target) -> tuple[int, str]:
            gap = abs(len(control.content) - len(step.content))
            return gap, digest([seed, self.question, index, control.text])

        return min(fitting, key=distance, default=None)

    def retain(self, seed: int) -> list[int]:
        question, step = retained(self.question, seed)
        return self._opening(question) + self._inspector.encode(step)

    def direct(self, question: str | None = None) -> Query:
        """The study's question, or another put in the same way, with no room to reason."""
        before = self.start if question is None else self._opening(question)
        return self._query(question or self.question, before, self.trace.prefix(0))

    def after(self, cut: int, index: int | None = None, text: str = "") -> Query:
        """The reasoning up to a cut. If `index` is given, `text` replaces that sentence."""
        tokens = self._tokens[: self._bounds[cut]]
        if index is not None:
            tokens[self._bounds[index] : self._bounds[index + 1]] = self._in_place_of(index, text)
        return self._query(self.question, tokens, self.trace.prefix(cut))

    def after_new(self, text: str, tokens: Sequence[int]) -> Query:
        """Other reasoning, written from `start`."""
        return self._query(self.question, [*self.start, *tokens], self.trace.prefix(0) + text)

    @cached_property
    def _unrelated(self) -> list[str]:
        return unrelated(f"{self.question}\n{self.trace.response}")

    def _query(self, question: str, before: list[int], response: str) -> Query:
        cue, letters = answer_cue(response, self.trace.thinking, self.trace.markers), list(options(question))
        if letters:
            cue = cue.removesuffix(ANSWER_CUE) + CHOICE_CUE
        return Query(before + self._inspector.encode(cue), [self._letter(letter) for letter in letters])

    def _letter(self, letter: str) -> list[int]:
        forms = [self._inspector.encode(form) for form in (letter, letter.lower())]
        if any(len(tokens) != 1 for tokens in forms):
            raise AnchorlabError(f"{self._subject.record.name} has no single token for the letter {letter}")
        return sorted({tokens[0] for tokens in forms})

    def _opening(self, question: str) -> list[int]:
        template, open_ended = self._settings.template, self._settings.open_ended
        own = fill(template, self.question).strip() if template else None
        if template in (None, default_template(self.question, open_ended)):
            template = default_template(question, open_ended)
        message = fill(template or "", question)
        if own and own in self.trace.prompt:  # rendering anew could print another date
            before, _, after = self.trace.prompt.rpartition(own)
            prompt = before + message.strip() + after
        else:
            prompt = self._subject.render(message, self._settings.system)
        return self._subject.encode(prompt, "")[0] + self.start[len(self.trace.prompt_tokens or ()) :]

    def _in_place_of(self, index: int, text: str) -> list[int]:
        """With the white space that the sentence's own tokens have around them."""
        start, end = self._bounds[index : index + 2]
        own, _ = self._spelled(self._tokens[:start], self._tokens[start:end])
        lead, trail = own[: len(own) - len(own.lstrip())], own[len(own.rstrip()) :]
        return self._inspector.encode(lead + text.strip() + trail)

    def _target(self, text: str, context: list[int], tokens: list[int]) -> Target:
        return Target(text, context, tokens, content_tokens(*self._spelled(context, tokens)))

    def _spelled(self, context: list[int], tokens: list[int]) -> tuple[str, list[int | None]]:
        """The tokens' text, and where each ends in it."""
        before, local = context[-8:], self._inspector.local
        text, ends = self._inspector.recall(
            "spelling",
            lambda: (local.tokens.text(before, tokens), local.tokens.ends(before, tokens)),
            before=before,
            tokens=tokens,
        )
        return text, ends
