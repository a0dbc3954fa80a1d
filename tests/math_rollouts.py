"""A small made-up dataset in the authors' layout, with its quirks."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

MODEL = "deepseek-r1-distill-qwen-14b"
PROMPT = "Solve this. Problem: What is 6 times 7? Solution: \n<think>\n"
# The first is two short pieces joined, and the third comes again, which damages the prefix at cut 4.
CHUNKS = [
    "Okay. We multiply.",
    "Six sevens are wanted.",
    "Let me check that.",
    "The table gives 42.",
    "Let me check that.",
]
CHUNKS += [f"Remark number {number} changes nothing." for number in range(7)]
SOLUTION = "Okay.\n\nWe multiply. " + " ".join(CHUNKS[1:]) + "\n</think>\n\nSo \\boxed{42}."
RIGHT = [2, 2, 3, 2, 9, 9, 10, 10, 9, 10, 10, 10]  # of the 10 rollouts at each cut that give an answer


def rollouts(cut, forced):
    prefix = " ".join(CHUNKS[: cut + 1]).replace(CHUNKS[cut], "").strip()
    common = {"chunk_removed": CHUNKS[cut], "prefix_without_chunk": prefix}
    rows = [{**common, "error": "'text'"}]
    for index in range(10):
        answer = "42" if index < RIGHT[cut] - forced else "36"
        opening = CHUNKS[cut] if index % 2 else "Bananas are yellow fruit."
        text = f"{answer}}}." if forced else f" {opening}\n</think>\n\nSo \\boxed{{{answer}}}."
        rows += [
            {
                **common,
                "chunk_resampled": opening,
                "rollout": text,
                "answer": answer,
                "is_correct": answer == "42",
            }
        ]
    unfinished = {
        "chunk_resampled": "It goes on forever.",
        "rollout": " It goes on forever.",
        "is_correct": False,
    }
    return [*rows, {"error": "out of memory"}, {**common, **unfinished, "answer": "None" if cut % 2 else ""}]


def files(problem="problem_1", solution="correct", model=MODEL):
    folder = f"{model}/temperature_0.6_top_p_0.95/{solution}_base_solution"
    labelled = [
        {
            "chunk": text,
            "chunk_idx": index,
            "function_tags": ["plan_generation", "self_checking"],
            "summary": "a step",
        }
        | {"depends_on": [str(index - 1)] * (index > 0), "accuracy": 0.123}
        for index, text in enumerate(CHUNKS)
    ]
    content = {
        "problem.json": {"problem": f"What is 6 times 7? ({problem})", "gt_answer": "42", "level": "Level 1"},
        "base_solution.json": {"prompt": PROMPT, "solution": SOLUTION, "answer": "42", "is_correct": True},
        "chunks.json": {"chunks": CHUNKS},
        "chunks_labeled.json": labelled,
    }
    found = {f"{folder}/{problem}/{name}": value for name, value in content.items()}
    for cut in range(len(CHUNKS)):
        for run, forced in [("", False), ("_forced_answer", True)]:
            found[f"{folder}{run}/{problem}/chunk_{cut}/solutions.json"] = rollouts(cut, forced)
    found[f"{folder}_sanity/{problem}/base_solution.json"] = {}
    return {path: json.dumps(value) for path, value in found.items()}


def fork(name, task, problem="problem_1", **solution):
    """With `task` in a file of this name, if any, for problem.json, and more in base_solution.json."""
    found = files(problem)
    usual = next(path for path in found if path.endswith("/problem.json"))
    del found[usual]
    if name:
        found[usual.replace("problem.json", name)] = json.dumps(task)
    base = usual.replace("problem.json", "base_solution.json")
    found[base] = json.dumps(json.loads(found[base]) | solution)
    return found


def write(root, content):
    for path, text in content.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root


def write_shards(root, content):
    """Each trace is spread over both shards, and over several row groups."""
    rows = [{"path": path, "content": text} for path, text in sorted(content.items())]
    (root / "data").mkdir(parents=True)
    for shard in (0, 1):
        table = pa.Table.from_pylist([{"path": "README.md", "content": None}, *rows[shard::2]])
        pq.write_table(table, root / "data" / f"default-0000{shard}.parquet", row_group_size=5)
    return root
