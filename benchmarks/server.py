"""How busy a run keeps a server that has 64 slots and takes a fixed time over every call.

python benchmarks/server.py [--latency 1] [--sentences 150] [--rollouts 20]

The server is a process of its own on 127.0.0.1. A rollout is the rest of the trace, so the client sends,
tokenizes, reads and stores as much text as it would for a real model.
"""

import argparse
import asyncio
import multiprocessing
import socket
import tempfile
import time
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any

import numpy as np
from aiohttp import web
from tokenizers import Tokenizer

import anchorlab
from anchorlab.core.models.weights import tokenizer_folder
from anchorlab.core.outcomes.answers import ANSWER_TOKENS

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"  # only its tokenizer
SLOTS = 64
TARGET = 0.9


def running_total(count: int) -> list[str]:
    steps = np.random.default_rng(0).integers(11, 99, count - 1)
    totals = 100 + steps.cumsum()
    sentences = [
        f" Next we add {step} to the total of {total - step}, which makes {total} in all."
        for step, total in zip(steps, totals, strict=True)
    ]
    return [*sentences, f" So it is \\boxed{{{totals[-1]}}}."]


def serve(listening: socket.socket, folder: Path, trace: str, latency: float, report: SimpleQueue) -> None:
    """Reports when each call of the run took a slot. The checks before the run are answered at once."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    slots, starts = asyncio.Semaphore(SLOTS), []
    answer = trace.rpartition("{")[2]

    async def complete(request: web.Request) -> web.Response:
        body = await request.json()
        prompt = body["prompt"]
        tokens = tokenizer.encode(prompt).ids if isinstance(prompt, str) else prompt
        if body["max_tokens"] < ANSWER_TOKENS:
            text = f" {body['seed']}" if body["temperature"] else " owl"
        else:
            async with slots:
                starts.append(time.monotonic())
                await asyncio.sleep(latency)
            text = answer
            if body["max_tokens"] > ANSWER_TOKENS:
                _, found, text = trace.partition(tokenizer.decode(tokens[-20:]))
                text = text if found else trace
        reply: Any = {"choices": [{"text": text, "finish_reason": "stop"}]}
        return web.json_response(reply | {"usage": {"prompt_tokens": len(tokens)}})

    app = web.Application()
    app.router.add_post("/v1/completions", complete)
    web.run_app(app, sock=listening, print=None, backlog=4 * SLOTS)  # until it is terminated
    report.put(starts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=1, help="seconds")
    parser.add_argument("--sentences", type=int, default=150)
    parser.add_argument("--rollouts", type=int, default=20)
    args = parser.parse_args()

    trace, context = "".join(running_total(args.sentences)).lstrip(), multiprocessing.get_context("fork")
    listening, report = socket.create_server(("127.0.0.1", 0)), context.SimpleQueue()
    given = (listening, tokenizer_folder(MODEL), trace, args.latency, report)
    server = context.Process(target=serve, args=given, daemon=True)
    server.start()
    with tempfile.TemporaryDirectory() as scratch:
        began = time.monotonic()
        study = anchorlab.run(
            "Start from 100 and keep adding numbers. What is the total?",
            MODEL,
            out=Path(scratch, "study"),
            trace=trace,
            base_url=f"http://127.0.0.1:{listening.getsockname()[1]}/v1",
            rollouts=args.rollouts,
            max_tokens=8192,
            cache=Path(scratch, "cache"),
            progress=False,
        )
        ended, lengths = time.monotonic(), study.table("rollouts")["num_tokens"]
        useful = len(lengths) + len(study.table("forced"))
    server.terminate()
    starts = report.get()

    first, last = starts[0], starts[-1] + args.latency
    busy = useful * args.latency / (SLOTS * (last - first))
    print(
        f"{len(starts):,} calls for {useful:,} generations; a rollout averages {lengths.mean():,.0f} tokens"
    )
    print(f"{SLOTS} slots were {busy:.1%} busy over {last - first:.1f} s (target {TARGET:.0%})")
    print(f"{first - began:.1f} s before the first call, and {ended - last:.1f} s after the last")


if __name__ == "__main__":
    main()
