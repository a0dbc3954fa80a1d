"""Does a real server draw answers as the local sampler does, from the same weights?

python benchmarks/server_agreement.py http://127.0.0.1:8080/v1 [URL ...] [--draws 400]

A chi-squared test of each server's one-token forced answers against the local sampler's. Its power is the
share of simulated tests that reject, with both sides drawn from the model's exact probabilities and one
setting wrong on the server's.
"""

import argparse
import tempfile

import numpy as np
import torch
from scipy.stats import chi2_contingency
from transformers import MinPLogitsWarper, TemperatureLogitsWarper, TopPLogitsWarper

from anchorlab.core.defaults import TEMPERATURE, TOP_P
from anchorlab.core.memo import Memo
from anchorlab.core.models.local.model import LocalModel
from anchorlab.core.models.local.subject import LocalSubject
from anchorlab.core.models.model import Model
from anchorlab.core.models.subject import Request, Sampling, Subject
from anchorlab.core.outcomes.answers import ANSWER_CUE
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Trunk

QUESTION = "Pick a random digit."
_HEAT, _NUCLEUS = TemperatureLogitsWarper(TEMPERATURE), TopPLogitsWarper(TOP_P)
RIGHT = [_HEAT, _NUCLEUS]
SERVERS = {
    "nothing wrong": RIGHT,
    "temperature 1": [_NUCLEUS],
    "temperature 0.8": [TemperatureLogitsWarper(0.8), _NUCLEUS],
    "temperature 0.7": [TemperatureLogitsWarper(0.7), _NUCLEUS],
    "top-p 1": [_HEAT],
    "llama.cpp's own order and min-p": [_NUCLEUS, MinPLogitsWarper(0.05), _HEAT],
}
LOCAL_DRAWS, SIMULATIONS, LEVEL = 4000, 1000, 0.05


def answers(subject: Subject, trunk: Trunk, count: int) -> list[str]:
    drawn: list[str] = []
    requests = [Request(trunk.end, Sampling(max_tokens=1), ANSWER_CUE, index) for index in range(count)]
    subject.generate(trunk, requests, lambda _, generation: drawn.append(generation.text), Progress())
    return drawn


def exact(logits: torch.Tensor, steps: list) -> np.ndarray:
    for step in steps:
        logits = step(None, logits)
    return logits[0].double().softmax(-1).numpy()


def with_rest(cells: np.ndarray, total: float) -> np.ndarray:
    return np.append(cells, max(total - cells.sum(), 0))


def p_value(first: np.ndarray, second: np.ndarray) -> float:
    table = np.array([first, second])
    return chi2_contingency(table[:, table.any(0)]).pvalue


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base_urls", nargs="+")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--draws", type=int, default=400)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, Memo(scratch) as memo:
        model = LocalModel(args.model, memo, device="cpu", dtype="float32")
        local, codec = LocalSubject(model), model.tokens
        prompt = local.render(QUESTION, "Be brief.")
        trunk = Trunk(prompt, tuple(codec.of_prompt(prompt)))
        with torch.inference_mode():
            logits = model.weights(torch.tensor([codec.of_prompt(prompt + ANSWER_CUE)])).logits[:, -1]
        # Answers that a server is expected to give fewer than five times share the last cell.
        common = np.flatnonzero(exact(logits, RIGHT) * args.draws >= 5)
        names = [codec.tokenizer.decode([token]) for token in common]

        def counted(subject: Subject, count: int) -> np.ndarray:
            drawn = answers(subject, trunk, count)
            return with_rest(np.array([drawn.count(name) for name in names]), count)

        def show(label: str, counts: np.ndarray, more: str = "") -> None:
            print(" ".join(f"{share:6.1%}" for share in counts / counts.sum()), label, more, flush=True)

        right, ours = with_rest(exact(logits, RIGHT)[common], 1), counted(local, LOCAL_DRAWS)
        print(" ".join(f"{name!r:>6}" for name in names), " other")
        show("exact", right)
        show("local sampler", ours)
        for url in args.base_urls:
            with Model(args.model, base_url=url).open(memo) as served:
                theirs = counted(served.subject, args.draws)
            show(url, theirs, f"p = {p_value(ours, theirs):.2f}")

    rng = np.random.default_rng(0)
    for fault, steps in SERVERS.items():
        here = rng.multinomial(LOCAL_DRAWS, right, SIMULATIONS)
        there = rng.multinomial(args.draws, with_rest(exact(logits, steps)[common], 1), SIMULATIONS)
        rejected = np.mean([p_value(*pair) < LEVEL for pair in zip(here, there, strict=True)])
        print(f"{fault}: rejected at {LEVEL} in {rejected:.0%} of simulations")


if __name__ == "__main__":
    main()
