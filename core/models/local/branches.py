"""Draws with the same history share a branch, which splits when they choose different tokens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq

from ...progress import Progress
from .drafts import Draft, Written, spelled
from .draws import Draw, Finished, by_prefix
from .tails import PAGE, pages_for
from .trunk import TrunkCache

_GROWN = 0.7  # the share of its length that a rollout has room kept for, as few are full grown at once


@dataclass(eq=False)
class Call:
    """One caller's draws, all on one trunk."""

    trunk: TrunkCache
    written: Written
    finished: Finished
    progress: Progress
    unfinished: int
    error: Exception | None = None

    @property
    def is_over(self) -> bool:
        return not self.unfinished or self.error is not None

    def branches(self, draws: Sequence[Draw]) -> list["Branch"]:
        # The prefix's last token is run again in the tail, which yields the first logits.
        return [
            Branch(self, same[0].cut - 1, [self.trunk.tokens[same[0].cut - 1], *same[0].suffix], same)
            for same in by_prefix(draws)
        ]


@dataclass(eq=False)
class Branch:
    call: Call
    trunk_length: int
    tail: list[int]  # the tokens after the trunk; those from `fed` on are still to be run
    draws: list[Draw]
    fed: int = 0
    pages: list[int] = field(default_factory=list)
    slot: int = -1  # of a hybrid's recurrent state
    feeding: Sequence[int] = ()  # in this step, the draft included
    draft: Draft = field(default_factory=Draft)
    _spelled: str = ""

    @property
    def spelled(self) -> str:
        self._spelled += spelled(self.tail[len(self._spelled) :])
        return self._spelled

    @property
    def expected_pages(self) -> int:
        """Of each draw. A rollout is about as long as the rest of the trace."""
        first = self.draws[0]
        rest = min(len(self.call.written.trace) - first.cut, first.max_tokens)
        usual = len(first.suffix) + int(_GROWN * rest)
        return pages_for(max(usual, len(self.tail) + PAGE // 2))

    def children(self) -> Iterator["Branch"]:
        """After a step. All of them name this branch's own list of pages."""
        by_token, follow_ups = defaultdict(list), []
        for draw in self.draws if self.fed == len(self.tail) else ():
            if not draw.finish:
                by_token[draw.tokens[-1]].append(draw)
                continue
            self.call.written.add(draw.tokens)
            if follow_up := self.call.finished(draw):
                follow_ups.append(follow_up)
            else:
                self.call.unfinished -= 1
        if self.fed < len(self.tail):
            yield self
        elif len(by_token) == 1 and not follow_ups:
            [(token, self.draws)] = by_token.items()
            self.tail.append(token)
            yield self
        else:
            for token, draws in by_token.items():
                yield self._child([*self.tail, token], draws, self.fed)
            for draws in by_prefix(follow_ups):
                # A follow-up mostly repeats the finished text, whose keys and values are still held.
                tail = [self.tail[0], *draws[0].suffix]
                yield self._child(tail, draws, sum(takewhile(bool, map(eq, self.tail, tail[:-1]))))

    def _child(self, tail: list[int], draws: list[Draw], fed: int) -> "Branch":
        return Branch(self.call, self.trunk_length, tail, draws, fed, self.pages, self.slot)
