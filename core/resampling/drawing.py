"""Drawing rollouts and forced answers at every cut of a trace."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..models import Generation, MemoizedSubject, Request, Sampling
from ..outcomes import answer_cue, forcing_cue, marked_answer
from ..progress import Progress
from ..traces import Trace
from .tracing import answer_sampling, cue_request, cued_answer

Place = tuple[int, int]  # cut, rollout index
STAGE = "Resampling"
_ANSWER_COST = 8  # tokens, for the progress bar


class _Meter(Progress):
    """Rollouts finish in waves. Counting their tokens meanwhile steadies the time left."""

    def __init__(self, outer: Progress, stage: str, total: float) -> None:
        super().__init__(outer.stop)
        self._outer, self._total = outer, total
        self._finished = self._in_flight = self._shown = 0.0
        outer.start(stage, total)

    def note(self, message: str) -> None:
        self._outer.note(message)

    def drew(self, tokens: int) -> None:
        self._outer.drew(tokens)
        self._in_flight += tokens
        self.finished(0, 0)

    def finished(self, expected: float, drawn: int) -> None:
        self._finished += expected
        self._in_flight = max(self._in_flight - drawn, 0)
        # The last rollouts may run longer than expected, and the bar is full only once they have ended.
        done = min(self._finished + self._in_flight, (self._finished + 3 * self._total) / 4)
        self._outer.advance(max(done - self._shown, 0))
        self._shown = max(done, self._shown)


class Resampler:
    """Collects rows for the tables `rollouts`, `forced` and `branches`."""

    def __init__(self, subject: MemoizedSubject, trace: Trace, sampling: Sampling, open_ended: bool) -> None:
        self.subject, self.trace, self.sampling, self.open_ended = subject, trace, sampling, open_ended
        self._cut_number = {trace.cut(cut): cut for cut in range(trace.num_cuts)}
        self._rows: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)  # by purpose
        self._unfinished: Counter[tuple[str, int]] = Counter()  # by purpose and cut

    def draw(
        self, rollouts: Iterable[Place], forced: Iterable[Place], progress: Progress, stage: str = STAGE
    ) -> None:
        # Early cuts go first: their rollouts are the longest, and short ones fill the batch at the end.
        requests = [
            Request(self.trace.cut(cut), self.sampling, index=index) for cut, index in sorted(rollouts)
        ]
        requests += [self._forced_request(cut, index) for cut, index in sorted(forced)]
        self._serve(requests, progress, stage)

    def branch(self, sentence: int, edit: str, count: int, progress: Progress) -> None:
        """Continues from `edit` in the sentence's place, with the same whitespace around it."""
        span = self.trace.sentences[sentence]
        original = self.trace.response[span.start : span.end]
        suffix = (
            original[: len(original) - len(original.lstrip())] + edit + original[len(original.rstrip()) :]
        )
        cut = self.trace.cut(sentence)
        self._serve(
            [Request(cut, self.sampling, suffix, index, "branch") for index in range(count)], progress
        )

    def rows(self, purpose: str) -> pd.DataFrame:
        """Only of cuts that are complete: the first rollouts to finish are short, a biased sample."""
        rows = [row for row in self._rows[purpose] if not self._unfinished[purpose, row["cut"]]]
        return pd.DataFrame(
            rows, columns=["cut", "index", "text", "finish", "num_tokens", "answer", "answer_cued"]
        )

    def _serve(self, requests: list[Request], progress: Progress, stage: str = STAGE) -> None:
        """All from one prefill."""
        awaiting_cue: dict[Request, list[tuple[str, dict[str, Any]]]] = {}

        def keep(purpose: str, row: dict[str, Any]) -> None:
            self._rows[purpose].append(row)
            self._unfinished[purpose, row["cut"]] -= 1

        def done(request: Request, generation: Generation) -> Request | None:
            meter.finished(self._cost(request), len(generation.tokens) + 1)
            if request.purpose == "cue":
                for purpose, row in awaiting_cue.pop(request):
                    keep(purpose, row | {"answer": cued_answer(generation)})
                return None
            row, cue = self._record(request, generation)
            if cue is None:
                keep(request.purpose, row)
                return None
            # Rollouts with the same text share one cue.
            awaiting_cue.setdefault(cue, []).append((request.purpose, row))
            return cue if len(awaiting_cue[cue]) == 1 else None

        if requests:
            self._unfinished.update((request.purpose, self._cut_number[request.cut]) for request in requests)
            meter = _Meter(progress, stage, sum(map(self._cost, requests)))
            self.subject.generate(self.trace.trunk, requests, done, meter)

    def _forced_request(self, cut: int, index: int) -> Request:
        sampling = self.sampling if self.open_ended else answer_sampling(self.sampling)
        cue = forcing_cue(self.trace.prefix(cut), self.trace.thinking, self.open_ended)
        return Request(self.trace.cut(cut), sampling, cue, index, "forced")

    def _record(self, request: Request, generation: Generation) -> tuple[dict[str, Any], Request | None]:
        cut = self._cut_number[request.cut]
        row: dict[str, Any] = {
            "cut": cut,
            "index": request.index,
            "text": generation.text,
            "finish": generation.finish,
            "num_tokens": len(generation.tokens),
            "answer": None,
            "answer_cued": False,
        }
        if generation.finish == "length" or self.open_ended:
            return row, None
        if request.purpose == "forced":  # only the forced box counts, whatever the prefix holds
            return row | {"answer": cued_answer(generation)}, None
        response = self.trace.prefix(cut) + request.suffix + generation.text
        if answer := marked_answer(response, self.trace.thinking):
            return row | {"answer": answer}, None
        suffix = request.suffix + generation.text + answer_cue(response, self.trace.thinking)
        return row | {"answer_cued": True}, cue_request(request.cut, suffix, self.sampling)

    def _cost(self, request: Request) -> float:
        """In tokens. A rollout is about as long as the rest of the trace."""
        if request.purpose == "cue":
            return 0
        if request.purpose == "forced" and not self.open_ended:
            return _ANSWER_COST
        rest = (
            len(self.trace.prompt_tokens or ())
            + len(self.trace.response_tokens or ())
            - (request.cut.tokens or 0)
        )
        return _ANSWER_COST + min(rest, self.sampling.max_tokens)
