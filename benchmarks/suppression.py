"""Attention suppression against one full pass per sentence, with an explicit 4D mask.

python benchmarks/suppression.py [--sentences 30] [--device cuda]
"""

import argparse
import time

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

from anchorlab.core.attention.suppression import suppress
from anchorlab.core.defaults import TEMPERATURE
from anchorlab.core.models.local.architectures import twin
from anchorlab.core.models.weights import model_folder
from anchorlab.core.progress import Progress
from anchorlab.core.whitebox.hooks import Hooked
from anchorlab.core.whitebox.kernels import use_fast_linear

TARGET = 1.7


def running_total(count: int) -> list[str]:
    steps = np.random.default_rng(0).integers(11, 99, count)
    return [
        f" Next we add {step} to the total of {total - step}, which makes {total} in all."
        for step, total in zip(steps, 100 + steps.cumsum(), strict=True)
    ]


@torch.inference_mode()
def full_passes(model: PreTrainedModel, tokens: list[int], spans: list[range]) -> list[np.ndarray]:
    """With our linear kernels, fused attention, the original computed once, and only the logits needed."""
    model = twin(model)
    use_fast_linear(model)
    ids = torch.tensor([tokens[:-1]], device=model.device)
    causal = torch.full((len(tokens) - 1,) * 2, -torch.inf, device=model.device).triu(1)
    log_p = (model(ids, use_cache=False).logits[0] / TEMPERATURE).log_softmax(-1)
    p, found = log_p.exp(), []
    for span in spans:
        mask, later = causal.clone(), len(tokens) - span.stop
        mask[:, span.start : span.stop] = -torch.inf
        logits = model(ids, attention_mask=mask[None, None], use_cache=False, logits_to_keep=later).logits[0]
        log_q = (logits / TEMPERATURE).log_softmax(-1)
        found.append((p[-later:] * (log_p[-later:] - log_q)).sum(-1).cpu().numpy())
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--sentences", type=int, default=30)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    folder = model_folder(args.model)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).to(args.device)
    chat = [{"role": "user", "content": "Start from 100 and keep adding numbers. What is the total?"}]
    tokens, spans = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"], []
    for sentence in running_total(args.sentences):
        own = tokenizer.encode(sentence, add_special_tokens=False)
        spans.append(range(len(tokens), len(tokens) + len(own)))
        tokens += own

    methods = {
        "one full pass per sentence": lambda spans: full_passes(model, tokens, spans),
        "suppression": lambda spans: list(suppress(Hooked(model), tokens, spans, TEMPERATURE, Progress())),
    }
    seconds, results = [], []
    for name, method in methods.items():
        method(spans[-2:-1])  # warms up
        started = time.perf_counter()
        results.append(np.concatenate(method(spans[:-1])))
        seconds.append(time.perf_counter() - started)
        print(f"{name}: {seconds[-1]:.1f} s", flush=True)
    print(f"{len(tokens)} tokens: {seconds[0] / seconds[1]:.2f} times as fast (target {TARGET})")
    print(f"largest difference in KL: {np.abs(results[0] - results[1]).max():.1e} nats")


if __name__ == "__main__":
    main()
