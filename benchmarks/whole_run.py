"""Tokens per second of whole commands on rollouts of natural length, start-up included.

    python benchmarks/whole_run.py [--against CHECKOUT] [--workloads trace file] [--peers PEER ...]

`trace` resamples one trace of six sentences, 20 times a cut. `file` has the model write and resample its own
traces for four problems, 4 times a cut. CHECKOUT is another version of this project, such as a release. The
peers draw rollouts as long as ours were, from the same cuts, and are spared start-up and forced answers.
transformers' own ways would take up to an hour, so they are also spared the stragglers: see `--first`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from peers import Workload
from sampler import PEERS, limit, load_model, measure, others
from transformers import AutoTokenizer

import anchorlab

PROBLEMS = (
    "A crate holds 14 jars. A shop buys 6 crates and breaks 9 jars. How many jars are left?",
    "Tom has 60 marbles. He gives 7 to each of 4 friends and finds 9 more. How many has he now?",
    "Mia reads 12 pages a day for 5 days. Her book has 200 pages. How many pages are left?",
    "A ticket costs 11 dollars. 4 friends each buy one, and a 3 dollar snack. What do they pay?",
)
TRACE = """1. First, let's work out what the problem asks for, one step at a time.
2. There are 14 jars in a crate.
3. The shop buys 6 crates.
4. We need the total number of jars.
5. Then we take away the broken jars.
6. So the number of jars left is 14 * 6 - 9 = 75."""


def run(checkout: Path, workload: str, folder: Path, args: argparse.Namespace) -> tuple[int, float]:
    """Tokens and seconds of one command, in a new process and with an empty cache."""
    (package := folder / "anchorlab").mkdir(parents=True)
    for source in [*checkout.glob("api/*.py"), *(checkout / name for name in ("core", "raters", "apps"))]:
        (package / source.name).symlink_to(source.resolve())
    (folder / "trace.txt").write_text(TRACE)
    (folder / "problems.jsonl").write_text("\n".join(json.dumps({"question": each}) for each in PROBLEMS))
    own = {
        "trace": [
            PROBLEMS[0],
            "--answer",
            "75",
            "--trace",
            "trace.txt",
            "--rollouts",
            "20",
            "--max-tokens",
            "1024",
        ],
        "file": ["--problems", "problems.jsonl", "--rollouts", "4", "--max-tokens", "256"],
    }
    command = [sys.executable, "-m", "anchorlab.apps", "run", *own[workload], "--model", args.model]
    command += ["--out", "study", "--cache", "cache", "--json"]
    environment, began = os.environ | {"PYTHONPATH": str(folder)}, time.perf_counter()
    printed = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True).stdout
    return json.loads(printed)["generated_tokens"], time.perf_counter() - began


def as_drawn(study: anchorlab.Study) -> Workload:
    trace, rollouts = study.manifest.trace, study.table("rollouts")
    cuts = [trace.cut(number).tokens for number in rollouts["cut"]]
    lengths = rollouts["num_tokens"]
    print(f"  median length {lengths.median():.0f}; {(lengths == 1024).sum()} of {len(lengths)} cut off")
    tokenizer = AutoTokenizer.from_pretrained(study.manifest.model.name)
    written = tokenizer(list(rollouts["text"]), add_special_tokens=False)["input_ids"]
    return Workload(list(trace.trunk.tokens), list(zip(cuts, (lengths + 1).tolist(), strict=True)), written)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    add("--against", type=Path, metavar="CHECKOUT")
    add("--workloads", nargs="+", default=["trace", "file"], choices=["trace", "file"])
    add("--peers", nargs="*", default=[], choices=[*PEERS, "llama.cpp-drafts"])
    add("--batches", nargs="+", type=int, default=[140], help="to try for generate and llama.cpp")
    add("--first", type=int, default=48, help="tokens of each rollout that transformers' ways draw")
    args = parser.parse_args()
    model = load_model(args.model, torch.device("cpu"), None)
    print(f"The limit is {(most := limit(model)):,.0f} tokens a second.")

    def report(name: str, tokens: int, seconds: float) -> None:
        rate = tokens / seconds
        figures = f"{tokens:7,} tokens{seconds:6.0f} s{rate:6.0f} a second{rate / most:5.0%} of the limit"
        print(f"  {name:34}{figures}, ours is {ours[0] / ours[1] / rate:.1f}x", flush=True)

    for workload in args.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            print(workload)
            report("ours", *(ours := run(Path(__file__).parents[1], workload, Path(scratch, "ours"), args)))
            if args.against:
                report(args.against.name, *run(args.against, workload, Path(scratch, "other"), args))
            if workload == "trace":
                work = as_drawn(anchorlab.Study(Path(scratch, "ours/study")))
                short = Workload(work.tokens, [(cut, min(n, args.first)) for cut, n in work.rollouts])
                for name, method in others(model, args):
                    whole = name.startswith(("llama.cpp", "vLLM"))
                    report(name, *measure(method, work if whole else short, model.device)[:2])


if __name__ == "__main__":
    main()
