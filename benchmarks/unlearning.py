"""Seconds per unlearned step and peak memory, beside a plain loop with a frozen second model, in one run.

    python benchmarks/unlearning.py [--model NAME] [--device D] [--random-weights SHAPE] [--steps N]

A step is five updates, with the step's probability and the direct answer read before and after each.
Both sides train the down-projections alone, on the same tokens, each in a process of its own. The plain
loop updates in the model's dtype, as the paper does. On a processor the times are CPU seconds.
"""

import argparse
import copy
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from sampler import SHAPES, load
from torch import Tensor
from transformers import PreTrainedModel

from anchorlab.core.defaults import EPOCHS, LEARNING_RATE
from anchorlab.core.unlearning.asking import Lesson
from anchorlab.core.unlearning.network import Network, down_projections
from anchorlab.core.unlearning.npo import BETA, train

SYSTEM_TOKENS, CUE_TOKENS = 15, 5

# Unlearns one step, and gives the loss before the last update.
Side = Callable[[Lesson, list[int]], float]


def ours(model: PreTrainedModel) -> Side:
    def unlearn(lesson: Lesson, direct: list[int]) -> float:
        return [epoch.loss.item() for epoch in train(Network(model, trainable=True), lesson, direct, 1)][-2]

    return unlearn


def plain(frozen: PreTrainedModel) -> Side:
    model = copy.deepcopy(frozen.requires_grad_(False))
    matrices = [layer.weight.requires_grad_() for layer in down_projections(model).values()]

    def log_probs(which: PreTrainedModel, tokens: list[int]) -> Tensor:
        return which(torch.tensor([tokens], device=model.device)).logits[0].float().log_softmax(-1)

    def content(which: PreTrainedModel, lesson: Lesson) -> Tensor:
        rows = log_probs(which, lesson.context + lesson.step)[len(lesson.context) - 1 :]
        return rows[lesson.content, [lesson.step[at] for at in lesson.content]].sum()

    def unlearn(lesson: Lesson, direct: list[int]) -> float:
        model.load_state_dict(frozen.state_dict())
        optimizer = torch.optim.AdamW(matrices)
        for number in range(lesson.epochs + 1):
            with torch.no_grad():
                content(model, lesson).item(), log_probs(model, direct)[-1].argmax().item()
            if number < lesson.epochs:
                shift = content(model, lesson) - content(frozen, lesson)
                before, after = log_probs(frozen, lesson.retain), log_probs(model, lesson.retain)
                loss = -2 / BETA * torch.nn.functional.logsigmoid(-BETA * shift)
                loss = loss + (before.exp() * (before - after)).sum(-1).mean()
                loss.backward()
                optimizer.param_groups[0]["lr"] = lesson.learning_rate * (1 - number / lesson.epochs)
                optimizer.step()
                optimizer.zero_grad()
        return loss.item()

    return unlearn


def measure(side: Callable[[PreTrainedModel], Side], args: argparse.Namespace) -> tuple[float, int, str]:
    """Seconds per step, peak bytes, and a line about the run."""
    torch.manual_seed(0)
    model, _ = load(argparse.Namespace(**vars(args), trace=32))
    random = np.random.default_rng(0)
    prompt, earlier, step, retain, cue = (
        random.integers(model.config.vocab_size, size=size).tolist()
        for size in (args.prompt, args.earlier, args.step, args.retain, CUE_TOKENS)
    )
    retain[:SYSTEM_TOKENS] = prompt[:SYSTEM_TOKENS]
    lesson = Lesson(prompt + earlier, step, list(range(0, args.step, 2)), retain, LEARNING_RATE, EPOCHS)
    on_gpu, unlearn = model.device.type == "cuda", side(model)
    unlearn(lesson._replace(epochs=1), prompt + cue)

    clock = time.process_time if model.device.type == "cpu" else time.perf_counter
    began = clock()
    losses = [unlearn(lesson, prompt + cue) for _ in range(args.steps)]
    seconds = (clock() - began) / args.steps
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    weights = sum(weight.nbytes for weight in model.parameters()) / 2**30
    line = f"loss {losses[-1]:.3f}; {weights:.2f} GiB of weights in {model.dtype} on {model.device}"
    return seconds, torch.cuda.max_memory_allocated(model.device) if on_gpu else resident, line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--random-weights", choices=SHAPES, help="a model of this shape, without a download")
    parser.add_argument("--device")
    parser.add_argument("--dtype")
    for name, default in [("prompt", 120), ("earlier", 50), ("step", 25), ("retain", 85), ("steps", 2)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    print(args.random_weights or args.model)
    found = []
    for name, side in [("anchorlab", ours), ("plain loop", plain)]:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            seconds, peak, line = process.submit(measure, side, args).result()
        print(f"{name}: {seconds:.2f} s per step, peak {peak / 2**30:.2f} GiB ({line})", flush=True)
        found.append((seconds, peak))
    print(
        f"ratio: {found[1][0] / found[0][0]:.2f} times as fast, {found[0][1] / found[1][1]:.0%} of the memory"
    )


if __name__ == "__main__":
    main()
