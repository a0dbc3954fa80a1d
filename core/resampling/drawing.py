"""The one way to draw rollouts under conditions, and to read the answer of each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from ..errors import Refused
from ..models import Generation, MemoizedSubject, Request, Sampling
from ..outcomes import ANSWER_TOKENS, RULES, Actions, answer_cue, forcing_cue, rollout_answer
from ..progress import Progress
from ..study import Settings
from ..traces import Cut, box_content
from .conditions import Condition, Prefixes
from .decomposing import Decomposition, is_recomposed
from .meter import Meter
from .rejection import Redrawing

Draw = tuple[Condition, int]  # with the rollout's index, which decides its random stream
Row = dict[str, Any]

_COLUMNS = ["index", "text", "finish", "num_tokens", "answer", "answer_cued", "rules"]
_ANSWER_COST = 8  # tokens, for the progress bar


@dataclass
class Drawer:
    """A finished rollout that marks no answer is asked for it. One that is cut off has none.

    With `ask_cut_off` it is asked too, for methods in which a low token limit would otherwise make every
    condition alike. One that should have decomposed the question and did not has no answer.
    """

    subject: MemoizedSubject
    sampling: Sampling
    progress: Progress
    open_ended: bool = False
    ask_cut_off: bool = False
    actions: Actions | None = None  # read in the place of answers, and never asked for
    decomposition: Decomposition | None = None  # how the study's model reasons, unless plainly
    drawn: dict[Draw, Row] = field(default_factory=dict)  # so far, also if drawing was cut short

    def draw(self, draws: Sequence[Draw], stage: str, known: Mapping[Draw, Generation] = {}) -> pd.DataFrame:
        """One row per draw, in order. Those on one trunk share a batch. The `known` are only read."""
        batches: defaultdict[Prefixes, dict[Request, list[Draw]]] = defaultdict(dict)
        # Early cuts go first: their rollouts are the longest, and short ones fill the batch at the end.
        for draw in sorted(draws, key=lambda draw: (draw[0].forced, draw[0].cut)):
            batches[draw[0].prefixes].setdefault(self.request(*draw), []).append(draw)
        if batches:
            costs = [self._cost(each[0][0]) for batch in batches.values() for each in batch.values()]
            limit = max(request.sampling.max_tokens for batch in batches.values() for request in batch)
            meter = Meter(self.progress, stage, costs, limit)
            refusals = []
            for prefixes, batch in batches.items():
                try:
                    self._serve(prefixes, batch, known, meter)
                except Refused as refusal:  # the other trunks may fare better
                    refusals.append(refusal)
            if refusals:
                raise refusals[0]
        return self.rows(draws)

    def rows(self, draws: Sequence[Draw]) -> pd.DataFrame:
        rows = [self.drawn[draw] | {"cut": draw[0].cut, "index": draw[1], "rules": RULES} for draw in draws]
        ruled = any(condition.rejection for condition, _ in draws)
        return pd.DataFrame(rows, columns=["cut", *_COLUMNS, *["redraws", "met"] * ruled])

    def request(self, condition: Condition, index: int) -> Request:
        prefixes, sampling = condition.prefixes, self.sampling
        suffix = prefixes.remainder(condition.cut) + condition.edit
        if condition.forced and self.actions:
            suffix += self.actions.cue(condition.prefix)
        elif condition.forced:
            suffix += forcing_cue(condition.prefix, prefixes.thinking, prefixes.markers, self.open_ended)
            sampling = sampling if self.open_ended else _short(sampling)
        purpose = condition.purpose or (
            "forced" if condition.forced else "branch" if condition.edit else "rollout"
        )
        return Request(prefixes.cuts[condition.cut], sampling, suffix, index, purpose)

    def writer(self, prefixes: Prefixes) -> MemoizedSubject:
        """What serves the requests on that trunk."""
        way = self.decomposition
        return way.writer(self.subject, prefixes.prompt, prefixes.markers) if way else self.subject

    def begun(self, prefixes: Prefixes, requests: Sequence[Request]) -> set[Request]:
        """Those that the store holds, whole or as far as a server let them go."""
        if self.decomposition:
            return self.decomposition.begun(self.subject, prefixes, requests)
        return self.subject.begun(prefixes.trunk, requests)

    def _serve(
        self,
        prefixes: Prefixes,
        batch: dict[Request, list[Draw]],
        known: Mapping[Draw, Generation],
        meter: Meter,
    ) -> None:
        asked: dict[Request, list[tuple[Draw, Row]]] = {}  # rollouts with the same text share one cue
        redrawing: dict[Request, Redrawing] = {}  # by the request that it waits for
        redrawn: dict[Request, Row] = {}

        def begin(request: Request) -> Request:
            if rule := batch[request][0][0].rejection:
                rollout = Redrawing(request, rule, self.subject, prefixes.markers)
                redrawing[request := rollout.next()] = rollout
            return request

        def arrived(request: Request, generation: Generation) -> Request | None:
            if (rollout := redrawing.pop(request, None)) is None:
                return done(request, generation)
            if following := rollout.after(request, generation):
                redrawing[following] = rollout
                return following
            redrawn[rollout.request] = {"redraws": rollout.redraws, "met": rollout.met}
            return done(rollout.request, rollout.kept)

        def done(request: Request, generation: Generation) -> Request | None:
            if request.purpose == "cue":
                meter.finished(0, len(generation.tokens) + 1)
                for draw, row in asked.pop(request):
                    self.drawn[draw] = row | {"answer": cued_answer(generation)}
                return None
            (condition, _), (text, finish, tokens) = batch[request][0], generation
            meter.finished(self._cost(condition), len(tokens) + 1)
            answer, reasoned = None, not (self.open_ended or self.actions or condition.forced)
            if self.decomposition and finish == "stop" and not is_recomposed(condition.prefix + text):
                reasoned = False  # it left the format, so its answer would be that of plain reasoning
            if self.actions and finish == "stop":
                cue_text = self.actions.cue(condition.prefix) if condition.forced else ""
                answer = self.actions.read(condition.prefix + cue_text + text)
            elif condition.forced and not self.actions and not self.open_ended:
                answer = cued_answer(generation)
            elif reasoned and finish == "stop":
                answer = rollout_answer(condition.prefix, text, prefixes.thinking, prefixes.markers)
            ask = reasoned and answer is None and (finish == "stop" or self.ask_cut_off)
            row = {"text": text, "finish": finish, "num_tokens": len(tokens)}
            row |= {"answer": answer, "answer_cued": ask} | redrawn.pop(request, {})
            if not ask:
                self.drawn |= dict.fromkeys(batch[request], row)
                return None
            suffix = (
                request.suffix
                + text
                + answer_cue(condition.prefix + text, prefixes.thinking, prefixes.markers)
            )
            cue = cue_request(request.cut, suffix, self.sampling)
            if self.subject.alteration.seed is not None:  # it is asked of the model that wrote it
                cue = replace(cue, index=request.index)
            first = cue not in asked
            asked.setdefault(cue, []).extend((draw, row) for draw in batch[request])
            return cue if first else None

        requests = [
            done(request, known[same[0]]) if same[0] in known else begin(request)
            for request, same in batch.items()
        ]
        self.writer(prefixes).generate(prefixes.trunk, list(filter(None, requests)), arrived, meter)

    def _cost(self, condition: Condition) -> float:
        """In tokens. A rollout is about as long as the rest of the trace, if there is a trace."""
        if condition.forced and not (self.open_ended or self.actions):
            return _ANSWER_COST
        prefixes, most = condition.prefixes, self.sampling.max_tokens
        rest = (prefixes.trunk.end.tokens or 0) - (prefixes.cuts[condition.cut].tokens or 0)
        return _ANSWER_COST + (min(rest, most) if len(prefixes.cuts) > 1 else most)


def _short(sampling: Sampling) -> Sampling:
    return replace(sampling, max_tokens=min(sampling.max_tokens, ANSWER_TOKENS), until_box_closes=True)


def sampling_of(settings: Settings, **chosen: float | None) -> Sampling:
    """A study's own, but for what is chosen. What an import does not say has its default."""
    own = settings.model_dump(include={"temperature", "top_p", "max_tokens", "seed"}, exclude_none=True)
    own |= {name: value for name, value in chosen.items() if value is not None}
    return Sampling(**own)


def cue_request(cut: Cut, suffix: str, sampling: Sampling) -> Request:
    """Asks for the answer that a finished response gave in prose. Greedy: it reads, it does not resample."""
    greedy = replace(_short(sampling), temperature=0.0, top_p=1.0, seed=0)
    return Request(cut, greedy, suffix, purpose="cue")


def cued_answer(generation: Generation) -> str | None:
    return box_content(generation.text) or None
