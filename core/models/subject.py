"""The one interface behind which every subject model samples."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from ..defaults import MAX_TOKENS, TEMPERATURE, TOP_P
from ..errors import AnchorlabError
from ..progress import Progress
from ..study import StudiedModel
from ..traces import Cut, Encoding, Trunk
from .alteration import Alteration


@dataclass(frozen=True)
class Sampling:
    temperature: float = TEMPERATURE  # 0 is greedy
    top_p: float = TOP_P
    max_tokens: int = MAX_TOKENS
    seed: int = 0
    until_box_closes: bool = False  # the text so far ends inside "\boxed{"

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise AnchorlabError(f"temperature must be a positive number, not {self.temperature}")
        if not 0 < self.top_p <= 1:
            raise AnchorlabError(f"top-p must be above 0 and at most 1, not {self.top_p}")
        if self.max_tokens < 1:
            raise AnchorlabError(f"max-tokens must be at least 1, not {self.max_tokens}")
        for name in ("temperature", "top_p"):  # 1 and 1.0 must hash to one key
            object.__setattr__(self, name, float(getattr(self, name)))


@dataclass(frozen=True)
class Request:
    """Continue the trunk's prefix at `cut`, followed by `suffix`."""

    cut: Cut
    sampling: Sampling
    suffix: str = ""
    index: int = 0
    purpose: str = "rollout"  # keeps, say, the trace from being drawn again as its own rollout 0
    pausing: bool = False  # it may end early, as "length", once a sentence is over and the next has begun
    one_line: bool = False  # it may end early, as "stop", at a line break


class Generation(NamedTuple):
    text: str
    finish: Literal["stop", "length"]
    tokens: list[int]  # without the end-of-turn token


class CutShort(Generation):
    """One that a server ended before its limit. Given more room it would go on, so it is not memoized."""

    is_new = True  # else the server had no more room for it than when it was drawn


# Takes a finished generation, and may ask for one that builds on it at the same cut.
OnDone = Callable[[Request, Generation], Request | None]

Head = tuple[int, int]  # layer, query head

UNNAMED = "(unnamed)"  # hooks that nothing identifies, so that no result of theirs may be kept


class Query(NamedTuple):
    """How likely is `continuation` after the trunk's prefix at `cut`, followed by `suffix`?"""

    cut: Cut
    suffix: str
    continuation: str  # never empty


class ModelRecord(NamedTuple):
    name: str
    revision: str | None
    fingerprint: str  # of weights, configuration, tokenizer, adapter and hooks
    dtype: str
    adapter: str | None = None
    hooks: str | None = None  # their name

    @property
    def label(self) -> str:
        return StudiedModel(**self._asdict()).label


class Subject(Protocol):
    """A model that continues raw text. Nothing here is memoized: see `MemoizedSubject`."""

    @property
    def record(self) -> ModelRecord:
        """Available without loading the weights."""

    def render(self, message: str, system: str | None, /, **options: Any) -> str:
        """The exact prompt that puts `message` to the model."""

    def encode(self, prompt: str, response: str) -> tuple[list[int], Encoding]:
        """The tokens of both. Raises if together they do not fit the model's context."""

    def start_tokens(self) -> list[int]:
        """What it expects before any text: one token, or none."""

    def align(self, before: Sequence[int], tokens: Sequence[int]) -> list[int | None]:
        """Where each generated token ends in the generation's text."""

    def generate(self, trunk: Trunk, requests: Sequence[Request], done: OnDone, progress: Progress) -> None:
        """Calls `done` as each request finishes, in any order, and serves what `done` returns too.

        A request's random stream depends on that request alone, never on the rest of the batch.
        """

    def score(self, trunk: Trunk, queries: Sequence[Query], progress: Progress) -> list[float]:
        """The natural log-probability of each continuation, before any temperature or top-p.

        Where the subject can see them, longer tokens that begin with the continuation's last token count
        too, so that "7}" also covers "7}." Raises `Unavailable` if it has no log-probabilities to give.
        """


@runtime_checkable
class Weighted(Protocol):
    """A subject whose weights are in this process."""

    def altered(self, alteration: Alteration) -> Subject: ...

    def shape(self) -> "Shape": ...

    def summed_outputs(
        self, tokens: Sequence[int], spans: Sequence[range], layer: int, progress: Progress
    ) -> list[list[float]]:
        """[spans, hidden size]: the residual stream after a layer, summed over each span's positions."""


class Shape(NamedTuple):
    layers: int
    hidden_size: int
    recurrent: bool  # some layers have no attention
