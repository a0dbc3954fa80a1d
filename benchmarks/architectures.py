"""The trunk sampler against the plain fallback on each of the newer architectures, in one run.

    python benchmarks/architectures.py [--only NAME...] [--device D] [--dtype D] [--cpu-time]

The models are small, with random weights and their families' head sizes and patterns of layers. Both
samplers get the same weights, prefixes and random streams, pay for their prefill, and may not stop early.
"""

import argparse
import time
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, logging

from anchorlab.core.models.local.architectures import routed, unsupported
from anchorlab.core.models.local.draws import Draw
from anchorlab.core.models.local.fused import fuse
from anchorlab.core.models.local.machine import DTYPES, choose_device, choose_dtype, free_memory
from anchorlab.core.models.local.multimodal import text_model
from anchorlab.core.models.local.plain import PlainSampler
from anchorlab.core.models.local.sampler import TrunkSampler
from anchorlab.core.models.subject import Request, Sampling
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Cut

VOCABULARY, HIDDEN = 16384, 512
SHAPE = {
    "vocab_size": VOCABULARY,
    "hidden_size": HIDDEN,
    "intermediate_size": 1536,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 128,
    "pad_token_id": 0,
    "bos_token_id": None,
    "eos_token_id": None,
    "tie_word_embeddings": False,
}
SLIDING = {"sliding_window": 128, "layer_types": ["sliding_attention"] * 3 + ["full_attention"]}
WIDE_HEADS = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 256}
HYBRID = {**WIDE_HEADS, "linear_num_key_heads": 2, "linear_num_value_heads": 4}
EXPERTS = {
    "num_experts": 16,
    "num_experts_per_tok": 4,
    "moe_intermediate_size": 256,
    "shared_expert_intermediate_size": 256,
}
GPT_OSS = {
    "num_attention_heads": 8,
    "num_key_value_heads": 1,
    "head_dim": 64,
    "intermediate_size": HIDDEN,
    "num_local_experts": 16,
    "num_experts_per_tok": 2,
}
GEMMA4 = {
    **WIDE_HEADS,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "sliding_window": 128,
    "num_kv_shared_layers": 2,
    "vocab_size_per_layer_input": VOCABULARY,
    "hidden_size_per_layer_input": 64,
    "final_logit_softcapping": 30.0,
}
FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "gpt-oss": ("gpt_oss", GPT_OSS),
    "gemma-4": ("gemma4_text", GEMMA4),
    "olmo-3": ("olmo3", {**SLIDING, "num_key_value_heads": 4}),
    "ministral-3": ("ministral3", {}),
    "gemma-3-multimodal": ("gemma3_text", {**SLIDING, **WIDE_HEADS}),
    "qwen3.5": ("qwen3_5_text", HYBRID),
    "qwen3.5-moe": ("qwen3_5_moe_text", HYBRID | EXPERTS),
    "qwen3-next": ("qwen3_next", HYBRID | EXPERTS),
}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def build(name: str, device: torch.device, dtype: torch.dtype) -> Any:
    kind, shape = FAMILIES[name]
    config, auto = AutoConfig.for_model(kind, **SHAPE | shape), AutoModelForCausalLM
    if name.endswith("multimodal"):
        config = AutoConfig.for_model(
            "gemma3", text_config=config, vision_config=VISION, tie_word_embeddings=False
        )
        auto = AutoModelForImageTextToText
    torch.manual_seed(0)
    with device:
        model = auto.from_config(config, dtype=dtype).eval()
    # Random weights give nearly flat predictions. This makes them about as peaked as a real model's.
    model.lm_head.weight.data *= 4 / (0.02 * HIDDEN**0.5)
    return model


def rate(sampler: TrunkSampler | PlainSampler, args: argparse.Namespace) -> float:
    """Tokens per second. A short run on another trunk comes first, and builds the kernels."""
    clock = time.process_time if args.cpu_time else time.perf_counter
    for seed, (cuts, length) in enumerate([(1, 4), (args.cuts, args.length)]):
        tokens = np.random.default_rng(seed).integers(VOCABULARY, size=args.trace).tolist()
        places = np.repeat(np.arange(1, cuts + 1) * args.trace // args.cuts, args.rollouts).tolist()
        draws = [
            Draw(Request(Cut(0, cut), Sampling()), cut, (), length, np.random.default_rng(index))
            for index, cut in enumerate(places)
        ]
        began = clock()
        sampler.sample(tokens, draws, lambda _: None, Progress())
    return sum(len(draw.tokens) for draw in draws) / (clock() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--only", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    add("--device")
    add("--dtype")
    add("--cpu-time", action="store_true", help="count this process's processor time, on a busy machine")
    for name, default in [("trace", 256), ("cuts", 6), ("rollouts", 16), ("length", 32)]:
        add(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    logging.set_verbosity_error()  # its advice on GPU kernels would break up the table
    device = choose_device(args.device)
    dtype = DTYPES[choose_dtype(args.dtype, device)]
    print(f"On {device} in {dtype}\n")
    print("| | parameters | trunk, tokens/s | plain, tokens/s | ratio |\n|---|---|---|---|---|")
    for name in args.only:
        model = build(name, device, dtype)
        text = text_model(model)
        assert unsupported(text) is None
        fuse(twin := routed(text))
        sampler = TrunkSampler(twin, int(0.7 * free_memory(device)))
        sampler.room.drafting = False  # random weights loop unlike real ones
        trunk = rate(sampler, args)
        plain, millions = rate(PlainSampler(model), args), text.num_parameters() / 1e6
        print(
            f"| {name} | {millions:.0f}M | {trunk:,.0f} | {plain:,.0f} | {trunk / plain:.1f}× |", flush=True
        )


if __name__ == "__main__":
    main()
