"""What a ban, steering and hiding cost per kept token, against plain rollouts in the same run.

python benchmarks/interventions.py [--cpu-time]

The ban embeds every sentence, as a real one does, and then rejects one in ten by a hash of its text.
"""

import argparse
import time
import zlib
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import anchorlab
from anchorlab.core.memo import Memo
from anchorlab.core.models import INTACT, Alteration, Embedder, Sampling
from anchorlab.core.progress import Progress
from anchorlab.core.resampling import Condition, Drawer, Prefixes, Rejection
from anchorlab.core.traces import split_sentences

QUESTION = "Explain step by step, and at length, how to plan a week of meals on a small budget."
PREFIX = "First, decide how much you can spend. Then look at what is already in your kitchen."


def cost(model: anchorlab.Model, kind: str, args: argparse.Namespace, seed: int) -> tuple[float, float]:
    """Seconds per kept token, and the share of sentences that were drawn again."""
    clock = time.process_time if args.cpu_time else time.perf_counter
    with TemporaryDirectory() as folder, Memo(folder) as memo, model.open(memo) as subject:
        (embed := Embedder(memo))(["This loads it."])

        def rejects(sentences: Sequence[str]) -> list[bool]:
            embed(sentences)
            return [zlib.crc32(sentence.encode()) % 10 == 0 for sentence in sentences]

        prefixes = Prefixes.encoded(subject, subject.render(QUESTION, None), PREFIX, [len(PREFIX)])
        end, size = prefixes.cuts[0].tokens or 0, subject.weighted().shape().hidden_size
        vector = tuple(np.random.default_rng(0).standard_normal(size).tolist())
        change = {
            "steering": Alteration(layer=8, vector=vector),
            "steering's control": Alteration(layer=8, vector=vector, seed=0),
            "hiding": Alteration(hidden=range(end - 9, end)),
        }.get(kind, INTACT)
        condition = Condition(prefixes, rejection=Rejection(rejects, True, 50) if kind == "ban" else None)
        drawer = Drawer(
            subject.altered(change), Sampling(max_tokens=args.length, seed=seed), Progress(), True
        )
        began = clock()
        rows = drawer.draw([(condition, index) for index in range(args.rollouts if seed else 2)], kind)
        seconds = clock() - began
    redraws, kept = sum(rows.get("redraws", [])), sum(len(split_sentences(text)) for text in rows["text"])
    return seconds / rows["num_tokens"].sum(), redraws / (redraws + kept)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--cpu-time", action="store_true", help="count processor time, on a busy machine")
    for name, default in [("rollouts", 32), ("length", 128), ("repeats", 3)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    model, found = anchorlab.Model(args.model), defaultdict(list)
    cost(model, "plain", args, 0)  # loads the weights and builds the kernels
    for seed in range(1, args.repeats + 1):
        for kind in ("plain", "ban", "steering", "steering's control", "hiding"):
            found[kind].append(cost(model, kind, args, seed))
    print("| | ms per kept token | times plain | redrawn |\n|---|---|---|---|")
    for kind, runs in found.items():
        ratios = [own[0] / plain[0] for own, plain in zip(runs, found["plain"], strict=True)]
        seconds, redrawn = map(median, zip(*runs, strict=True))
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {kind} | {1000 * seconds:.1f} | {spread} | {redrawn:.0%} |")


if __name__ == "__main__":
    main()
