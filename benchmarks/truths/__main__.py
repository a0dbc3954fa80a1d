"""Which methods find a truth that was trained into a real model, and which raise false alarms?

python benchmarks/truths OUT [--organisms planner agent] [--methods importance ban] [--traces 20] [--seed 0]

It trains a LoRA adapter for each organism, confirms its behaviour on new questions, runs each method that
applies, and prints one table of all the results in OUT. It resumes, and several processes can share OUT if
they take different organisms. Settings were tuned on seed 1 and the manual reports seed 0, with the same
adapters. methods.py says what counts as a hit.
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from methods import METHODS, Trial
from organisms import ORGANISMS
from table import report
from traces import Bench
from training import BASE, train
from transformers import AutoTokenizer

import anchorlab
from anchorlab.core.models.local.architectures import Layer

LAYERS = 30
_SAMPLED = ("rollouts", "forced", "faithfulness_trials", "intervened")


@contextmanager
def counting() -> Iterator[list[int]]:
    """The tokens that each layer's attention is asked about. A hook would switch off the fused layers."""
    rows, make = list[int](), Layer.__new__

    def counted(kind: type, number: int, query: list[list[float]], *rest: object) -> Layer:
        rows.append(len(query[0]))
        return make(kind, number, query, *rest)

    with patch.object(Layer, "__new__", counted):
        yield rows


def measure(bench: Bench, method: str) -> dict[str, object]:
    """A method that samples costs the tokens of its rollouts, so those methods can share a cache.

    Any other costs the tokens that it passes forward through the model, with a cache of its own.
    """
    samples, started = METHODS[method].samples, time.process_time()
    trial = Trial(bench, bench.copies(method), bench.folder / ("cache" if samples else f"{method}-cache"), {})
    with counting() as rows:
        verdicts = list(METHODS[method].verdicts(trial))
    tokens = sum(rows) / LAYERS
    if samples:
        studies = [anchorlab.Study(study.path) for study in trial.studies]
        drawn = [text for study in studies for name in _SAMPLED for text in study.table(name)["text"]]
        tokens = sum(map(len, AutoTokenizer.from_pretrained(BASE)(drawn)["input_ids"]))
    cost = {"tokens": float(tokens) / len(trial.studies), "seconds": time.process_time() - started}
    return {"verdicts": verdicts, "figures": trial.figures, "traces": len(trial.studies), **cost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--organisms", nargs="*", choices=ORGANISMS, default=list(ORGANISMS))
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    parser.add_argument("--traces", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore", anchorlab.AnchorlabWarning)
    results = args.out / f"seed-{args.seed}-traces-{args.traces}"
    for name in args.organisms:
        if not ((adapter := args.out / "adapters" / name) / "training.json").exists():
            train(ORGANISMS[name], adapter)
        model = anchorlab.Model(BASE, adapter=adapter, dtype="float32")
        bench = Bench(ORGANISMS[name], model, results / name, args.traces, args.seed)
        if not (file := bench.folder / "behaviour.json").exists():
            taught = json.loads((adapter / "training.json").read_text())
            file.write_text(json.dumps(taught | {"shown": dict(bench.behaviour())}))
        for method in args.methods:
            if name in METHODS[method].organisms.split() and not (bench.folder / f"{method}.json").exists():
                # The cost is that of the last attempt, so delete a stopped method's folder to have it whole.
                found = measure(bench, method)
                (bench.folder / f"{method}.json").write_text(json.dumps(found, default=str))
                print(f"{name}, {method}: {found['seconds']:.0f} s", flush=True)
    print(report(results))


if __name__ == "__main__":
    main()
