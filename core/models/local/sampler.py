"""The shared-trunk sampler.

1. The trunk is prefilled once.
2. Draws with the same history share a branch, which is one row of the batch. A branch splits when
   its draws choose different tokens, so what they have in common is computed once.
3. Each step feeds one token to every branch, whatever its cut, and waiting draws take the places
   of finished ones.

A hybrid's rows also each carry a recurrent state, which begins as the trunk's at the row's cut.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq

import torch
from transformers import PreTrainedModel

from ...errors import AnchorlabError, is_out_of_memory
from ...progress import Progress
from ..alteration import INTACT, Alteration
from .draws import Draw, Finished, advance, by_prefix
from .recurrent import blank_states
from .states import States, bytes_per_slot
from .steering import steered
from .tails import Step, Tails, attention_kernel
from .trunk import TrunkCache, forward

# Past these, a larger batch is no faster per token.
_MOST_ROWS = {"cpu": 512, "cuda": 2048, "mps": 256}
_CPU_BLOCK = 32
_FOLLOW_UP_TOKENS = 64  # room for a cue and its answer after the longest rollout


@dataclass(eq=False)
class Branch:
    trunk_length: int
    tail: list[int]  # the tokens after the trunk; those from `fed` on are still to be run
    draws: list[Draw]
    fed: int = 0
    slot: int = -1  # where its keys and values are


class TrunkSampler:
    def __init__(self, model: PreTrainedModel, memory: int) -> None:
        """model: routed, and not changed later. memory: bytes for keys, values, scores and logits."""
        self.model, self.memory = model, memory
        self.computed_tokens = 0
        self._trunk: TrunkCache | None = None
        self._variants: list[int] = []  # of the rows of the current step
        self._most_rows = _MOST_ROWS.get(model.device.type, 256)
        self._state_bytes = bytes_per_slot(blank_states(model))
        # A hybrid's states at the cuts may take a third of the memory. More cuts are served in turn.
        self._most_cuts = max(memory // (3 * self._state_bytes or 1), 1)

    @torch.inference_mode()
    def sample(
        self,
        tokens: Sequence[int],
        draws: list[Draw],
        finished: Finished,
        progress: Progress,
        alteration: Alteration = INTACT,
    ) -> None:
        cuts = sorted({draw.cut for draw in draws})
        for first in range(0, len(cuts), self._most_cuts):
            turn = set(cuts[first : first + self._most_cuts])
            lengths = {cut - 1 for cut in turn}
            trunk = self._prefilled(tuple(tokens[: cuts[-1]]), lengths, progress, alteration.hidden)
            with steered(self.model, alteration, lambda: self._variants):
                self._sample(trunk, [draw for draw in draws if draw.cut in turn], finished, progress)

    def _sample(self, trunk: TrunkCache, draws: list[Draw], finished: Finished, progress: Progress) -> None:
        longest = max(len(draw.suffix) + draw.max_tokens for draw in draws) + _FOLLOW_UP_TOKENS
        capacity = min(self._capacity(trunk, longest), len(draws))
        waiting = deque(by_prefix(draws))
        while interrupted := self._decode(trunk, waiting, capacity, longest, finished, progress):
            if len(interrupted) == 1:
                raise AnchorlabError("the device has no memory for even one rollout; lower max-tokens")
            capacity = self._most_rows = len(interrupted) // 2
            progress.note(f"The device ran out of memory. Going on with {capacity:,} rollouts at a time.")
            for draw in interrupted:
                draw.restart()
            waiting.extendleft(by_prefix(interrupted))

    def _prefilled(
        self, tokens: tuple[int, ...], lengths: set[int], progress: Progress, hidden: range
    ) -> TrunkCache:
        """The last trunk is kept: a pilot, a budget's rounds and the faithfulness tests return to it."""
        if self._trunk is None or (self._trunk.tokens[: len(tokens)], self._trunk.hidden) != (tokens, hidden):
            self._trunk = None  # so that two are never held
            self._trunk = TrunkCache(self.model, tokens, progress, lengths, hidden)
        self._trunk.keep(lengths, progress, self._most_cuts)
        return self._trunk

    def _decode(
        self,
        trunk: TrunkCache,
        waiting: deque[list[Draw]],
        capacity: int,
        longest: int,
        finished: Finished,
        progress: Progress,
    ) -> list[Draw]:
        """Until no draw is left or memory runs out. Returns the draws that were then under way."""
        # Blocks spare PyTorch's attention most of its padding. The kernel has none, and a GPU does not mind.
        group = self.model.config.num_attention_heads // trunk.layers[0].shape[1]
        softcap = getattr(self.model.config, "attn_logit_softcapping", None)
        by_kernel = not trunk.hidden and attention_kernel(trunk.layers[0], group, softcap)
        padded = self.model.device.type == "cpu" and not by_kernel
        block = _CPU_BLOCK if padded else capacity
        tails: Tails | None = None
        states: States | None = None
        running: list[Branch] = []
        while running or waiting:
            progress.check()
            running += _admit(trunk.tokens, waiting, capacity, capacity - sum(len(b.draws) for b in running))
            unfinished = sum(len(branch.draws) for branch in running) + sum(map(len, waiting))
            try:
                tails = tails or Tails(trunk, capacity, longest)  # the largest allocation of all
                states = states or (States(trunk.states[0], capacity) if trunk.is_hybrid else None)
                running = _seat(running, tails, states, block)
                if states:
                    for b in running:
                        b.fed = states.resume(b.slot, b.fed, trunk.states[b.trunk_length])
                tails.reserve(max(branch.fed for branch in running) + 1, unfinished)
                step = Step(trunk, tails, [b.trunk_length for b in running], [b.fed for b in running], block)
                ready = [row for row, branch in enumerate(running) if branch.fed + 1 == len(branch.tail)]
                fed, recur = [b.tail[b.fed] for b in running], states.step if states else None
                self._variants = [branch.draws[0].variant for branch in running]
                logits = forward(self.model, fed, step.positions, step, ready, recur=recur)
                advance(logits, [running[row].draws for row in ready])
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                return [draw for branch in running for draw in branch.draws]

            self.computed_tokens += len(running)
            progress.drew(sum(len(running[row].draws) for row in ready))
            for branch in running:
                branch.fed += 1
            running = [child for branch in running for child in _children(branch, finished)]
        return []

    def _capacity(self, trunk: TrunkCache, longest: int) -> int:
        config = self.model.config
        scores = 10 * config.num_attention_heads * (trunk.length + longest)
        per_row = trunk.bytes_per_token * longest + scores + 16 * config.vocab_size + self._state_bytes
        needed = trunk.bytes_per_token * trunk.length + self._state_bytes * len(trunk.states) + per_row
        if needed > self.memory:
            raise AnchorlabError(
                f"one rollout needs {needed / 2**30:.3g} GiB and the memory budget is "
                f"{self.memory / 2**30:.3g} GiB; lower max-tokens or raise the budget"
            )
        return min(1 + (self.memory - needed) // per_row, self._most_rows)


def _admit(tokens: Sequence[int], waiting: deque[list[Draw]], capacity: int, free: int) -> list[Branch]:
    """Every draw holds a place, so a branch always has room to split."""
    admitted = []
    # Waiting for several places lets draws start together, and so share tokens.
    while waiting and free >= min(len(waiting[0]), max(capacity // 8, 1)):
        group = waiting.popleft()
        if group[free:]:
            waiting.appendleft(group[free:])
        first = group[0]
        # The prefix's last token is run again in the tail, which yields the first logits.
        admitted.append(Branch(first.cut - 1, [tokens[first.cut - 1], *first.suffix], group[:free]))
        free -= len(admitted[-1].draws)
    return admitted


def _children(branch: Branch, finished: Finished) -> list[Branch]:
    if branch.fed < len(branch.tail):
        return [branch]
    by_token = defaultdict(list)
    follow_ups = []
    for draw in branch.draws:
        if not draw.finish:
            by_token[draw.tokens[-1]].append(draw)
        elif follow_up := finished(draw):
            follow_ups.append(follow_up)

    children = [
        Branch(branch.trunk_length, [*branch.tail, token], draws, branch.fed, branch.slot)
        for token, draws in by_token.items()
    ]
    for draws in by_prefix(follow_ups):
        # A follow-up mostly repeats the finished text, whose keys and values are still in the slot.
        tail = [branch.tail[0], *draws[0].suffix]
        kept = sum(takewhile(bool, map(eq, branch.tail, tail[:-1])))
        children.append(Branch(branch.trunk_length, tail, draws, kept, branch.slot))
    return children


def _seat(branches: list[Branch], tails: Tails, states: States | None, block: int) -> list[Branch]:
    """Puts branch r in slot r, with tails of similar length in one block, moving as few as it can."""
    branches = sorted(branches, key=lambda branch: (-branch.fed, branch.slot))
    seated: list[Branch] = []
    for start in range(0, len(branches), block):
        members = branches[start : start + block]
        slots = range(start, start + len(members))
        staying = {branch.slot: branch for branch in members if branch.slot in slots}
        moving = (branch for branch in members if staying.get(branch.slot) is not branch)
        seated += [staying.get(slot) or next(moving) for slot in slots]

    moves = [(slot, branch) for slot, branch in enumerate(seated) if branch.slot != slot and branch.fed]
    if moves:
        sources, targets = [branch.slot for _, branch in moves], [slot for slot, _ in moves]
        tails.copy(sources, targets, [branch.fed for _, branch in moves])
        if states:
            states.copy(sources, targets)
    for slot, branch in enumerate(seated):
        branch.slot = slot
    return seated
