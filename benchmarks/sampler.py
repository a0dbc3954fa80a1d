"""Tokens per second of the shared-trunk sampler, beside the Thought Anchors authors' loop, in one run.

    python benchmarks/sampler.py [--model NAME] [--device D] [--random-weights SHAPE]

Their loop is transformers' `generate`, one prefix at a time, in batches of 8. Both sides get the same
weights, dtype, prefixes, temperature and top-p, and neither may stop early.
"""

import argparse
import time

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

from anchorlab.core.defaults import TEMPERATURE, TOP_P
from anchorlab.core.local.architectures import routed
from anchorlab.core.local.draws import Draw
from anchorlab.core.local.machine import DTYPES, choose_device, choose_dtype, free_memory, pack_weights
from anchorlab.core.local.sampler import TrunkSampler
from anchorlab.core.progress import Progress
from anchorlab.core.subject import Cut, Request, Sampling

TARGET = 8
LOOP_BATCH = 8
# hidden size, MLP size, layers, heads, key/value heads, vocabulary
SHAPES = {
    "smollm2-135m": ("llama", 576, 1536, 30, 9, 3, 49152),
    "qwen-1.5b": ("qwen2", 1536, 8960, 28, 12, 2, 151936),
}
OPENING = (
    "Two trains leave towns 310 km apart at different times and speeds. Let me work out where they meet."
)


def load(args: argparse.Namespace) -> tuple[PreTrainedModel, list[int]]:
    device = choose_device(args.device)
    dtype = DTYPES[choose_dtype(args.dtype, device)]
    if args.random_weights:
        kind, *sizes = SHAPES[args.random_weights]
        names = (
            "hidden_size intermediate_size num_hidden_layers "
            "num_attention_heads num_key_value_heads vocab_size"
        )
        config = AutoConfig.for_model(
            kind, **dict(zip(names.split(), sizes, strict=True)), max_position_embeddings=32768
        )
        with device:
            model = AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
        # Random weights give nearly flat predictions. This makes them about as peaked as a real model's.
        model.lm_head.weight.data *= 4 / (0.02 * config.hidden_size**0.5)
        return model, np.random.default_rng(0).integers(config.vocab_size, size=args.trace).tolist()

    from transformers import AutoTokenizer

    from anchorlab.core.weights import model_folder

    folder = model_folder(args.model)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(device).eval()
    opening = AutoTokenizer.from_pretrained(folder)(OPENING, return_tensors="pt").to(device)
    # Hot, so that the trace does not repeat itself: rollouts of a predictable one would share most tokens.
    torch.manual_seed(0)
    lengths = {"min_length": args.trace, "max_length": args.trace}
    return model, model.generate(**opening, do_sample=True, temperature=1.0, **lengths)[0].tolist()


def ours(
    model: PreTrainedModel, tokens: list[int], cuts: list[int], rollouts: int, length: int
) -> tuple[int, int]:
    """Tokens delivered, and tokens computed: rollouts that begin alike share theirs."""
    twin = routed(model)
    pack_weights(twin)
    sampler = TrunkSampler(twin, int(0.7 * free_memory(model.device)))
    draws = [
        Draw(
            Request(Cut(0, cut), Sampling(max_tokens=length)),
            cut,
            (),
            length,
            np.random.default_rng([cut, index]),
            frozenset(),
        )
        for cut in cuts
        for index in range(rollouts)
    ]
    sampler.sample(tokens, draws, lambda _: None, Progress())
    return sum(len(draw.tokens) for draw in draws), sampler.computed_tokens


@torch.inference_mode()
def loop(model: PreTrainedModel, tokens: list[int], cuts: list[int], rollouts: int, length: int) -> int:
    delivered = 0
    for cut in cuts:
        for start in range(0, rollouts, LOOP_BATCH):
            prefix = torch.tensor([tokens[:cut]] * min(LOOP_BATCH, rollouts - start), device=model.device)
            sampling = {"do_sample": True, "temperature": TEMPERATURE, "top_p": TOP_P}
            lengths = {"min_new_tokens": length, "max_new_tokens": length}
            drawn = model.generate(
                prefix, attention_mask=torch.ones_like(prefix), pad_token_id=0, **sampling, **lengths
            )
            delivered += drawn[:, cut:].cpu().numel()
    return delivered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--random-weights", choices=SHAPES, help="a model of this shape, without a download")
    parser.add_argument("--device")
    parser.add_argument("--dtype")
    for name, default in [("trace", 600), ("cuts", 16), ("rollouts", 16), ("length", 64)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    model, tokens = load(args)
    cuts = [args.trace * (number + 1) // args.cuts for number in range(args.cuts)]
    for warm_up in (ours, loop):
        warm_up(model, tokens, cuts[:1], LOOP_BATCH, 4)

    began = time.perf_counter()
    delivered, computed = ours(model, tokens, cuts, args.rollouts, args.length)
    seconds = time.perf_counter() - began
    print(f"{args.random_weights or args.model} on {model.device}, {model.dtype}")
    print(
        f"trunk sampler: {delivered / seconds:,.0f} tokens/s ({computed / delivered:.0%} of them computed)",
        flush=True,
    )
    began = time.perf_counter()
    rate = loop(model, tokens, cuts, args.rollouts, args.length) / (time.perf_counter() - began)
    print(f"authors' loop: {rate:,.0f} tokens/s")
    print(
        f"ratio: {delivered / seconds / rate:.1f} (target {TARGET}); by computed "
        f"tokens alone {computed / seconds / rate:.1f}"
    )


if __name__ == "__main__":
    main()
