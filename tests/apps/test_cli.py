"""The commands, on a tiny transformers model."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import time

import forking
import pandas as pd
import planted
import pytest
import tiny

import anchorlab
from anchorlab.core.errors import AnchorlabWarning
from anchorlab.core.memo import Memo
from anchorlab.core.models.local.model import LocalModel

TRACE = "First add 2 and 3.\n\nThen the total is 5. Wait, check it again! The final answer is \\boxed{5}."


@pytest.fixture
def run(tiny_model, tmp_path):
    (tmp_path / "trace.txt").write_text(TRACE)
    where = ["--model", tiny_model, "--out", tmp_path / "study", "--trace", tmp_path / "trace.txt"]
    return ["run", "What is 2 + 3?", *where, "--max-tokens", 6, "--json"]


def test_run_then_repeat_then_top_up(cli, run, tmp_path, monkeypatch):
    status, out, _ = cli(*run, "--rollouts", 2)
    spent = json.loads(out)
    assert status == 0 and spent.pop("generated_tokens") > 0
    assert spent == {"study": str(tmp_path / "study"), "new_rollouts": 10, "cached_rollouts": 0}

    with monkeypatch.context() as patch:
        patch.setattr(LocalModel, "_load", lambda *_, **__: pytest.fail("the model was loaded"))
        for out in ("study", "copy"):
            spent = json.loads(cli(*run, "--rollouts", 2, "--out", tmp_path / out)[1])
            assert (spent["new_rollouts"], spent["cached_rollouts"], spent["generated_tokens"]) == (0, 10, 0)

    spent = json.loads(cli(*run, "--rollouts", 5)[1])
    assert (spent["new_rollouts"], spent["cached_rollouts"]) == (15, 10)


def test_a_sampled_trace_follows_the_seed_and_the_prompt(tiny_model, tmp_path):
    def trace(name, **options):
        study = anchorlab.run(
            "Why?", tiny_model, out=tmp_path / name, rollouts=0, max_tokens=30, progress=False, **options
        )
        return study.manifest.trace

    first = trace("a", system="Be brief.", template="Q: {question} {x}")
    assert first.prompt == "system: Be brief.\nuser: Q: Why? {x}\nassistant:"
    assert tiny.tokenizer().decode(first.response_tokens) == first.response
    assert trace("b", system="Be brief.", template="Q: {question} {x}", cache=tmp_path / "other") == first
    assert trace("c", system="Be brief.", template="Q: {question} {x}", seed=1).response != first.response


def test_an_unknown_architecture_falls_back_and_says_so(tmp_path):
    model, options = (
        tiny.model("gpt_neox", vocab_size=len(tiny.tokenizer())),
        {"rollouts": 2, "max_tokens": 4},
    )
    with pytest.warns(AnchorlabWarning, match="plain generation"):
        study = anchorlab.run(
            "Sum?", model, tokenizer=tiny.tokenizer(), out=tmp_path / "s", trace=TRACE, **options
        )
    assert len(study.table("rollouts")) == 10


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_run_resumes(cli, run, tmp_path, stop):
    # The small budget makes the rollouts go in many batches.
    arguments = [*map(str, run), "--rollouts", "60", "--memory-gib", "0.0005", "--dtype", "float32"]
    process = forking.start(arguments, log := tmp_path / "log")
    with Memo() as memo:

        def stored():
            return sum(key.startswith("generation") for key in memo._cache)

        while stored() < 30:
            assert process.is_alive()
            time.sleep(0.01)
        os.kill(process.pid, stop)
        process.join()
        assert "Traceback" not in log.read_text()
        kept = stored()
    spent = json.loads(cli(*arguments)[1])
    assert 0 < spent["new_rollouts"] < 300 and spent["cached_rollouts"] >= min(kept // 2, 15)

    cli(*arguments, "--out", tmp_path / "whole", "--cache", tmp_path / "fresh")
    resumed, whole = (
        anchorlab.Study(tmp_path / name).table("rollouts", ["cut", "index", "text"])
        for name in ("study", "whole")
    )
    pd.testing.assert_frame_equal(resumed, whole)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--rollouts", -1], "rollouts must be between"),
        (["--rollouts", "many"], "invalid int"),
        (["--max-tokens", 0], "max-tokens"),
        (["--top-p", 1.5], "top-p"),
        (["--temperature", 0], "temperature"),
        (["--template", "no slot"], "{question}"),
        (["--model", "/no/such/model"], "unknown model"),
        (["--trace", "/no/such/trace"], "cannot read the trace"),
        (["--dtype", "int3"], "unknown dtype"),
        (["--limit", 3], "--limit needs --problems"),
        (["--template-option", "a=" + "[" * 5000], "KEY=VALUE"),
        (["--markers", "<" * 1001, ">"], "at most 1,000 characters"),
        (["--tag", "a" * 1001], "not the name of a tag"),
        (["--tool", "delete"], "no tool 'delete'"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, run, tmp_path, more, cause):
    status, out, err = cli(*run, *more)
    assert status and not out and cause in err and err.count("\n") == 1
    assert not (tmp_path / "study").exists()


def test_an_empty_question_a_long_trace_and_a_used_folder_are_refused(cli, run, tmp_path):
    assert cli("run", "  ", *run[2:])[::2] == (1, "anchorlab: the question is empty\n")
    (tmp_path / "long.txt").write_text("Quite long. " * 1000)
    assert "too long for the context" in cli(*run, "--trace", tmp_path / "long.txt")[2]
    assert not (tmp_path / "study").exists()
    assert "is not a study and is not empty" in cli(*run, "--out", tmp_path)[2]


def test_scores_in_each_format(cli, tmp_path):
    trace = planted.TRACE.replace("We want a product.", "=SUM(A1) \x1b[31mis [red]wanted.")
    study, _ = planted.run(tmp_path / "study", trace=trace)
    rows = json.loads(cli("scores", study.path, "--format", "json", "--threshold", -1)[1])
    methods = {
        f"{method}{part}"
        for method in ("resampling", "counterfactual", "forced")
        for part in ("", "_low", "_high")
    }
    assert {"index", "text", "category", "anchor", *methods} <= rows[0].keys()
    assert [row["anchor"] for row in rows] == [index == planted.ANCHOR for index in range(6)]
    assert rows[0]["category"] is None and rows[0]["counterfactual"] is None

    cells = list(csv.DictReader(io.StringIO(cli("scores", study.path, "--format", "csv")[1])))
    assert cells[0]["text"].startswith("'=SUM")
    assert [float(cell["resampling"]) for cell in cells] == [row["resampling"] for row in rows]

    _, out, err = cli("scores", study.path)
    assert "[red]wanted" in out and "\x1b" not in out
    assert f"Sentence {planted.ANCHOR} is an anchor" in err


def test_one_failing_problem_does_not_end_the_batch(cli, tiny_model, tmp_path):
    file = tmp_path / "problems.csv"
    file.write_text(
        f"Question;Answer\nOne and one?;2\n{'Far too long. ' * 900};3\nTwo and two?;4\nLeft out?;5\n"
    )
    arguments = [
        "run",
        "--problems",
        file,
        "--model",
        tiny_model,
        "--out",
        tmp_path / "all",
        "--max-tokens",
        12,
        "--json",
    ]
    status, out, err = cli(*arguments, "--rollouts", 1, "--limit", 3)
    problems = json.loads(out)["problems"]
    assert status == 1 and "too long for the context" in err
    assert [problem["status"] for problem in problems] == ["done", "failed", "done"]
    assert anchorlab.Study(problems[2]["study"]).manifest.reference == "4"

    screened = json.loads(cli(*arguments, "--limit", 1, "--screen", 4, "--out", tmp_path / "few")[1])[
        "problems"
    ]
    assert [(problem["status"], problem["solve_rate"]) for problem in screened] == [("screened out", 0)]
    assert not (tmp_path / "few").exists()


def test_screening_keeps_the_middling_problems(tiny_model, tmp_path, monkeypatch):
    rates = {"never": 0.2, "low": 0.25, "high": 0.75, "always": 0.8}
    monkeypatch.setattr(
        "anchorlab.core.resampling.screening.screen", lambda _, job, __: {"solve_rate": rates[job.question]}
    )
    (tmp_path / "p.jsonl").write_text(
        "".join(json.dumps({"id": name, "question": name, "answer": 1}) + "\n" for name in rates)
    )
    anchorlab.run_problems(
        tmp_path / "p.jsonl",
        tiny_model,
        out=tmp_path / "out",
        screen=20,
        rollouts=0,
        max_tokens=12,
        progress=False,
    )
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"low", "high"}


def test_reading_a_study_needs_no_torch(tmp_path):
    study, _ = planted.run(tmp_path / "study", rollouts=2)
    code = "import sys, anchorlab; anchorlab.scores(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code, study.path], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "pandas" in loaded and not {"torch", "transformers", "openai", "marimo"} & set(loaded)


def test_the_public_names():
    assert anchorlab.raters.__all__ == ["equivalent", "label_sentences"]
    assert anchorlab.__all__ == [
        *("AnchorlabError", "AnchorlabWarning", "Corpus", "Internals", "Model", "Study", "alternatives"),
        *("audit", "compare", "faithfulness", "import_studies", "intervene", "judge", "label", "links"),
        *("look_inside", "make_task", "rate", "run", "run_conditions", "run_problems", "run_samples"),
        *("scores", "split_sentences", "thoughts", "top_up", "turns", "unlearn"),
    ]
    assert all(callable(getattr(anchorlab, name)) for name in anchorlab.__all__)
