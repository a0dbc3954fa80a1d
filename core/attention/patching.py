"""Copying heads' outputs from the run with reasoning into the run without it.

With D the margin between the two answers, recovery = (D patched - D direct) / (D reasoned - D direct). A
head's output is copied at the last position, before the output projection.
"""

from collections.abc import Sequence
from itertools import takewhile

import torch
from torch import Tensor

from ..models import Head
from ..progress import Progress
from ..whitebox.hooks import Hooked, Hooks, head_mask
from ..whitebox.recording import Recording

_BATCH = 256


class Patching:
    """Both runs end in the answer cue and whatever tokens the two answers begin with in common.

    The margin is the logit of the reasoned answer's next token minus that of the direct answer's.
    """

    def __init__(
        self,
        model: Hooked,
        reasoned: Sequence[int],
        direct: Sequence[int],
        answer: Sequence[int],
        direct_answer: Sequence[int],
    ) -> None:
        common = [
            a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(answer, direct_answer, strict=False))
        ]
        self._model, self._rivals = model, (answer[len(common)], direct_answer[len(common)])
        self._donated: dict[int, Tensor] = {}  # by layer, at the last position: [heads, head size]

        def keep(number: int, outputs: Tensor) -> Tensor:
            self._donated[number] = outputs[0, -1].clone()
            return outputs

        with_reasoning = self._margin(Recording(model, [*reasoned, *common], Hooks(heads=keep)).hidden[-1])
        self._direct = Recording(model, [*direct, *common])
        self.shift = float(with_reasoning - self._margin(self._direct.hidden[-1]))

    def gains(self, sets: Sequence[Sequence[Head]], progress: Progress) -> list[float]:
        """How far patching each set of heads together moves the margin. Over `shift`, it is recovery."""
        gains: list[float] = []
        for first in range(0, len(sets), _BATCH):
            progress.check()
            # Row 0 patches nothing. It is rounded as the other rows are, which the recording is not.
            margins = self._patch([[], *sets[first : first + _BATCH]])
            gains += (margins[1:] - margins[0]).tolist()
        return gains

    def _patch(self, sets: Sequence[Sequence[Head]]) -> Tensor:
        model = self._model
        chosen = torch.stack([head_mask(heads, model.shape) for heads in sets]).to(model.device)

        def swap(number: int, outputs: Tensor) -> Tensor:
            return torch.where(chosen[:, None, number, :, None], self._donated[number], outputs)

        last = len(self._direct.tokens) - 1
        return self._margin(self._direct.rerun(last, rows=len(sets), hooks=Hooks(heads=swap))[:, 0])

    def _margin(self, hidden: Tensor) -> Tensor:
        logits = self._model.logits(hidden)
        return logits[..., self._rivals[0]] - logits[..., self._rivals[1]]
