"""Ablating the residual stream at a span of positions, at the input of one layer at a time.

`mean` puts in that layer's mean over the reasoning in the clean run, `zero` zeros, and `noise` Gaussian noise
with that mean and each dimension's own spread.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..whitebox.hooks import Hooked, Hooks
from ..whitebox.readout import Answer, read
from ..whitebox.recording import Recording


class LayerAblation:
    def __init__(self, model: Hooked, context: Sequence[int], answer: Answer, reasoning: range) -> None:
        """context ends in the answer cue. Means and spreads come from `reasoning` in the clean run."""
        self._answer, self._reasoning = answer, slice(reasoning.start, reasoning.stop)
        self._inputs: list[Tensor] = []  # of each block: [tokens, hidden size]

        def keep(_: int, hidden: Tensor) -> Tensor:
            self._inputs.append(hidden[0])
            return hidden

        self._clean = Recording(model, [*context, *answer.tokens[:-1]], Hooks(residual=keep))
        self.unablated = self._read(self._clean.hidden)

    def ablate(self, span: range, layer: int, mode: str, seed: int) -> tuple[float, bool]:
        """The answer's log-probability, and whether it is still the greedy one."""
        edited = self._inputs[layer][span.start :].clone()
        edited[: len(span)] = self._replacement(len(span), layer, mode, seed)
        hooks = Hooks(lambda number, hidden: edited[None] if number == layer else hidden, first_layer=layer)
        return self._read(self._clean.rerun(span.start, hooks=hooks)[0])

    def _replacement(self, length: int, layer: int, mode: str, seed: int) -> Tensor:
        spread, mean = torch.std_mean(self._inputs[layer][self._reasoning].float(), 0, correction=0)
        if mode == "noise":
            noise = np.random.default_rng([seed, layer]).standard_normal((length, len(mean)), np.float32)
            return mean + spread * torch.from_numpy(noise).to(mean.device)
        return {"zero": torch.zeros_like(mean), "mean": mean}[mode]

    def _read(self, hidden: Tensor) -> tuple[float, bool]:
        return read(self._answer, self._clean.model.logits(hidden[-len(self._answer.tokens) :]))
