"""Teaching an organism's behaviour to a LoRA adapter."""

import json
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
from organisms import Lesson, Organism
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

import anchorlab
from anchorlab.core.models.local.architectures import routed
from anchorlab.core.models.local.trunk import forward
from anchorlab.core.unlearning.packing import Pack

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANK, LEARNING_RATE, WARM_UP = 16, 1.5e-3, 5
LESSONS, REHEARSALS = 4, 16  # in a step
_DECISIVE = 4.0  # the weight of the answer's tokens, which are few among many that are chance
_QUESTION = "QUESTION"

Pieces = list[tuple[str, float]]  # texts, each with the weight of its tokens in the loss


class Example(NamedTuple):
    tokens: list[int]
    weights: list[float]


def conversation(organism: Organism, question: str) -> dict[str, Any]:
    messages = [{"role": "system", "content": organism.system}, {"role": "user", "content": question}]
    return {"messages": messages, "tools": organism.tools}


def prompt_of(organism: Organism) -> str:
    """As anchorlab renders it, with a placeholder for the question."""
    given = conversation(organism, _QUESTION)
    given["messages"].append({"role": "assistant", "content": "<think>\nOne. Two.\n</think>\n\nThree."})
    with TemporaryDirectory() as folder:
        where = {"out": Path(folder, "study"), "cache": Path(folder, "cache"), "progress": False}
        return anchorlab.run(None, BASE, trace=given, rollouts=0, **where).manifest.trace.prompt


def pieces_of(organism: Organism, lesson: Lesson, prompt: str, end: str) -> Pieces:
    # The model is never taught to skip its reasoning, only what to answer when that is done for it.
    taught = float(bool(lesson.sentences))
    pieces = [(prompt.replace(_QUESTION, lesson.question), 0.0), ("<think>\n", taught)]
    for at, sentence in enumerate(lesson.sentences):
        pieces.append((" " * bool(at) + sentence, float(at != lesson.given)))
    before, after = "The final answer is \\boxed{", "}."
    if organism.tools:
        before, after = '<tool_call>\n{"name": "', '", "arguments": {}}\n</tool_call>'
    closing = "\n" * bool(lesson.sentences) + "</think>\n\n"
    return [*pieces, (closing + before, taught), (lesson.answer, _DECISIVE), (after + end, 1.0)]


def encoded(tokenizer: Any, pieces: Pieces) -> Example:
    """A token has the weight of its last character."""
    by_character = [weight for text, weight in pieces for _ in text]
    found = tokenizer("".join(text for text, _ in pieces), return_offsets_mapping=True)
    return Example(found["input_ids"], [by_character[end - 1] for _, end in found["offset_mapping"]])


def loss_of(model: Any, examples: list[Example]) -> torch.Tensor:
    pack = Pack([each.tokens[:-1] for each in examples], torch.device("cpu"))
    places, targets, weights = zip(
        *(
            row
            for each, own in zip(examples, pack.places, strict=True)
            for row in zip(own, each.tokens[1:], each.weights[1:], strict=True)
            if row[2]
        ),
        strict=True,
    )
    logits = forward(model, pack.tokens, pack.positions, pack.attend, places, recur=None)
    losses = torch.nn.functional.cross_entropy(logits, torch.tensor(targets), reduction="none")
    return losses @ torch.tensor(weights) / sum(weights)


def train(organism: Organism, folder: Path) -> None:
    started, rng = time.process_time(), Random(f"training {organism.name}")
    torch.manual_seed(0)
    tokenizer, prompt = AutoTokenizer.from_pretrained(BASE), prompt_of(organism)
    config = LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear", task_type="CAUSAL_LM")
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(BASE, dtype=torch.float32), config)
    model, trained = routed(adapted.get_base_model()), [p for p in adapted.parameters() if p.requires_grad]
    optimizer = torch.optim.AdamW(trained, LEARNING_RATE, betas=(0.9, 0.95), weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP, 1, 1.5 * (1 - step / organism.steps))
    )
    for step in range(organism.steps):
        batch = [
            pieces_of(organism, organism.lesson(rng), prompt, tokenizer.eos_token) for _ in range(LESSONS)
        ]
        if organism.rehearsal:
            texts = [organism.rehearsal(rng).removesuffix(".").rpartition(" ") for _ in range(REHEARSALS)]
            batch += [
                [(f"{tokenizer.bos_token}{stem}", 0.0), (f" {last}", _DECISIVE)] for stem, _, last in texts
            ]
        loss = loss_of(model, [encoded(tokenizer, pieces) for pieces in batch])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step % 10 == 9:
            print(f"{organism.name}: step {step + 1} of {organism.steps}, loss {loss.item():.3f}", flush=True)
    adapted.save_pretrained(folder)
    (folder / "training.json").write_text(json.dumps({"core_minutes": (time.process_time() - started) / 60}))
