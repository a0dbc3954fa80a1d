"""Tokens per second of the shared-trunk sampler, beside its peers and the machine's limit, in one run.

    python benchmarks/sampler.py [--peers loop generate generate_batch llama.cpp]
        [--model NAME | --random-weights SHAPE] [--device D] [--trace TOKENS] [--uneven]

All get the same weights, dtype and prefixes, pay for their prefill, and may not stop early.
llama.cpp needs `pip install llama-cpp-python gguf`.
"""

import argparse
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import peers
import psutil
import torch
from peers import Workload
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

from anchorlab.core.models.local.architectures import routed
from anchorlab.core.models.local.draws import Draw
from anchorlab.core.models.local.fused import fuse
from anchorlab.core.models.local.machine import DTYPES, choose_device, choose_dtype, free_memory
from anchorlab.core.models.local.sampler import TrunkSampler
from anchorlab.core.models.subject import Request, Sampling
from anchorlab.core.models.weights import model_folder
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Cut

Method = Callable[[Workload], int]  # returns the tokens that it delivered

PEERS = ("loop", "generate", "generate_batch", "llama.cpp", "vllm")

# hidden size, MLP size, layers, heads, key/value heads, vocabulary
SHAPES = {
    "smollm2-135m": ("llama", 576, 1536, 30, 9, 3, 49152),
    "qwen-1.5b": ("qwen2", 1536, 8960, 28, 12, 2, 151936),
    "qwen-8b": ("qwen3", 4096, 12288, 36, 32, 8, 151936),
}
OPENING = (
    "Two trains leave towns 310 km apart at different times and speeds. Let me work out where they meet."
)


def load_model(name: str, device: torch.device, dtype: str | None) -> PreTrainedModel:
    chosen = DTYPES[choose_dtype(dtype, device)]
    return AutoModelForCausalLM.from_pretrained(model_folder(name), dtype=chosen).to(device).eval()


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

    model = load_model(args.model, device, args.dtype)
    opening = AutoTokenizer.from_pretrained(model_folder(args.model))(OPENING, return_tensors="pt").to(device)
    # Hot, so that the trace does not repeat itself: rollouts of a predictable one would share most tokens.
    torch.manual_seed(0)
    lengths = {"min_length": args.trace, "max_length": args.trace}
    return model, model.generate(**opening, do_sample=True, temperature=1.0, **lengths)[0].tolist()


