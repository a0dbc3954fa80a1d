"""The recurrent layers of hybrids: a short causal convolution, then the gated delta rule.

Such a layer remembers the text in a state of fixed size, which cannot be cut short as keys and values can.
As with attention, a routed model hands each layer's inputs to a callable, which decides what they follow.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, silu, softplus

from .identity import hooks_on


class Recurrent(NamedTuple):
    """What one recurrent layer hands over."""

    number: int  # among the recurrent layers
    mixed: Tensor  # [tokens, channels]: queries, keys and values before the convolution
    log_decay: Tensor  # [tokens, heads]
    strength: Tensor  # [tokens, heads]: how far a token overwrites what its key recalls
    filters: Tensor  # [channels, width]
    key_size: int
    value_size: int

    def split(self, convolved: Tensor) -> list[Tensor]:
        """From [..., channels] to queries, keys and values [..., heads, size], before their norm."""
        heads = self.strength.shape[1]
        channels = (convolved.shape[-1] - heads * self.value_size) // 2
        *probes, value = silu(convolved).split([channels, channels, heads * self.value_size], -1)
        group = heads * self.key_size // channels
        probes = [part.unflatten(-1, (-1, self.key_size)).repeat_interleave(group, -2) for part in probes]
        return [*probes, value.unflatten(-1, (heads, -1))]


class State(NamedTuple):
    memory: Tensor  # [heads, key size, value size], in float32
    history: Tensor  # [width - 1, channels]: the last of `mixed`


Recur = Callable[[Recurrent], Tensor]  # -> [tokens, heads, value size]


def mixers(model: nn.Module) -> list[Any]:
    return [module for path, module in model.named_modules() if path.endswith(".linear_attn")]


def is_stock(mixer: Any) -> bool:
    """Whether `mix` leaves out nothing that the layer does. It calls every part but the convolution."""
    own_code = type(mixer).__module__.startswith("transformers.") and "forward" not in vars(mixer)
    plain_filters = type(mixer.conv1d) is nn.Conv1d and not hooks_on(mixer.conv1d)
    return own_code and plain_filters and mixer.activation == "silu"


def mix(mixer: Any, number: int, hidden_states: Tensor, *, recur: Recur, **_: Any) -> Tensor:
    """Takes the place of the layer's `forward`."""
    if hasattr(mixer, "in_proj_qkvz"):  # Qwen3-Next interleaves its projections by head
        projected = mixer.in_proj_qkvz(hidden_states), mixer.in_proj_ba(hidden_states)
        *parts, gate, write, forget = mixer.fix_query_key_value_ordering(*projected)
        mixed = torch.cat([part.flatten(2) for part in parts], -1)
    else:
        projections = mixer.in_proj_qkv, mixer.in_proj_z, mixer.in_proj_b, mixer.in_proj_a
        mixed, gate, write, forget = (projection(hidden_states) for projection in projections)
    log_decay = -mixer.A_log.float().exp() * softplus(forget[0].float() + mixer.dt_bias)
    size, filters = mixer.head_v_dim, mixer.conv1d.weight[:, 0]
    output = recur(
        Recurrent(number, mixed[0], log_decay, write[0].sigmoid(), filters, mixer.head_k_dim, size)
    )
    output = mixer.norm(output.reshape(-1, size), gate.reshape(-1, size))
    return mixer.out_proj(output.reshape(*hidden_states.shape[:2], -1))


def blank_states(model: nn.Module) -> list[State]:
    """Of each recurrent layer, before the first token."""
    states = []
    for mixer in mixers(model):
        filters, shape = mixer.conv1d.weight, (mixer.num_v_heads, mixer.head_k_dim, mixer.head_v_dim)
        history = filters.new_zeros(filters.shape[2] - 1, len(filters))
        states.append(State(filters.new_zeros(shape, dtype=torch.float32), history))
    return states


def scan(
    layer: Recurrent, state: State | None = None, span: slice = slice(None), rows: int = 1
) -> tuple[Tensor, State]:
    """The outputs of the tokens in `span`, and the state after them.

    The tokens are `rows` sequences end to end, which each follow `state`. The new state is the last one's.
    """
    from transformers.models.qwen3_5.modeling_qwen3_5 import torch_chunk_gated_delta_rule

    given = layer.mixed, layer.log_decay, layer.strength
    mixed, log_decay, strength = (part[span].unflatten(0, (rows, -1)) for part in given)
    (channels, width), length = layer.filters.shape, mixed.shape[1]
    history = state.history if state else mixed.new_zeros(width - 1, channels)
    mixed = torch.cat([history.expand(rows, -1, -1), mixed], 1).to(layer.filters.dtype)
    output, memory = torch_chunk_gated_delta_rule(
        *layer.split(conv1d(mixed.mT, layer.filters[:, None], groups=channels).mT),
        g=log_decay,
        beta=strength,
        chunk_size=min(length, 64),  # it pads to a whole chunk
        initial_state=state.memory.repeat(rows, 1, 1, 1) if state else None,
        output_final_state=True,
        use_qk_l2norm_in_kernel=True,
    )
    return output.flatten(0, 1), State(memory[-1], mixed[-1, length:].clone())


def scan_forest(layer: Recurrent, parents: Sequence[int], roots: Mapping[int, State]) -> Tensor:
    """Each token follows an earlier one, its parent. One whose parent is -1 follows its state in `roots`."""
    jumps = {node for node, parent in enumerate(parents) if parent < 0 or parent != node - 1}
    forks = {parents[node] for node in jumps}
    after: dict[int, State] = {}
    outputs = []
    for first, end in pairwise(sorted(jumps | {fork + 1 for fork in forks} | {len(parents)})):
        parent = parents[first]
        output, state = scan(layer, after[parent] if parent >= 0 else roots.get(first), slice(first, end))
        outputs.append(output)
        if end - 1 in forks:
            after[end - 1] = state
    return torch.cat(outputs)
