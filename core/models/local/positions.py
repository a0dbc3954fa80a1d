"""Whether a model's hooks do the same at every position.

The trunk sampler lays the rows of a batch end to end and prefills in chunks, so a hook that picks the last
position, or those after the prompt, would pick others there.
"""

from typing import Any

import torch
from torch import Tensor

from .architectures import Layer, routed, twin
from .recurrent import Recurrent

_STEPS, _POSITIONS = 12, 4096


@torch.inference_mode()
def treats_positions_alike(model: Any) -> bool:
    try:
        pairs = [_stepwise_and_whole(twin(model)), _alone_and_repeated(routed(model))]
    except IndexError:  # it reaches for a position
        return False
    rounding = 1e-3 if model.dtype == torch.float32 else 0.2
    return all((first.float() - second).abs().max() <= rounding * second.std() for first, second in pairs)


def _stepwise_and_whole(model: Any) -> tuple[Tensor, Tensor]:
    """Logits [1, steps, vocabulary], generated one by one and from a single pass."""
    first = torch.ones(1, 1, dtype=torch.long, device=model.device)
    greedy = {"do_sample": False, "min_new_tokens": _STEPS, "max_new_tokens": _STEPS, "pad_token_id": 0}
    stepwise = model.generate(first, output_logits=True, return_dict_in_generate=True, **greedy)
    whole = model(input_ids=stepwise.sequences[:, :-1], use_cache=False).logits
    return torch.stack(stepwise.logits, 1), whole


def _alone_and_repeated(model: Any) -> tuple[Tensor, Tensor]:
    """Hidden states of one token, and of many copies of it that each attend only to themselves."""

    def attend(layer: Layer) -> Tensor:
        return layer.value.repeat_interleave(len(layer.query) // len(layer.key), 0).transpose(0, 1)

    def recur(layer: Recurrent) -> Tensor:
        return layer.split(layer.mixed)[2]

    def hidden(length: int) -> Tensor:
        ones = torch.ones(1, length, dtype=torch.long, device=model.device)
        output = model.base_model(ones, position_ids=ones, use_cache=False, attend=attend, recur=recur)
        return output.last_hidden_state

    return hidden(1), hidden(_POSITIONS)
