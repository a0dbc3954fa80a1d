"""The shared-trunk sampler.

1. The trunk is prefilled once.
2. Draws with the same history share a branch, so what they have in common is computed once.
3. Each step of the batch feeds every branch, whatever its cut, and waiting draws take the places of
   finished ones. Once few are left, a step also checks a draft of how each goes on.
4. Works that are run `side_by_side` share one batch, each with its own trunk.

A hybrid has neither drafts nor shared batches. Its state takes 4 bytes x recurrent layers x value heads x key
size x value size for each cut and each row. That is 50 MB for 24 layers of 32 heads of size 128, so its batch
is often smaller than another model's.
"""

from collections.abc import Collection, Sequence
from weakref import WeakKeyDictionary

import torch
from transformers import PreTrainedModel

from ...progress import Progress
from ..alteration import INTACT, Alteration
from ..side_by_side import current_work, shared, wait_for
from .batch import Batch, Room
from .branches import Call
from .drafts import Written
from .draws import Draw, Finished
from .recurrent import blank_states
from .states import bytes_per_slot
from .steering import steered
from .trunk import TrunkCache

# Past these, a larger batch is no faster per token.
_MOST_ROWS = {"cpu": 512, "cuda": 2048, "mps": 256}


class TrunkSampler:
    def __init__(self, model: PreTrainedModel, memory: int) -> None:
        """model: routed, and not changed later. memory: bytes for keys, values, scores and logits."""
        self.model, self.room = model, Room(memory, _MOST_ROWS.get(model.device.type, 256))
        self._trunks: WeakKeyDictionary[object, TrunkCache] = WeakKeyDictionary()  # each work's last
        # A hybrid's states at the cuts may take a third of the memory. More cuts are served in turn.
        self._most_cuts = max(memory // (3 * bytes_per_slot(blank_states(model)) or 1), 1)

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
            trunk = self.prefilled(tokens[: cuts[-1]], {cut - 1 for cut in turn}, progress, alteration.hidden)
            own = [draw for draw in draws if draw.cut in turn]
            self._serve(Call(trunk, Written(tokens), finished, progress, len(own)), own, alteration)

    @torch.inference_mode()
    def prefilled(
        self, tokens: Sequence[int], lengths: Collection[int], progress: Progress, hidden: range = range(0)
    ) -> TrunkCache:
        """The last trunk is kept: a pilot, later rounds and the faithfulness tests return to it."""
        trunk = self._trunks.pop(work := current_work(), None)
        if trunk is None or (trunk.tokens[: len(tokens)], trunk.hidden) != (tuple(tokens), hidden):
            del trunk  # so that two are never held
            trunk = TrunkCache(self.model, tokens, progress, lengths, hidden)
        trunk.keep(lengths, progress, self._most_cuts)
        self._trunks[work] = trunk
        return trunk

    def _serve(self, call: Call, draws: list[Draw], alteration: Alteration) -> None:
        # A hook of the user's may count its calls, so it is never shown a guess.
        batch = Batch(self.model, self.room, drafting=not alteration.hooks)
        if alteration is INTACT and not call.trunk.is_hybrid and (common := shared(self, batch)):
            common.add(call, draws)
            wait_for(lambda: call.is_over)
        else:
            batch.add(call, draws)
            with steered(self.model, alteration, lambda: batch.variants):
                while not call.is_over:
                    batch.step()
        if call.error:
            raise call.error
