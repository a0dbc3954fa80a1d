"""Memory and time of sentence attention against length, and the size of what it stores.

python benchmarks/attention.py [--lengths 1000 2000 4000 8000] [--device cuda]
python benchmarks/attention.py --storage

Each figure comes from a fresh process. On a processor, reading the peak needs Linux.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from anchorlab import Internals
from anchorlab.core.attention.matrices import attention_rows, compact, kurtosis_rows
from anchorlab.core.attention.sentence_attention import sentence_attention
from anchorlab.core.attention.tables import HEAD_KURTOSIS, SENTENCE_ATTENTION
from anchorlab.core.models.local.machine import free_memory
from anchorlab.core.models.weights import model_folder
from anchorlab.core.progress import Progress
from anchorlab.core.study.manifest import Manifest, Settings, StudiedModel
from anchorlab.core.study.writer import Writer
from anchorlab.core.traces.trace import Sentence, Trace
from anchorlab.core.whitebox.hooks import Hooked
from anchorlab.core.whitebox.kernels import use_fast_linear

PROMPT_TOKENS, SENTENCE_TOKENS = 100, 25
TARGET_GB = 1.0


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


@torch.inference_mode()
def measure(method: str, length: int, folder: Path, device: str) -> tuple[float, float]:
    """Seconds, and peak GB beyond the loaded model."""
    kernel = "eager" if method == "eager" else "sdpa"
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation=kernel)
    hooked = Hooked(model.to(device))
    use_fast_linear(model)  # the same kernels on both sides
    tokens = np.random.default_rng(0).integers(0, model.config.vocab_size, length).tolist()

    def run(length: int) -> None:
        if method == "pooled":
            sentence_attention(hooked, tokens, range(PROMPT_TOKENS, length + 1, SENTENCE_TOKENS), Progress())
        else:  # the leanest plain pass: no cache, and one position's logits
            ids = torch.tensor([tokens[:length]], device=device)
            model(ids, use_cache=False, logits_to_keep=1, output_attentions=method == "eager").logits.cpu()

    run(PROMPT_TOKENS + SENTENCE_TOKENS)
    if device == "cpu":
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of loading
        before = resident("VmRSS")
    else:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
    started = time.perf_counter()
    run(length)
    seconds = time.perf_counter() - started
    peak = resident("VmHWM") if device == "cpu" else torch.cuda.max_memory_allocated()
    return seconds, (peak - before) / 1e9


def against_length(name: str, lengths: list[int], device: str) -> None:
    folder = model_folder(name)
    config = AutoConfig.from_pretrained(folder)
    print("tokens | plain pass | sentence attention | output_attentions=True | beyond plain | time / plain")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for length in lengths:
            kept = 4 * config.num_hidden_layers * config.num_attention_heads * length**2
            methods = ["plain", "pooled"] + ["eager"] * (kept < 0.6 * free_memory(torch.device(device)))
            found = [pool.submit(measure, method, length, folder, device).result() for method in methods]
            cells = [f"{seconds:.2f} s, {gb:.2f} GB" for seconds, gb in found]
            cells += [f"not run: keeps {kept / 1e9:.0f} GB"] * (len(found) == 2)
            extra, ratio = found[1][1] - found[0][1], found[1][0] / found[0][0]
            verdict = "" if extra < TARGET_GB else f" (over the target of {TARGET_GB} GB)"
            print(f"{length} | {' | '.join(cells)} | {extra:.2f} GB{verdict} | {ratio:.1f}", flush=True)


def storage(layers: int = 48, heads: int = 40, count: int = 300) -> None:
    """Independent log-normal cells: they share no structure for compression to use."""
    cells = np.random.default_rng(0).standard_normal((layers, heads, count * (count + 1) // 2), np.float32)
    cells = compact(np.exp(2 * cells - 10))
    sentences = tuple(Sentence(start=at, end=at + 1) for at in range(count))
    trace = Trace(prompt="?", response="." * count, sentences=sentences, origin="brought")
    made_by = {"model": "none", "fingerprint": "none", "dtype": "float32"}
    with tempfile.TemporaryDirectory() as folder, Writer.open(Path(folder)) as writer:
        study = writer.create(
            Manifest(question="?", model=StudiedModel(name="none"), settings=Settings(), trace=trace)
        )
        started = time.perf_counter()
        every_head = list(np.ndindex(layers, heads))
        parts = attention_rows(cells, every_head)
        writer.write_parts(SENTENCE_ATTENTION, (rows.assign(**made_by) for rows in parts))
        writer.write(HEAD_KURTOSIS, kurtosis_rows(cells, every_head, Progress()).assign(**made_by))
        scored = time.perf_counter()
        size, whole = sum(file.stat().st_size for file in study.path.iterdir()), 4 * layers * heads * count**2
        print(f"{layers} layers, {heads} heads, {count} sentences: {size / 1e6:.0f} MB")
        print(f"{size / whole:.2f} of whole float32 matrices; scored and written in {scored - started:.0f} s")
        internals = Internals(study)
        internals.sentences()
        for depth_control in (False, True):
            started = time.perf_counter()
            internals.sentences(gap=16, depth_control=depth_control)
            print(f"another gap, depth control {depth_control}: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--lengths", type=int, nargs="+", default=[1000, 2000, 4000, 8000])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--storage", action="store_true")
    args = parser.parse_args()
    if args.storage:
        storage()
    else:
        against_length(args.model, args.lengths, args.device)
