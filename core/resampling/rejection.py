"""Drawing a rollout sentence by sentence, and drawing again any sentence that a rule rejects.

A rollout is a chain of requests, each of which continues the text that has been kept. The trunk sampler
holds on to the keys and values of that text, so going back to a sentence's start computes nothing twice. The
requests know nothing of the rule, and are memoized like any others.

A sentence is over only once the next has begun. That beginning is kept: to draw it again would favour
sentences that go on.

A hybrid cannot undo its recurrent state, so it reads the rollout again after each redraw. A server writes 256
tokens at a time, and what follows a rejected sentence is wasted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ..models import CutShort, Generation, MemoizedSubject, Request, Served
from ..traces import Markers, Splitter, sentence_spans

_SERVED_TOKENS = 256  # a server cannot pause after a sentence, so it writes this many at a time


@dataclass(frozen=True, eq=False)
class Rejection:
    """`rejects` is also asked about "", if the reasoning ends at once and only its first sentence counts."""

    rejects: Callable[[Sequence[str]], Sequence[bool]]
    throughout: bool  # else only the first sentence is judged
    tries: int  # at one place, after which the rollout is given up
    batch: int = 1  # sentences that are worth waiting for, before a slow judge is asked
    splitter: Splitter | None = None
    _verdicts: dict[str, bool] = field(default_factory=dict)
    _waiting: dict[str, None] = field(default_factory=dict)

    def verdicts(self, sentences: Sequence[str], now: bool) -> list[bool] | None:
        """None while they wait for a batch. The rollout goes on meanwhile, and may go further back later."""
        unknown = [sentence for sentence in sentences if sentence not in self._verdicts]
        self._waiting.update(dict.fromkeys(unknown))
        if unknown and not now and len(self._waiting) < self.batch:
            return None
        if unknown:
            self._verdicts.update(zip(self._waiting, self.rejects(list(self._waiting)), strict=True))
            self._waiting.clear()
        return [self._verdicts[sentence] for sentence in sentences]


class Redrawing:
    """One rollout under a rule."""

    def __init__(self, request: Request, rule: Rejection, subject: MemoizedSubject, markers: Markers) -> None:
        self.request, self._rule, self._subject, self._markers = request, rule, subject, markers
        self.kept = Generation("", "length", [])
        self.redraws, self.met = 0, True
        self._settled = 0  # the start of the last accepted sentence, which a redraw after it may lengthen
        self._stuck_at, self._tries = 0, 0
        self._judging, self._capped = True, False

    def next(self) -> Request:
        request, sampling = self.request, self.request.sampling
        limit = sampling.max_tokens - len(self.kept.tokens)
        is_served = isinstance(self._subject.subject, Served)
        self._capped = self._judging and is_served and limit > _SERVED_TOKENS
        return replace(
            request,
            suffix=request.suffix + self.kept.text,
            sampling=replace(sampling, max_tokens=_SERVED_TOKENS if self._capped else max(limit, 1)),
            purpose=f"{request.purpose} {self.redraws}",
            pausing=self._judging and not is_served,
        )

    def after(self, asked: Request, piece: Generation) -> Request | None:
        """None when the rollout is over."""
        early = self._capped or (asked.pausing and len(piece.tokens) < asked.sampling.max_tokens)
        paused = piece.finish == "length" and early and bool(piece.text) and not isinstance(piece, CutShort)
        text = piece.text.rstrip("\ufffd") if paused else piece.text  # half a character cannot be continued
        self.kept = Generation(self.kept.text + text, piece.finish, self.kept.tokens + piece.tokens)
        if not self._judging or (start := self._first_rejected(paused)) is None:
            return self.next() if paused else None
        self.redraws += 1
        self._tries = 1 if start > self._stuck_at else self._tries + 1
        self._stuck_at, self._settled = max(start, self._stuck_at), min(start, self._settled)
        text = self.kept.text[:start]
        tokens = self._subject.subject.encode(".", text)[1].tokens if text else []
        self.kept, self.met = Generation(text, "length", list(tokens)), self._tries < self._rule.tries
        return self.next() if self.met else None

    def _first_rejected(self, paused: bool) -> int | None:
        """Where that sentence starts."""
        rule, first = self._rule, self._settled
        reasoning = self._markers.reasoning_of(self.kept.text)
        is_over = not paused or len(reasoning) < len(self.kept.text)
        spans = [(first + a, first + b) for a, b in sentence_spans(reasoning[first:], rule.splitter)]
        spans = spans if is_over else spans[:-1]
        if not rule.throughout:
            spans = spans[:1] or [(0, 0)] * is_over
        verdicts = rule.verdicts([reasoning[a:b].strip() for a, b in spans], is_over)
        if verdicts is None or not (spans or is_over):
            return None
        for (start, _), rejected in zip(spans, verdicts, strict=True):
            if rejected:
                return start
            self._settled = start
        self._judging = rule.throughout and not is_over
        return None
