"""Peak memory of `anchorlab import` on one made-up trace of the published size.

    python benchmarks/import_memory.py [--form folder|parquet]

150 sentences with 100 rollouts each. Replacements are few, so that little time goes to embedding them.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LIMIT_GB = 1.5
FOLDER = "model/temperature_0.6_top_p_0.95/correct_base_solution/problem_1"


def files(sentences: int) -> Iterator[tuple[str, str]]:
    rng = np.random.default_rng(0)
    chunks = [f"This is step {number} of the working, which goes on." for number in range(sentences)]
    solution = " ".join(chunks) + "</think>\\boxed{1}"
    yield "problem.json", json.dumps({"problem": "?", "gt_answer": "1"})
    yield "base_solution.json", json.dumps({"prompt": "?<think>\n", "solution": solution})
    yield "chunks.json", json.dumps({"chunks": chunks})
    for cut in range(sentences):
        prefix, rows = " ".join(chunks[:cut]), []
        for answer in rng.integers(3, size=100).tolist():
            opening = f"Try way {rng.integers(5)} at step {cut}."
            text = f"{opening} {rng.bytes(3200).hex(' ', 4)}</think>\\boxed{{{answer}}}"
            row = {"prefix_without_chunk": prefix, "chunk_resampled": opening, "rollout": text}
            rows.append(row | {"full_cot": prefix + text, "answer": str(answer), "is_correct": answer == 1})
        yield f"chunk_{cut}/solutions.json", json.dumps(rows)


def write(root: Path, form: str, sentences: int) -> int:
    size = 0
    schema = pa.schema({"path": pa.string(), "content": pa.string()})
    with pq.ParquetWriter(root / "shard.parquet", schema) as shard:
        rows = []
        for name, text in files(sentences):
            size += len(text)
            if form == "parquet":
                rows.append({"path": f"{FOLDER}/{name}", "content": text})
            else:
                (root / FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
                (root / FOLDER / name).write_text(text)
        shard.write_table(pa.Table.from_pylist(rows, schema))  # one row group: the worst case for streaming
    return size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--form", choices=["folder", "parquet"], default="folder")
    parser.add_argument("--sentences", type=int, default=150)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write:
        print(write(args.write, args.form, args.sentences))
        return
    with TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        source.mkdir()
        # In another process, since a child starts with its parent's peak.
        size = int(subprocess.check_output([sys.executable, *sys.argv, "--write", source]))
        command = [
            sys.executable,
            "-m",
            "anchorlab.apps",
            "import",
            source,
            "--out",
            f"{scratch}/out",
            "--cache",
            f"{scratch}/cache",
        ]
        began = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit("the import failed")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"{args.form}: {size / 1e9:.2f} GB in {time.perf_counter() - began:.0f} s")
    print(f"peak memory {peak:.2f} GB, {peak / LIMIT_GB:.0%} of the {LIMIT_GB} GB allowed")


if __name__ == "__main__":
    main()
