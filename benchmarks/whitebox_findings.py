"""Every white-box method on real traces: the findings at the end of docs/attention.md.

python benchmarks/whitebox_findings.py gsm8k_test.jsonl --out FOLDER [--steps STEP ...]

Everything is memoized, so a run that is stopped goes on where it was.

The file holds the first 200 GSM8K test problems. One trace is sampled for each of the shortest questions. The
20 in the manual were the first, of 57, that ended within 200 tokens and had at least 8 sentences; 7 were
right, and all stated their answer. Such short traces cap kurtosis. With 6 rollouts a cut the black-box scores
are noisy, so a modest agreement could be missed, and the intact model is seldom right, which leaves head
ablation little to lose.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from anchorlab import Internals, Study
from anchorlab._methods import look_inside
from anchorlab._session import open_session, setup_of
from anchorlab.apps.views.whitebox.wording import counted, for_the_eye
from anchorlab.core import defaults
from anchorlab.core.attention.receivers import FEWEST_SCORES
from anchorlab.core.defaults import GAP
from anchorlab.core.models.model import Model
from anchorlab.core.outcomes.groups import trace_is_correct
from anchorlab.core.problems.reading import read_problems
from anchorlab.core.progress import Progress
from anchorlab.core.resampling.job import Job
from anchorlab.core.resampling.running import run_study
from anchorlab.core.resampling.session import Session
from anchorlab.core.traces.sentences import sentence_spans

MAX_TOKENS, BATCH = 200, 32
SILENCED = 48  # a tenth of SmolLM2-360M's heads


def generate(ready: Session, prompts: list[str]) -> list[str | None]:
    """One trace for each prompt, or None if it does not end. Batched, as most are thrown away."""
    local: Any = ready.subject.subject.model
    tokenizer = local.tokens.tokenizer
    inputs = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt").to(
        local.weights.device
    )
    torch.manual_seed(0)
    sampling = {"do_sample": True, "temperature": defaults.TEMPERATURE, "top_p": defaults.TOP_P, "top_k": 0}
    drawn = local.weights.generate(**inputs, **sampling, max_new_tokens=MAX_TOKENS)
    return [
        tokenizer.decode(row, skip_special_tokens=True) if local.stop_tokens & set(row) else None
        for row in drawn[:, inputs["input_ids"].shape[1] :].tolist()
    ]


def traces(args: argparse.Namespace, rollouts: int = 0) -> None:
    """From the shortest questions on, the first traces that end and are long enough for the default gap."""
    problems, kept = sorted(read_problems(args.problems), key=lambda problem: len(problem.question)), 0
    options: Any = {"rollouts": rollouts, "max_tokens": MAX_TOKENS}
    with open_session(setup_of(Model(args.model, dtype="bfloat16"), {}), Progress()) as ready:
        for first in range(0, len(problems), BATCH):
            batch = problems[first : first + BATCH]
            prompts = [Job(problem.question).prompt(ready.subject) for problem in batch]
            key = ready.subject.key("batch-of-traces", prompts=prompts, max_tokens=MAX_TOKENS)
            drawn = ready.subject.memo.recall(key, partial(generate, ready, prompts))
            for tried, (problem, trace) in enumerate(zip(batch, drawn, strict=True), first + 1):
                if trace and len(sentence_spans(trace)) >= GAP + FEWEST_SCORES:
                    run_study(
                        ready, args.out / problem.id, Job(problem.question, problem.answer, trace, **options)
                    )
                    print(f"kept {(kept := kept + 1)} of {tried} traces", flush=True)
                    if kept == args.traces:
                        return


def report(args: argparse.Namespace) -> None:
    def show(title: str, table: pd.DataFrame) -> None:
        print(f"\n{title}\n{for_the_eye(table).to_string(index=False)}")

    internals, studies = Internals(args.out), Study.all(args.out)
    counts = [len(study.manifest.trace.sentences) for study in studies]
    right = sum(bool(trace_is_correct(study)) for study in studies)
    print(f"{len(studies)} traces of {min(counts)} to {max(counts)} sentences; {right} right")
    for gap, depth_control in [(GAP, False), (GAP, True), (1, False), (1, True)]:
        scoring: Any = {"gap": gap, "depth_control": depth_control}
        heads = internals.heads(**scoring)
        show(f"Receiver heads, {scoring}", heads[:5])
        print(f"median head: {heads['kurtosis'].median():.2f}")
        print(f"recency: {counted(internals.recency_kurtosis(**scoring))}")
        print(f"split-half r: {counted(internals.reliability(**scoring))}")
        peaks = [internals.sentences(name, **scoring)["receiver"].idxmax() for name in internals.studies]
        print(f"the first sentence has the top receiver score in {peaks.count(0)} of {len(peaks)} traces")
        show("Agreement", internals.agreement(**scoring))
    pairs = pd.concat(
        [internals.suppression(name) for name in internals.studies], keys=list(internals.studies)
    )
    top = (
        pairs.reset_index(0)
        .dropna(subset="score")
        .sort_values("score")
        .groupby(["level_0", "target"])
        .tail(1)
    )
    adjacent = (top["target"] - top["source"] == 1).sum()
    print(f"\nThe strongest source is the one just before in {adjacent} of {len(top)} targets")
    show("Layer ablation", internals.layer_ablation())
    show("Head patching", internals.head_patching()[:8])
    show("Joint patching", internals.joint_patching())
    show("Head ablation", internals.head_ablation())


STEPS = {
    "traces": traces,
    "attention": lambda args: look_inside(args.out, ["attention", "suppression"]),
    "patching": lambda args: look_inside(args.out, "head_patching"),
    "layers": lambda args: look_inside(args.out, "layer_ablation", dtype="bfloat16"),
    "rollouts": lambda args: traces(args, args.rollouts),
    "silencing": lambda args: look_inside(
        args.out, "head_ablation", k=SILENCED, rollouts=args.rollouts, dtype="bfloat16"
    ),
    "report": report,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--traces", type=int, default=20)
    parser.add_argument("--rollouts", type=int, default=6)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    arguments = parser.parse_args()
    for step in arguments.steps:
        STEPS[step](arguments)