def workload(tokens: list[int], args: argparse.Namespace) -> Workload:
    cuts = np.repeat(np.arange(1, args.cuts + 1) * len(tokens) // args.cuts, args.rollouts)
    spread = np.random.default_rng(0).lognormal(-0.5, 1, len(cuts)) if args.uneven else np.ones(len(cuts))
    lengths = np.ceil(args.length * spread).astype(int)
    return Workload(tokens, list(zip(cuts.tolist(), lengths.tolist(), strict=True)))


def ours(sampler: TrunkSampler, work: Workload) -> int:
    draws = [
        Draw(Request(Cut(0, cut), Sampling(max_tokens=length)), cut, (), length, np.random.default_rng(index))
        for index, (cut, length) in enumerate(work.rollouts)
    ]
    sampler.room.computed_tokens = 0
    sampler._trunks.clear()
    sampler.sample(work.tokens, draws, lambda _: None, Progress())
    return sum(len(draw.tokens) for draw in draws)


def others(model: PreTrainedModel, args: argparse.Namespace) -> Iterator[tuple[str, Method]]:
    if "generate_batch" in args.peers:
        yield "generate_batch", partial(peers.generate_batch, model)
    if "loop" in args.peers:
        yield "authors' loop", partial(peers.loop, model)
    for batch in args.batches if "generate" in args.peers else ():
        yield f"generate, cache reused, batch {batch}", partial(peers.cached_generate, model, batch=batch)
    for batch in args.batches if "llama.cpp" in args.peers else ():
        sequences = min(batch, 255)  # its limit, less the trunk
        yield f"llama.cpp, {sequences} sequences", peers.llama_cpp(model, sequences)
    if "llama.cpp-drafts" in args.peers:  # only a real run's rollouts can be drafted
        yield "llama.cpp with drafts", peers.llama_cpp(model, min(max(args.batches), 255), drafts=True)
    if "vllm" in args.peers:
        yield "vLLM", peers.vllm(model)


def measure(method: Method, work: Workload, device: torch.device) -> tuple[int, float, float]:
    """Tokens, seconds, and the peak of memory above what was held before, in GB."""
    method(Workload(work.tokens, [(work.rollouts[0][0], 4)] * peers.LOOP_BATCH))
    held = partial(torch.cuda.max_memory_allocated, device) if device.type == "cuda" else _resident
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    seen, done = [held()], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            seen.append(held())

    threading.Thread(target=watch, daemon=True).start()
    began = time.perf_counter()
    delivered, seconds = method(work), time.perf_counter() - began
    done.set()
    return delivered, seconds, (max(*seen, held()) - seen[0]) / 1e9


def _resident() -> int:
    return psutil.Process().memory_info().rss


def limit(model: PreTrainedModel) -> float:
    """Tokens per second at the best rate of large matrix products, with two operations per parameter."""
    size = 2048 if model.device.type == "cpu" else 8192
    matrix, seconds = torch.randn(size, size, dtype=model.dtype, device=model.device), []
    for _ in range(60):
        began = time.perf_counter()
        torch.nn.functional.linear(matrix, matrix)[0, 0].item()
        seconds.append(time.perf_counter() - began)
    return size**3 / min(seconds) / model.num_parameters()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    add("--random-weights", choices=SHAPES, help="a model of this shape, without a download")
    add("--device")
    add("--dtype")
    add("--peers", nargs="*", default=["loop"], choices=PEERS)
    add("--batches", nargs="+", type=int, default=[16, 64, 256], help="to try for generate and llama.cpp")
    add("--uneven", action="store_true", help="log-normal lengths, with --length as their mean")
    add("--repeats", type=int, default=3, help="of our sampler; the median counts")
    for name, default in [("trace", 600), ("cuts", 16), ("rollouts", 16), ("length", 64)]:
        add(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    model, tokens = load(args)
    work, most = workload(tokens, args), limit(model)
    print(f"{args.random_weights or args.model} on {model.device}, {model.dtype}")
    print(f"{'':34}{'tokens/s':>9}{'of limit':>9}{'ours is':>9}{'peak GB':>9}")

    def report(name: str, rate: float, memory: float = np.nan) -> None:
        print(f"{name:34}{rate:9,.0f}{rate / most:9.0%}{ours_rate / rate:8.1f}x{memory:9.2f}", flush=True)

    twin = routed(model)
    fuse(twin)
    sampler = TrunkSampler(twin, int(0.7 * free_memory(model.device)))
    sampler.room.drafting = False  # rollouts that may not stop, or of random weights, loop unlike real ones
    runs = [measure(partial(ours, sampler), work, model.device) for _ in range(args.repeats)]
    most = max(most, limit(model))  # twice, as a machine that is briefly busy would flatter us
    delivered, seconds, _ = np.median(runs, axis=0)
    ours_rate = delivered / seconds
    report("matrix-multiply limit", most)
    # Each token also has a query and a weighted sum over what came before it, in every head.
    seen = np.average([cut + n / 2 for cut, n in work.rollouts], weights=[n for _, n in work.rollouts])
    attention = 2 * seen * model.config.num_hidden_layers * model.config.hidden_size
    report("  with attention", most / (1 + attention / model.num_parameters()))
    report("trunk sampler", ours_rate, max(memory for *_, memory in runs))
    print("  seconds:", *(f"{seconds:.1f}" for _, seconds, _ in runs))
    report("  by the tokens that it computed", sampler.room.computed_tokens / seconds)
    for name, method in others(model, args):
        delivered, seconds, memory = measure(method, work, model.device)
        report(name, delivered / seconds, memory)


if __name__ == "__main__":
    main()
