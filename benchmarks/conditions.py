"""Is the answer decided later when the model restates the facts first? A whole comparison, as a user runs it.

    python benchmarks/conditions.py OUT [--problems 24] [--rollouts 10]

The problems are generated. The two system prompts solve the same example, with and without restating it.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from removal import PROBLEMS, SYSTEM

from anchorlab.apps.cli import main as command

RESTATED = "We know that a box has 6 pens.\nWe need the number of pens that are left.\nShe buys"
SYSTEMS = {"direct": SYSTEM, "restating": SYSTEM.replace("She buys", RESTATED)}


def problems(count: int) -> list[dict[str, object]]:
    found = []
    for n, (a, b, c, d) in enumerate(
        np.random.default_rng(1).integers([11, 3, 2, 150], [25, 7, 10, 300], (count, 4))
    ):
        keys = a * b - c, d - a * b, b * (a + c), d - a * b + c, a + a * b - c
        question = PROBLEMS[n % len(keys)].format(a=a, b=b, c=c, d=d)
        found.append({"question": question, "answer": int(keys[n % len(keys)])})
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--problems", type=int, default=24)
    parser.add_argument("--rollouts", default="10")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    (file := args.out / "problems.jsonl").write_text("\n".join(map(json.dumps, problems(args.problems))))
    run = ["run", "--problems", str(file), "--model", args.model, "--out", str(args.out)]
    run += ["--rollouts", args.rollouts, "--max-tokens", "128", "--template", "Problem: {question}"]
    for name, system in SYSTEMS.items():
        run += ["--condition", name, f"system={system}"]
    folders = [str(args.out / name) for name in SYSTEMS]
    steps = [run, ["label", str(args.out)], ["compare", *folders, "--all"]]
    steps += [["report", *folders, "--out", str(args.out / "report.html")]]
    return max(command(step) for step in steps)


if __name__ == "__main__":
    raise SystemExit(main())
