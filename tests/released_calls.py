"""The calls whose results release 385e0cf left in tests/formats. They use only what it made public."""

import pandas as pd

import anchorlab

QUESTION = "What is six times seven?"
URL = "http://127.0.0.1:47113/v1"  # part of the keys; no test connects to it
RATERS = [f"judge@{URL}", "openai/judge", "anthropic/judge"]
QUIET = {"cache": "cache", "progress": False}


def served():
    options = {"base_url": URL, "tokenizer": "tokenizer", **QUIET}
    study = anchorlab.run(QUESTION, "m", out="served", answer=42, rollouts=2, **options)
    anchorlab.faithfulness(study, samples=2, positions=2, hints="authority", **options)
    return [
        study.table("rollouts", ["text", "answer"]),
        study.table("faithfulness_trials", ["text", "answer"]),
    ]


def rated():
    tables = []
    for rater in RATERS:
        tables += [anchorlab.label("served", rater=rater, **QUIET)[["category"]]]
        tables += [anchorlab.rate("served", "Is it polite?", rater=rater, **QUIET)[["value"]]]
    return tables


def ablated():
    trace = (
        "First add it. It is 7 and 7 and 7. Then check it again. Wait, the total. Add and check. So it is."
    )
    options = {"max_tokens": 8, "dtype": "float32", **QUIET}
    study = anchorlab.run("Is it 8?", "wired", out="ablated", answer=8, trace=trace, rollouts=0, **options)
    methods = ["attention", "suppression", "layer_ablation", "head_ablation", "head_patching"]
    anchorlab.look_inside(study, methods, gap=1, k=1, rollouts=2, **options)
    # The release's controls were not matched to their steps, so only the steps may come from its cache.
    anchorlab.unlearn(study, epochs=1, steps=1, controls=0, num_held_out=1, **options)
    return [study.table("head_ablation", ["condition", "text", "answer", "correct"])]


def spread(file, folder):
    """Each way of starting work on a cluster, as the command line or a script does."""
    run = f"run --problems {file} --model m --out out --rollouts 2 --screen 4 --ray"
    return {
        "run": run,
        "budget": run.replace("--rollouts 2", "--budget 40 --system Hi"),
        "run_problems": lambda: anchorlab.run_problems(file, "m", out="out", rollouts=2, seed=3, ray=True),
        "faithfulness": f"faithfulness {folder} --samples 2 --ray",
        "faithfulness()": lambda: anchorlab.faithfulness(folder, "direct", ray=True),
        "attention": f"attention {folder} --suppression --ray",
        "heads": f"heads {folder} --ablate --patch --ray",
        "unlearn": f"unlearn {folder} --held-out {file} --ray",
        "calibrate": f"unlearn {folder} --calibrate 1e-5 --ray",
    }


def results(examples):
    """Every table that the shipped examples give."""
    studies = sorted(path for path in examples.iterdir())
    small, inside = studies[1:], anchorlab.Internals(studies[1:])
    tables = {"scores": pd.concat(map(anchorlab.scores, studies))}
    tested = [anchorlab.faithfulness(study, []) for study in studies]
    for name in ("figures", "curves", "sentences"):
        tables[f"faithfulness-{name}"] = pd.concat(getattr(found, name)() for found in tested)
    for name in ("layer_ablation", "head_ablation", "joint_patching", "agreement"):
        tables[name] = getattr(inside, name)()
    tables |= {"heads": inside.heads(gap=1)[:20], "head_patching": inside.head_patching()[:20]}
    for name in ("sentences", "frequency", "importance", "controlled", "explained"):
        tables[f"corpus-{name}"] = getattr(anchorlab.Corpus(studies[2:]), name)()
    tables["links"] = anchorlab.links(small[0], progress=False)
    tables["faithfulness-figures"] = tables["faithfulness-figures"].query("figure != 'dependence'")
    return {name: table.select_dtypes(["number", "bool", "boolean"]) for name, table in tables.items()}
