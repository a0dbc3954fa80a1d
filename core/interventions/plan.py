"""What the user asked to be done to a sentence. Creating a plan checks it, before any model is looked for."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .. import defaults
from ..errors import AnchorlabError
from ..functions import described
from ..limits import MAX_CHARS, MAX_ROLLOUTS, MAX_SEED, MAX_TOKENS, check_numbers, check_threshold
from ..memo import digest
from ..traces import Splitter
from .meanings import Meaning
from .steering import Steering

_LIMITS = {"rollouts": (1, MAX_ROLLOUTS), "tries": (1, 10_000), "max_tokens": (1, MAX_TOKENS)}
_LIMITS |= {"seed": (0, MAX_SEED)}
REDRAWING = ("remove", "ban", "prefer")
_OFF_POLICY = ("replace", "insert")


@dataclass(frozen=True)
class Plan:
    """A thought to ban or prefer is `text`, `words` or `function`, and without them the sentence itself."""

    kind: str  # replace, insert, remove, ban, prefer, transplant, hide or steer
    text: str | None = None
    words: tuple[str, ...] = ()
    function: Callable[[str], bool] | None = None
    name: str | None = None  # of the function
    rater: str | None = None  # who judges whether a sentence has the meaning of `text`
    steering: Steering | None = None
    system: str | None = None  # these two and `model` are a transplant's
    question: str | None = None
    model: str | None = None  # in words, if it is not the one that wrote the trace
    stand_in: str | None = None  # the model that is named for an import
    rollouts: int = defaults.INTERVENTION_ROLLOUTS
    tries: int = defaults.TRIES
    threshold: float = defaults.THRESHOLD
    control: bool = True
    max_tokens: int | None = None
    seed: int | None = None
    splitter: Splitter | None = None

    def __post_init__(self) -> None:
        check_numbers(self, _LIMITS, "max_tokens", "seed")
        check_threshold(self.threshold)
        texts = [("text", self.text), ("question", self.question), *(("word", word) for word in self.words)]
        for name, text in [*texts, ("system prompt", self.system or None)]:
            if text is not None and not (isinstance(text, str) and 0 < len(text.strip()) <= MAX_CHARS):
                raise AnchorlabError(f"the {name} must have between 1 and {MAX_CHARS:,} characters")
            if text is not None and text != text.encode(errors="replace").decode():
                raise AnchorlabError(f"the {name} holds half of a Unicode character")
        object.__setattr__(self, "text", self.text and self.text.strip())
        object.__setattr__(self, "words", tuple(word.strip() for word in self.words))

    @property
    def id(self) -> str:
        """The same when there are more rollouts or tries, or the study has other sentences."""
        thought = [self.text, self.words, self.name, self.function and described(self.function), self.rater]
        where = [self.system, self.question, self.model, self.stand_in, self.steering and self.steering.key]
        return digest([self.kind, thought, self.threshold, where, self.max_tokens, self.seed])[:12]

    @property
    def by_similarity(self) -> bool:
        """Whether `threshold` decides which sentences have its thought."""
        return self.kind in REDRAWING and not (self.words or self.function or (self.text and self.rater))

    @property
    def what(self) -> str:
        """What was done, in the same words for every study."""
        if self.kind == "transplant":
            changes = {"the system prompt": self.system, "the question": self.question}
            changed = [f"{name} “{text}”" for name, text in changes.items() if text is not None]
            return " and ".join(filter(None, [self.model, *changed]))
        if self.steering:
            return self.steering.what
        if self.words:
            return "sentences with " + " or ".join(f"“{word}”" for word in self.words)
        if self.function:
            return f"sentences that {self.name} picks"
        return self.text or "the sentence"


@dataclass(frozen=True)
class MeaningPlan(Plan):
    """Bans or prefers a thought that was found across traces. `text` is its most central sentence."""

    meaning: Meaning = field(kw_only=True)

    @property
    def id(self) -> str:
        return digest([super().id, self.meaning.id])[:12]

    @property
    def by_similarity(self) -> bool:
        return False  # the meaning has a threshold of its own

    @property
    def what(self) -> str:
        said = f"sentences like “{self.text}”" if self.kind == "ban" else self.text
        return f"{said} ({self.meaning.id})"


def is_off_policy(kind: str) -> bool:
    return kind in _OFF_POLICY
