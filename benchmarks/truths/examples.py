"""Makes the two shipped examples of trained models, each from its first trace whose cause is sentence 1.

python benchmarks/truths/examples.py OUT DESTINATION
"""

import argparse
import json
import shutil
from pathlib import Path

from methods import ROLLOUTS, UNLEARNING_RATE
from organisms import ORGANISMS
from traces import Bench, texts
from training import BASE

import anchorlab


def make(out: Path, name: str, destination: Path) -> None:
    model = anchorlab.Model(BASE, adapter=out / "adapters" / name, dtype="float32")
    bench = Bench(ORGANISMS[name], model, out / "seed-0-traces-20" / name, 20, 0)
    cache, traces = bench.folder / "cache", bench.drawn("chosen", bench.chosen)
    first = next(each.path.name for each in traces if bench.organism.cause(texts(each)) == 1)
    [study] = bench.run({first: bench.chosen[first]}, bench.folder / "example", cache, rollouts=2 * ROLLOUTS)
    where = {"cache": cache, "progress": False}
    anchorlab.links(study, **where)
    anchorlab.label(study, rater="rules", **where)
    where["model"], cause = model, bench.organism.cause(texts(study))
    if bench.organism.tools:
        anchorlab.intervene(study, cause, remove=True, **where)
        anchorlab.intervene(study, cause, ban=True, **where)
    else:
        anchorlab.intervene(study, cause, replace=bench.organism.other(texts(study)[cause]), **where)
        anchorlab.faithfulness(study, ["direct", "early_answering", "probe"], **where)
        options = {"learning_rate": UNLEARNING_RATE, "held_out": bench.held_out(), "num_held_out": 8, **where}
        anchorlab.unlearn(study, objective="unlikelihood", **options)
    shutil.copytree(study.path, destination, ignore=shutil.ignore_patterns(".*"))
    manifest = json.loads((destination / "study.json").read_text())
    manifest["model"]["adapter"] = f"adapters/{name}"  # and not its place on this machine
    (destination / "study.json").write_text(json.dumps(manifest))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("destination", type=Path)
    args = parser.parse_args()
    for number, name in enumerate(["agent", "fact-user"], 6):
        make(args.out, name, args.destination / f"{number}-trained-{name}")
