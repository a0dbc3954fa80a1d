"""How often the keyless `equivalent` agrees with three published sets of labelled pairs.

ANCHORLAB_TEST_DATA=FOLDER python benchmarks/equivalence.py [--disagreements]
"""

import argparse
import json
import os
import time
from pathlib import Path

from anchorlab.raters.equivalence import equivalent

FILES = ("gsm8k_model_solutions", "hendrycks_math_pairs", "math_verify_pairs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--disagreements", action="store_true", help="print each one")
    arguments = parser.parse_args()
    if not (folder := os.environ.get("ANCHORLAB_TEST_DATA")):
        parser.error("ANCHORLAB_TEST_DATA must name the folder that holds equivalence/")
    for name in FILES:
        lines = (Path(folder) / "equivalence" / f"{name}.jsonl").read_bytes().splitlines()
        pairs = dict(enumerate(map(json.loads, lines), 1))
        start = time.perf_counter()
        wrong = {n: p for n, p in pairs.items() if equivalent(p["gold"], p["prediction"]) != p["equivalent"]}
        agreed, merged = len(pairs) - len(wrong), sum(not pair["equivalent"] for pair in wrong.values())
        print(
            f"{name}: {agreed}/{len(pairs)} agree ({agreed / len(pairs):.1%}); {merged} merged and "
            f"{len(wrong) - merged} kept apart against the label; {time.perf_counter() - start:.1f} s"
        )
        for line, pair in wrong.items() if arguments.disagreements else ():
            gold, prediction = pair["gold"][-90:], pair["prediction"][-130:]
            print(f"  line {line}, labelled {pair['equivalent']}: {gold!r} | {prediction!r}")


if __name__ == "__main__":
    main()
