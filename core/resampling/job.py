"""Everything the user chose about a run. Creating a job checks it, before any model is looked for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Protocol

from .. import defaults
from ..errors import AnchorlabError, warn
from ..functions import described, name_of
from ..limits import LEAST_SEARCH, MAX_CHARS, MAX_ROLLOUTS, MAX_SEARCH, sentence_numbers, whole_number
from ..memo import Memo
from ..models import MemoizedSubject, Sampling
from ..problems import default_template, fill, preamble
from ..progress import Progress
from ..study import Settings, Study, Writer
from ..traces import CallFormat, Conversation, Markers, Splitter, write_turn
from .decomposing import Decomposition
from .transcripts import unpacked


class Rating(Protocol):
    """Rates the rollouts that have no rating yet, on the outcome of that name."""

    @property
    def name(self) -> str: ...

    def __call__(self, study: Study, writer: Writer, memo: Memo, progress: Progress) -> None: ...


@dataclass(frozen=True)
class Job:
    question: str
    reference: str | None = None
    trace: str | None = None
    rollouts: int | None = None
    budget: int | None = None  # rollouts in all, in place of `rollouts` at every cut
    search: int | None = None  # rollouts in all, spent on finding anchors
    sentences: tuple[int, ...] | None = None  # the only ones to resample
    rating: "Rating | None" = None
    max_tokens: int = defaults.MAX_TOKENS
    temperature: float = defaults.TEMPERATURE
    top_p: float = defaults.TOP_P
    seed: int = 0
    system: str | None = None
    template: str | None = None
    reasoning: str = defaults.PLAIN
    open_ended: bool = False
    embedder: str = defaults.EMBEDDER
    splitter: Splitter | None = None
    problem_id: str | None = None
    trace_caveats: tuple[str, ...] = ()
    trace_truncated: bool = False
    conversation: Conversation | None = None
    turn: int | None = None
    actions: bool = False
    task: str | None = None  # its name. These three are set once it is loaded, and never from keywords
    task_fingerprint: str | None = None
    scorer: str | None = None

    def __post_init__(self) -> None:
        if self.turn is not None and not (self.trace or "").strip():
            raise AnchorlabError(
                f"turn {self.turn} has no reasoning or text to resample. Choose another (`anchorlab turns` "
                "lists them), study whole turns with --chat, or in Python give the messages before it as the "
                "question, so that the model writes the turn itself"
            )
        for name, text in [("question", self.question), ("trace", self.trace), ("answer", self.reference)]:
            if text is not None and not text.strip():
                raise AnchorlabError(f"the {name} is empty")
            if text is not None and re.search("[\ud800-\udfff]", text):
                raise AnchorlabError(f"the {name} holds half of a Unicode character")
            if text is not None and len(text) > MAX_CHARS:
                raise AnchorlabError(f"the {name} has {len(text):,} characters; the limit is {MAX_CHARS:,}")
        if self.rollouts is not None and self.budget is not None:
            raise AnchorlabError("give either rollouts, which is per cut, or a budget for the whole trace")
        if self.search is not None:
            if self.rollouts is not None or self.budget is not None:
                raise AnchorlabError("a search counts its own rollouts, so it takes no rollouts or budget")
            object.__setattr__(self, "search", whole_number("search", self.search, LEAST_SEARCH, MAX_SEARCH))
        if self.sentences is not None:
            if self.budget is not None:
                raise AnchorlabError("a budget is for the whole trace: give sentences rollouts or a search")
            object.__setattr__(self, "sentences", sentence_numbers(self.sentences))
        if self.rollouts is None and self.budget is None and self.search is None:
            object.__setattr__(self, "rollouts", defaults.ROLLOUTS)
        if not 0 <= (self.rollouts or 0) <= MAX_ROLLOUTS:
            raise AnchorlabError(f"rollouts must be between 0 and {MAX_ROLLOUTS:,}, not {self.rollouts}")
        if self.budget is not None:
            if not isinstance(self.budget, Integral) or self.budget < 1:
                raise AnchorlabError(
                    f"the budget must be a whole number of rollouts above 0, not {self.budget}"
                )
            object.__setattr__(self, "budget", int(self.budget))
        if self.sampling.temperature == 0:
            raise AnchorlabError("temperature must be above 0, or every rollout is the same")
        if self.open_ended and self.reference is not None:
            raise AnchorlabError("an open-ended run reads no answers, so it takes no reference answer")
        if not (self.splitter is None or callable(self.splitter)):
            raise AnchorlabError("a splitter is a function from a text to its sentences")
        fill(self._template, self.question)
        self._check_reasoning()

    def _check_reasoning(self) -> None:
        if self.reasoning not in defaults.REASONINGS:
            raise AnchorlabError(
                f"unknown reasoning {self.reasoning!r:.40}: choose from {', '.join(defaults.REASONINGS)}"
            )
        unfit = {
            "has the model write the trace, so it takes none of yours": self.trace is not None,
            "takes a question, and no messages": self.conversation is not None,
            "ends in a short answer, so it cannot be open-ended": self.open_ended,
        }
        for why, is_so in unfit.items():
            if is_so and self.reasoning != defaults.PLAIN:
                raise AnchorlabError(f"{self.reasoning} reasoning {why}")

    @classmethod
    def given(cls, keywords: Mapping[str, Any]) -> "Job":
        """From a call's keywords, in which the question or the trace may be chat messages."""
        if keywords.get("task") is not None and keywords.get("reasoning", defaults.PLAIN) != defaults.PLAIN:
            raise AnchorlabError("a task has its own prompts, so its reasoning can only be plain")
        names = {each.name for each in fields(cls)} - {"task", "task_fingerprint", "scorer"}
        chosen = {name: value for name, value in keywords.items() if name in names}
        if (answer := keywords.get("answer")) is not None:
            chosen["reference"] = str(answer).strip()
        found, notices = unpacked(chosen)
        chosen |= found
        if chosen["question"] is None:
            raise AnchorlabError("give a question: only a trace of chat messages can bring its own")
        job = cls(**chosen)
        warn(*notices)
        return job

    @property
    def outcome(self) -> str | None:
        return self.rating.name if self.rating else None

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.temperature, self.top_p, self.max_tokens, self.seed)

    def settings(self, subject: MemoizedSubject) -> Settings:
        own = {name: getattr(self, name) for name in Settings.model_fields if hasattr(self, name)}
        if self.splitter:
            name = name_of(self.splitter)
            own["splitter"] = described(self.splitter) if name == "<lambda>" else name
        own |= {"template": self._template, "template_options": subject.template_options}
        own["unmarked"] = subject.unmarked
        return Settings(**own)

    def prompt(self, subject: MemoizedSubject) -> str:
        if self.context:
            return subject.prompt_of(self.context).prompt
        return subject.render(self.message, self.system)

    def decomposition(self, prompt: str) -> Decomposition | None:
        if self.reasoning == defaults.PLAIN:
            return None
        return Decomposition(self.reasoning, prompt, fill(self._template, self.question))

    def response(self, prompt: str, markers: Markers, calls: CallFormat | None) -> str:
        """The brought trace as the subject would have written it; empty if there is none."""
        made = self.conversation.turn(self.turn).calls if self.conversation and self.turn is not None else ()
        if made and calls:
            return write_turn(prompt, self.trace or "", made, markers, calls)
        return "" if self.trace is None else markers.fit(prompt, self.trace)

    def calls(self, subject: MemoizedSubject) -> CallFormat | None:
        """How the subject writes them, if tools are in play."""
        held = self.conversation
        return subject.calls if held and (held.tools or any(each.calls for each in held.messages)) else None

    @property
    def context(self) -> Conversation | None:
        return self.conversation and self.conversation.before(self.turn)

    @property
    def message(self) -> str:
        return preamble(self.reasoning) + fill(self._template, self.question)

    @property
    def _template(self) -> str:
        return default_template(self.question, self.open_ended) if self.template is None else self.template
