"""How many rollouts the sampler runs at once in a fixed memory, against reserving the limit for each.

    python benchmarks/memory.py [--limit 16384] [--mean 2000] [--reserved 6]

A tiny random model draws from evenly spaced cuts of a trace that is twice the mean long. A rollout's length
is log-normal about the rest of the trace, and is not known to the sampler. The memory is what `--reserved`
rollouts of the limit would take beside the trunk.
"""

import argparse
from contextlib import suppress

import numpy as np
import torch
from transformers import AutoModelForCausalLM, MistralConfig

from anchorlab.core.models.local.architectures import routed
from anchorlab.core.models.local.draws import Draw
from anchorlab.core.models.local.fused import fuse
from anchorlab.core.models.local.sampler import TrunkSampler
from anchorlab.core.models.subject import Request, Sampling
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Cut


class AllBegun(Exception):
    """From then on it is not the memory that limits the batch."""


class Steps(Progress):
    def __init__(self, draws: list[Draw]) -> None:
        super().__init__()
        self._draws, self.running = draws, list[int]()

    def drew(self, tokens: int) -> None:
        self.running.append(tokens)
        if all(draw.tokens for draw in self._draws):
            raise AllBegun


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in [("limit", 16384), ("mean", 2000), ("reserved", 6), ("rollouts", 200)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 4, "num_attention_heads": 1}
    # The window only saves time: keys and values beyond it are still held.
    sizes |= {"num_key_value_heads": 1, "sliding_window": 16}
    config = MistralConfig(**sizes, vocab_size=256, max_position_embeddings=2 * args.mean + args.limit)
    fuse(twin := routed(AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()))

    random = np.random.default_rng(0)
    tokens = random.integers(256, size=2 * args.mean).tolist()
    cuts = random.permutation(np.linspace(1, len(tokens) - 1, args.rollouts).astype(int))
    lengths = (len(tokens) - cuts) * random.lognormal(0, 0.5, len(cuts))
    lengths = np.ceil(lengths * args.mean / lengths.mean())
    draws = [
        Draw(
            Request(Cut(0, cut), Sampling(max_tokens=args.limit, top_p=1)),
            *(cut, (), args.limit, np.random.default_rng(cut)),
            watch=lambda drawn, length=length: len(drawn) >= length,
        )
        for cut, length in zip(cuts.tolist(), lengths, strict=True)
    ]
    per_token = 2 * config.num_hidden_layers * config.hidden_size * torch.bfloat16.itemsize
    sampler = TrunkSampler(twin, per_token * (len(tokens) + args.reserved * args.limit))
    sampler.room.drafting = False  # a step then gives each running rollout one token
    with suppress(AllBegun):
        sampler.sample(tokens, draws, lambda _: None, steps := Steps(draws))
    drawn, running = sum(len(draw.tokens) for draw in draws), np.mean(steps.running)
    print(f"{len(draws)} rollouts of {lengths.mean():,.0f} tokens on average, up to {lengths.max():,.0f}")
    print(f"{running:.1f} ran at once, which is {running / args.reserved:.1f} times as many")
    print(f"{sampler.room.computed_tokens / drawn - 1:.1%} of the tokens were computed again after a pause")


if __name__ == "__main__":
    main()
