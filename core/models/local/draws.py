"""A request in the sampler's own terms: tokens and a random stream."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ..subject import Request
from .nucleus import choose


@dataclass(eq=False)
class Draw:
    request: Request
    cut: int  # tokens of the trunk before it
    suffix: tuple[int, ...]
    max_tokens: int  # the request's limit, or what is left of the context
    stream: np.random.Generator
    stop_tokens: Collection[int] = ()
    watch: Callable[[list[int]], bool] | None = None  # sees the tokens so far; True ends the draw
    watched: Literal["stop", "length"] = "stop"  # the finish of one that `watch` ends
    variant: int = 0  # draws whose model is altered in different ways share no branch
    tokens: list[int] = field(default_factory=list)
    finish: Literal["stop", "length"] | None = None
    _uniforms: list[float] = field(default_factory=list)

    def uniform(self) -> float:
        """The n-th token is chosen by the stream's n-th number, so a draw that restarts repeats itself."""
        if len(self._uniforms) <= len(self.tokens):
            self._uniforms += self.stream.random(32).tolist()
        return self._uniforms[len(self.tokens)]

    def restart(self) -> None:
        self.tokens, self.finish = [], None

    def accept(self, token: int) -> None:
        if token in self.stop_tokens:
            self.finish = "stop"
            return
        self.tokens.append(token)
        if self.watch and self.watch(self.tokens):
            self.finish = self.watched
        elif len(self.tokens) >= self.max_tokens:
            self.finish = "length"


Finished = Callable[[Draw], Draw | None]  # may return a draw that builds on the finished one


def by_prefix(draws: Sequence[Draw]) -> list[list[Draw]]:
    groups = defaultdict(list)
    for draw in draws:
        groups[draw.cut, draw.suffix, draw.variant].append(draw)
    return list(groups.values())


def advance(logits: Tensor, draws_by_row: Sequence[Sequence[Draw]]) -> None:
    """Gives every draw its next token. logits: [rows, vocabulary]."""
    by_setting = defaultdict(list)
    for row, draws in enumerate(draws_by_row):
        for draw in draws:
            by_setting[draw.request.sampling.temperature, draw.request.sampling.top_p].append((row, draw))
    for (temperature, top_p), pairs in by_setting.items():
        rows = torch.tensor([row for row, _ in pairs], device=logits.device)
        dtype = torch.float32 if logits.is_mps else torch.float64
        uniforms = torch.tensor([draw.uniform() for _, draw in pairs], dtype=dtype, device=logits.device)
        tokens = choose(logits, rows, uniforms, temperature, top_p).tolist()
        for (_, draw), token in zip(pairs, tokens, strict=True):
            draw.accept(token)
