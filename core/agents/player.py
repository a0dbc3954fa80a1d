"""Playing episodes in waves, each of them once, within a cap on tokens.

Short episodes end first, so a wave counts whole or not at all. Those of a broken wave wait in the memo store.

If the subject can finish none of the first eight episodes, the run stops. Under a cap, episodes begin only
while there is room for each to be as costly as the costliest so far, so the run stops a little early.
"""

from collections.abc import Iterator, Sequence

from ..errors import AnchorlabError
from ..memo import Memo, digest
from ..outcomes import FAILURES
from ..progress import Progress
from ..traces import Conversation, Tool
from .episode import Failed, Record, Result, Start
from .evaluation import Actor, Evaluation
from .scores import outcome_of
from .tasks import Environment

_TRIAL = 8  # episodes, which show whether the task can be played at all
_WAVE = 16  # times the number that run at once


class CapReached(Exception):
    pass


def _proves(result: Result) -> bool:
    """An episode that only replays the whole record never reaches the subject."""
    return result.status not in FAILURES and any(each.role == "assistant" for each in result.messages)


class Player:
    def __init__(
        self,
        environment: Environment,
        conversation: Conversation,
        actor: Actor,
        memo: Memo,
        progress: Progress,
        cap: int | None = None,
    ) -> None:
        self.environment, self.record, self.actor = environment, Record(conversation), actor
        self.memo, self._progress, self._cap = memo, progress, cap
        self.played = 0  # new episodes
        self.proven = False  # the subject has played an episode of this study through
        self._costs: list[int] = []
        self._digests = [digest(environment.fingerprint)]  # of the first so many messages
        for message in conversation.messages:
            self._digests.append(digest([self._digests[-1], message.model_dump_json(exclude_defaults=True)]))

    def stored(self, start: Start) -> Result | None:
        held = self.memo.get(self._key(start))
        result = None if held is None else Result.model_validate(held)
        return None if result is None or self._lacks_score(result) else result

    def _lacks_score(self, result: Result) -> bool:
        """Raises for a score that is no outcome."""
        is_scored = result.status in ("scored", "limit")
        return is_scored and outcome_of(self.environment.scorer, result.scores) is None

    def play(self, starts: Sequence[Start], stage: str) -> Iterator[list[tuple[Start, Result]]]:
        """Wave by wave, in the order given."""
        stored = [self.stored(start) for start in starts]
        new = [place for place, result in enumerate(stored) if result is None]
        self._costs += [result.tokens for result in stored if result]
        self.proven |= any(map(_proves, filter(None, stored)))
        if new:
            self._progress.start(stage, len(new))
            self.actor.expect(self.record.context)
        first, failure = 0, None
        while first < len(starts):
            size = self._wave_size() if new else 0
            wave, new = new[:size], new[size:]
            played = self._wave([starts[place] for place in wave]) if wave else {}
            end = wave[-1] + 1 if new else len(starts)
            results = [stored[place] or played[starts[place].place] for place in range(first, end)]
            yield list(zip(starts[first:end], results, strict=True))
            first = end
            failure = failure or next((each for each in results if each.status in FAILURES), None)
            if failure and not self.proven and (self.played >= _TRIAL or not new):
                what = "differs from the record" if failure.status == "differs" else "failed"
                raise AnchorlabError(
                    f"no episode could be scored, so the run stops. The first {what}: {failure.detail}"
                )

    def tools_offered(self) -> tuple[Tool, ...]:
        """At the turn after the record, which only a replay can show. None are found if that fails."""
        start = Start("tools", 0, 0, len(self.record.places))

        def stop() -> None:
            raise Failed("cut off", "no turn is wanted")

        if (held := self.memo.get(self._key(start))) is None:
            evaluation = Evaluation(self.environment, self.record, [start], self.actor, lambda *_: None, stop)
            evaluation.run(Progress(self._progress.stop))
            if (offered := evaluation.episodes[0].offered) is None:
                return ()
            self.memo.set(self._key(start), held := [tool.model_dump() for tool in offered])
        return tuple(map(Tool.model_validate, held))

    def _wave_size(self) -> int:
        """Under a cap, as many as would fit if each cost as much as the dearest so far."""
        size = _WAVE * self.actor.width if self.proven else _TRIAL
        if self._cap is None:
            return size
        fitting = (self._cap - self.actor.tokens) // max([1, *self._costs])
        if fitting < 1:
            raise CapReached
        return min(size, fitting, max(sum(map(bool, self._costs)), 1))

    def _wave(self, starts: list[Start]) -> dict[tuple[str, int, int], Result]:
        results = {}

        def finished(start: Start, result: Result) -> None:
            # A failure is tried again by the next run. Its turns are stored, so that costs no calls.
            if result.status not in FAILURES:
                self.memo.set(self._key(start), result.model_dump(exclude_defaults=True))
            if self._lacks_score(result):
                result.status, result.detail = "error", f"the scorer {self.environment.scorer} gave no score"
            self.proven |= _proves(result)
            results[start.place] = result
            self._costs.append(result.tokens)
            self.played += 1

        evaluation = Evaluation(self.environment, self.record, starts, self.actor, finished, self._check_cap)
        evaluation.run(self._progress)
        self._check_tools(evaluation)
        return results

    def _check_cap(self) -> None:
        if self._cap is not None and self.actor.tokens >= self._cap:
            raise CapReached(
                "An episode was stopped halfway, and waits in the cache with those begun beside it."
            )

    def _check_tools(self, evaluation: Evaluation) -> None:
        held = self.record.conversation
        recorded = {
            tool.name for tools in (held.tools, *(m.tools or () for m in held.messages)) for tool in tools
        }
        offered = {tool.name for episode in evaluation.episodes for tool in episode.offered or ()}
        if recorded and (others := sorted(offered - recorded)):
            self._progress.note(f"The task offers tools that the record lacks: {', '.join(others)[:200]}.")
        if offered and (others := sorted({tool.name for tool in held.tools} - offered)):
            self._progress.note(f"The record has tools that the task lacks: {', '.join(others)[:200]}.")

    def _key(self, start: Start) -> str:
        places = self.record.places
        prefix = self._digests[places[start.replayed] if start.replayed < len(places) else -1]
        opening = start.opening and start.opening.model_dump_json(exclude_defaults=True)
        return self.actor.key("episode", prefix=prefix, opening=opening, place=start.place)
