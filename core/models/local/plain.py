"""Plain generation, one prefix at a time, for architectures that the trunk cannot serve exactly."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel

from ...progress import Progress
from .architectures import twin
from .draws import Draw, Finished, advance, by_prefix

_BATCH = 8


class PlainSampler:
    """Draws with the trunk sampler's nucleus and random streams; `generate` only keeps the model's state."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model: Any = twin(model)
        # A checkpoint's own defaults may hold a repetition penalty or suppressed tokens.
        self.model.generation_config = GenerationConfig(do_sample=False, pad_token_id=0)

    @torch.inference_mode()
    def sample(
        self, tokens: Sequence[int], draws: list[Draw], finished: Finished, progress: Progress
    ) -> None:
        for group in by_prefix(draws):
            for start in range(0, len(group), _BATCH):
                follow_ups = self._batch(tokens, group[start : start + _BATCH], finished, progress)
                self.sample(tokens, follow_ups, finished, progress)

    def _batch(
        self, tokens: Sequence[int], draws: list[Draw], finished: Finished, progress: Progress
    ) -> list[Draw]:
        follow_ups: list[Draw | None] = []

        def steer(_: Tensor, logits: Tensor) -> Tensor:
            progress.check()
            rows = [[] if draw.finish else [draw] for draw in draws]
            advance(logits, rows)
            follow_ups.extend(finished(row[0]) for row in rows if row and row[0].finish)
            chosen = torch.tensor([draw.tokens[-1:] or [0] for draw in draws], device=logits.device)
            return torch.zeros_like(logits).scatter_(1, chosen, 1.0)

        def all_finished(ids: Tensor, *_: Any, **__: Any) -> Tensor:
            return torch.full((len(draws),), all(draw.finish for draw in draws), device=ids.device)

        prefix = [*tokens[: draws[0].cut], *draws[0].suffix]
        ids = torch.tensor([prefix] * len(draws), device=self.model.device)
        self.model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=max(draw.max_tokens for draw in draws),
            logits_processor=[steer],
            stopping_criteria=[all_finished],
        )
        return [draw for draw in follow_ups if draw]
