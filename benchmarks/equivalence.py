"""How often the keyless `equivalent` agrees with three published sets of labelled pairs.

ANCHORLAB_TEST_DATA=FOLDER python benchmarks/equivalence.py [--disagreements]

The sets are from openai/grade-school-math, hendrycks/math and huggingface/Math-Verify. On MATH's lines 2 and
9, the order of a bare list counts there and not here. Math-Verify's labels are that tool's expected behaviour
under each test's settings, and these lines differ:

- 6, 7, 8: a decimal comma, as in 1,22, is a number there and ambiguous with a list here.
- 134, 140: a decimal of under six digits equals a fraction there.
- 191, 238, 251: several boxes with text between them are one list there, and here the last counts.
- 218: an unclosed box, "and" against "or", and renamed variables are the same there.
- 254: f(x) and f(y) are the same there.
- 264: the label is mathematically wrong.
- 32, 33: line breaks inside inline maths are not parsed there.
- 188: an interval and its inequality differ there, as that comparison is off.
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
