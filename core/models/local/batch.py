"""The branches that are decoded together, whatever their cuts and trunks, and those that wait for a place.

A hybrid's rows also each carry a recurrent state, which begins as the trunk's at the row's cut. They take one
token a step, and so no drafts.

The memory must hold one rollout of the token limit, though pages are taken only as they are used. When they
run short, the youngest rollout is paused, and its tail is computed again when it goes on.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ...errors import AnchorlabError, count_of, is_out_of_memory
from .branches import Branch, Call
from .drafts import Draft, Drafter
from .draws import Draw, advance
from .states import States, bytes_per_slot
from .step import Run, Step
from .tails import PAGE, Tails, pages_for
from .trunk import forward

# A step's fixed cost, which is mostly that of reading the weights, in rows. A GPU's is a guess.
_FIXED_ROWS = {"cpu": 12, "cuda": 64, "mps": 16}
_DRAFTING = 4  # times that many branches, beyond which a draft cannot gain
_EFFICIENT = 8  # times that many draws, below which others are welcome
_FOLLOW_UP_TOKENS = 64  # room for a cue and its answer after the longest rollout


@dataclass
class Room:
    """What the batches of one sampler may take, and what they have computed."""

    memory: int  # bytes for keys, values, scores and logits
    rows: int
    drafting: bool = True
    computed_tokens: int = 0


class Batch:
    def __init__(self, model: PreTrainedModel, room: Room, drafting: bool = True) -> None:
        self._model, self._room = model, room
        self._fixed_rows = _FIXED_ROWS.get(model.device.type, _FIXED_ROWS["cpu"])
        self._drafter = Drafter() if drafting and room.drafting else None
        self._calls: list[Call] = []
        self._waiting: deque[Branch] = deque()
        self._running: list[Branch] = []  # the oldest first
        self._rows = self._pages = 0  # the most that it may have
        self._tails: Tails | None = None
        self._states: States | None = None
        self.variants: list[int] = []  # of the rows of the current step

    @property
    def has_room(self) -> bool:
        """For the draws of one more trunk."""
        return (
            not self._waiting
            and sum(call.unfinished for call in self._calls) < _EFFICIENT * self._fixed_rows
            and 4 * sum(call.trunk.nbytes for call in self._calls) < self._room.memory
        )

    def add(self, call: Call, draws: Sequence[Draw]) -> None:
        trunk, config, memory = call.trunk, self._model.config, self._room.memory
        longest = max(len(draw.suffix) + draw.max_tokens for draw in draws) + _FOLLOW_UP_TOKENS
        page, one_tail = PAGE * trunk.bytes_per_token, pages_for(longest)
        scores = 10 * config.num_attention_heads * trunk.length
        per_row = scores + 16 * config.vocab_size + bytes_per_slot(trunk.states[0])
        if (needed := trunk.nbytes + page * one_tail + per_row) > memory:
            raise AnchorlabError(
                f"one rollout needs {needed / 2**30:.3g} GiB and the memory budget is "
                f"{memory / 2**30:.3g} GiB; lower max-tokens or raise the budget"
            )
        spare = max(memory - needed - sum(other.trunk.nbytes for other in self._calls), 0)
        # A row is of no use without a page or two, and its own needs take at most half of what is spare.
        rows = 1 + spare // max(2 * per_row, per_row + 2 * page)
        self._rows = min(rows, self._room.rows, len(draws) if trunk.is_hybrid else rows)
        self._pages = one_tail + (spare - (self._rows - 1) * per_row) // page
        if self._tails:
            self._pages = self._tails.most = max(self._pages, self._tails.layers[0].shape[1])
        self._calls.append(call)
        self._waiting += call.branches(draws)

    @torch.inference_mode()
    def step(self) -> None:
        """A call that fails is given its error, and the others go on."""
        for call in self._calls:
            call.progress.check()
        self._admit()
        try:
            drawn = self._compute()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            drawn = None  # its traceback holds the memory until this block is left
        if drawn is None:
            self._halve()
        else:
            self._branch(drawn)

    def _admit(self) -> None:
        """Every draw holds a place, so a branch always has room to split."""
        if not self._waiting:
            return
        taken = sum(len(branch.draws) for branch in self._running)
        pages = self._pages - sum(len(branch.draws) * branch.expected_pages for branch in self._running)
        while self._waiting:
            first = self._waiting[0]
            free = max(min(self._rows - taken, pages // first.expected_pages), not taken)
            # Waiting for several places lets draws start together, and so share tokens.
            if free < min(len(first.draws), max(taken // 8, 1)):
                return
            if first.draws[free:]:
                admitted = replace(first, tail=first.tail.copy(), draws=first.draws[:free], pages=[])
                del first.draws[:free]
            else:
                admitted = self._waiting.popleft()
            self._running.append(admitted)
            taken, pages = taken + len(admitted.draws), pages - len(admitted.draws) * admitted.expected_pages

    def _compute(self) -> Counter[Call]:
        """Runs the model once. Returns the tokens that each call has gained."""
        trunk = self._calls[0].trunk
        tails = self._tails = self._tails or Tails(trunk.layers, self._pages)
        if trunk.is_hybrid:
            self._states = self._states or States(trunk.states[0], self._rows)
            self._make_room(tails, spare=0)
            branches = _seat(self._running, self._states, tails)
        else:
            self._make_room(tails, spare=max(self._rows - len(self._running), 0))
            branches = self._running
        tails.lengthen([(b.pages, b.fed, len(b.feeding)) for b in branches])
        step = Step(
            tails, [Run(b.call.trunk, b.trunk_length, b.pages, b.fed, len(b.feeding)) for b in branches]
        )

        ready: list[Branch] = []  # whose next token is to be chosen
        read: list[int] = []  # the rows that tell it
        for branch, end in zip(branches, accumulate(len(b.feeding) for b in branches), strict=True):
            branch.fed += len(branch.feeding) - len(branch.draft.tokens)
            if branch.fed == len(branch.tail):
                ready.append(branch)
                read += range(end - 1 - len(branch.draft.tokens), end)
        tokens = [token for branch in branches for token in branch.feeding]
        self.variants = [branch.draws[0].variant for branch in branches for _ in branch.feeding]
        recur = self._states.step if self._states else None
        logits = forward(self._model, tokens, step.positions, step, read, recur=recur)
        self._room.computed_tokens += len(tokens)
        return self._choose(logits, ready)

    def _make_room(self, tails: Tails, spare: int) -> None:
        """Sets what each branch feeds, and pauses the youngest until that fits."""
        count, lacking = len(self._running), 0
        # A guess is worth a row if it is likely enough to save its share of another step.
        worthwhile = count / (count + self._fixed_rows)
        drafter = self._drafter if count <= _DRAFTING * self._fixed_rows else None
        for b in self._running:
            known, b.draft = b.tail[b.fed : b.fed + 1 + spare], Draft()
            spare -= len(known) - 1
            if drafter and spare and b.draws[0].tokens:
                left = min(draw.max_tokens - len(draw.tokens) for draw in b.draws) - 1
                b.draft = drafter.draft(b.spelled, b.call.written, worthwhile, min(spare, left))
                spare -= len(b.draft.tokens)
            b.feeding = [*known, *b.draft.tokens]
            tails.shorten(b.pages, b.fed)
            lacking += tails.lacking(b.pages, b.fed, len(b.feeding))
        while lacking > tails.available:
            if len(self._running) == 1:
                raise AnchorlabError("the memory budget is too small for one rollout; raise it")
            paused = self._running.pop()
            tails.shorten(paused.pages, 0)
            paused.fed, paused.slot = 0, -1
            self._waiting.appendleft(paused)
            lacking = sum(tails.lacking(b.pages, b.fed, len(b.feeding)) for b in self._running)

    def _choose(self, logits: Tensor, ready: list[Branch]) -> Counter[Call]:
        """logits: [rows, vocabulary], after each branch's tail and after each token of its draft."""
        drawn, ahead = Counter[Call](), 0
        going = list(
            zip(ready, accumulate((1 + len(b.draft.tokens) for b in ready), initial=0), strict=False)
        )
        while going:
            rows = [first + ahead for _, first in going]
            advance(logits if len(rows) == len(logits) else logits[rows], [b.draws for b, _ in going])
            checked, going = going, []
            for branch, first in checked:
                drawn[branch.call] += len(branch.draws)
                guesses, match = branch.draft
                if self._drafter and ahead < len(guesses):
                    right = all(not one.finish and one.tokens[-1] == guesses[ahead] for one in branch.draws)
                    self._drafter.learn(match + ahead, right)
                    if right:
                        branch.tail.append(guesses[ahead])
                        branch.fed += 1
                        going.append((branch, first))
            ahead += 1
        return drawn

    def _branch(self, drawn: Counter[Call]) -> None:
        assert self._tails
        for call, tokens in drawn.items():
            try:
                call.progress.drew(tokens)
            except Exception as error:
                call.error = error
        parents, self._running = self._running, []
        for parent in parents:
            try:
                children = [] if parent.call.error else list(parent.children())
            except Exception as error:
                children, parent.call.error = [], error
            for child in children[1:]:
                child.pages = self._tails.fork(child.pages)
            if not children:
                self._tails.shorten(parent.pages, 0)
            self._running += children
        if any(call.is_over for call in self._calls):
            for branch in self._running:
                if branch.call.is_over:
                    self._tails.shorten(branch.pages, 0)
            self._calls = [call for call in self._calls if not call.is_over]
            self._running = [branch for branch in self._running if not branch.call.is_over]
            self._waiting = deque(branch for branch in self._waiting if not branch.call.is_over)

    def _halve(self) -> None:
        """The draws begin again, as the step may have given some of them a token."""
        if (count := sum(len(branch.draws) for branch in self._running)) == 1 == self._rows:
            raise AnchorlabError("the device has no memory for even one rollout; lower max-tokens")
        self._rows = self._room.rows = max(count // 2, 1)
        self._calls[0].progress.note(
            f"The device ran out of memory. Going on with {count_of(self._rows, 'rollout')} at a time."
        )
        for call in self._calls:
            draws = [draw for branch in self._running if branch.call is call for draw in branch.draws]
            for draw in draws:
                draw.restart()
            self._waiting.extendleft(call.branches(draws))
        self._running, self._tails, self._states = [], None, None


def _seat(branches: list[Branch], states: States, tails: Tails) -> list[Branch]:
    """In the order of their states' slots, of which as few as can be have moved."""
    staying = {branch.slot: branch for branch in branches if 0 <= branch.slot < len(branches)}
    moving = (branch for branch in branches if staying.get(branch.slot) is not branch)
    seated = [staying.get(slot) or next(moving) for slot in range(len(branches))]
    if moves := [(b.slot, slot) for slot, b in enumerate(seated) if b.slot != slot and b.fed]:
        states.copy(*map(list, zip(*moves, strict=True)))
    for slot, branch in enumerate(seated):
        branch.slot = slot
        if states.resume(slot, branch.fed, branch.call.trunk.states[branch.trunk_length]) < branch.fed:
            tails.shorten(branch.pages, 0)
            branch.fed, branch.feeding = 0, branch.tail[:1]
    return seated
