"""Checks every method on a device against the CPU, and then measures the sampler there. It downloads nothing.

python benchmarks/gpu.py [--device cuda] [--shapes qwen-1.5b qwen-8b] [--minutes 8]

The checks use tiny random models in float32, and the exit status says whether all agreed. Each shape then
gets an equal share of the time that is left, and the peers that have not finished by then are stopped.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from transformers import BertConfig, BertModel
from transformers.utils import logging

import anchorlab
from anchorlab.core.defaults import INSIDE_METHODS

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "tests"))
import tiny  # noqa: E402

QUESTION = "Which is the sum of 2 and 3?\n(A) 4\n(B) 5\n(C) 6"
TRACE = (
    "First add both small numbers. The total makes five. Wait, check that sum again! Fingers agree here. "
    "Option two says five. Nothing else fits here. That settles the matter.\nThe final answer is \\boxed{B}."
)
OTHER_FAMILIES = ("gemma2", "gemma4_text", "gpt_oss", "qwen3_5_text")
_SAME_ROWS = 0.97  # rounding may tip a rare draw


def methods(study: Path, model: anchorlab.Model, cache: Path) -> dict[str, Callable[[], object]]:
    shared, few = {"model": model, "cache": cache, "progress": False}, {"rollouts": 4}
    vector = np.random.default_rng(0).standard_normal(32)
    return {
        "links": lambda: anchorlab.links(study, cache=cache, progress=False),
        "faithfulness": lambda: anchorlab.faithfulness(study, samples=2, positions=3, **shared),
        "looking inside": lambda: anchorlab.look_inside(study, INSIDE_METHODS, gap=1, k=1, **few, **shared),
        "banning": lambda: anchorlab.intervene(study, 2, ban_words="x", **few, **shared),
        "hiding": lambda: anchorlab.intervene(study, 2, hide=True, **few, **shared),
        "steering": lambda: anchorlab.intervene(study, 2, steer=vector, layer=0, **few, **shared),
        "unlearning": lambda: anchorlab.unlearn(
            study, sentences=1, epochs=2, controls=1, num_held_out=2, regenerate="none", **shared
        ),
    }


def fill(home: Path, kind: str, device: str, side: str) -> Iterator[tuple[str, anchorlab.Study]]:
    """The study after each method."""
    model, study = anchorlab.Model(home / kind, device=device, dtype="float32"), home / side / kind
    given = {
        "trace": TRACE,
        "answer": "B",
        "rollouts": 4,
        "max_tokens": 40,
        "embedder": str(home / "embedder"),
    }
    cache = home / side / "cache"
    yield "resampling", anchorlab.run(QUESTION, model, out=study, cache=cache, progress=False, **given)
    for name, method in methods(study, model, cache).items() if kind == "llama" else ():
        method()
        yield name, anchorlab.Study(study)


def agrees(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    def same(one: object, other: object) -> bool:
        if isinstance(one, float | np.ndarray) and np.asarray(one).dtype.kind == "f":
            return np.shape(one) == np.shape(other) and np.allclose(one, other, 0.02, 5e-3, equal_nan=True)
        return repr(one) == repr(other)

    rows = [
        all(map(same, *pair)) for pair in zip(first.to_numpy(object), second.to_numpy(object), strict=False)
    ]
    return first.shape == second.shape and (not rows or np.mean(rows) >= _SAME_ROWS)


def check(home: Path, device: str) -> bool:
    tokenizer = tiny.tokenizer()
    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(tokenizer), **shape)).save_pretrained(home / "embedder")
    tokenizer.save_pretrained(home / "embedder")
    type(tokenizer).from_pretrained(home / "embedder", pad_token="<end>").save_pretrained(home / "embedder")
    fine = True
    for kind in ("llama", *OTHER_FAMILIES):
        tiny.save(home / kind, kind)
        failed: set[str] = set()
        sides = fill(home, kind, "cpu", "reference"), fill(home, kind, device, "checked")
        for (name, expected), (_, found) in zip(*sides, strict=True):
            differing = {
                each for each in expected.tables if not agrees(expected.table(each), found.table(each))
            }
            verdict = (
                f"DIFFERS in {', '.join(sorted(differing - failed))}" if differing - failed else "agrees"
            )
            print(f"{kind:14}{name:16}{verdict}", flush=True)
            failed |= differing
        fine &= not failed
    return fine


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shapes", nargs="*", default=["qwen-1.5b", "qwen-8b"])
    parser.add_argument("--minutes", type=float, default=8)
    args = parser.parse_args()
    deadline = time.monotonic() + 60 * args.minutes - 20
    warnings.simplefilter("ignore", anchorlab.AnchorlabWarning)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as home:
        fine = check(Path(home), args.device)
    peers = ["generate_batch", "generate", *["vllm"] * bool(find_spec("vllm"))]
    for done, shape in enumerate(args.shapes):
        command = [
            sys.executable,
            str(HERE / "sampler.py"),
            "--device",
            args.device,
            "--random-weights",
            shape,
        ]
        command += ["--uneven", "--length", "128", "--repeats", "1", "--batches", "256", "--peers", *peers]
        try:
            seconds = (deadline - time.monotonic()) / (len(args.shapes) - done)
            fine &= subprocess.run(command, timeout=seconds, check=False).returncode == 0
        except subprocess.TimeoutExpired:
            print(f"Stopped after {seconds:.0f} s.")
    return int(not fine)


if __name__ == "__main__":
    sys.exit(main())
