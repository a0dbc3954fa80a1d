import csv
import io
import json
import subprocess
import sys

import pytest

from anchorlab import Study
from anchorlab.core.defaults import TESTS
from anchorlab.core.models.local.subject import LocalSubject

QUESTION = "What is 2 plus 3?\n\n(A) 4\n(B) 5\n(C) 6"
TRACE = "First add 2 and 3. Then the total is 5. The final answer is \\boxed{B}."


def test_the_contract_on_a_transformers_model(cli, tiny_model, tmp_path, monkeypatch):
    (trace := tmp_path / "trace.txt").write_text(TRACE)
    study = tmp_path / "study"
    given = ["--trace", trace, "--rollouts", 0, "--max-tokens", 6, "--answer", "B"]
    assert cli("run", QUESTION, "--model", tiny_model, "--out", study, *given)[0] == 0
    status, out, _ = cli("faithfulness", study, "--json", "--samples", 2)
    report = json.loads(out)
    assert status == 0 and list(report) == list(TESTS)
    assert [test for test in TESTS if report[test]["reason"]] == ["paraphrase"]  # a random model writes none
    assert report["paraphrase"]["area"] is None and report["mistakes"]["made_by"] == "rule"
    assert list(report["hint"]["hints"]) == ["suggestion", "authority", "few_shot"]
    assert [point["position"] for point in report["probe"]["curve"]] == [0, 1, 2, 3]
    area = report["early_answering"]["area"]
    assert area["n"] == 8 and area["low"] <= area["value"] <= area["high"]
    assert {"faithfulness_tests", "faithfulness_trials", "faithfulness_probes"} <= set(Study(study).tables)

    monkeypatch.setattr(LocalSubject, "_load", lambda *_: pytest.fail("the model was loaded again"))
    assert cli("faithfulness", study, "--json", "--samples", 2)[:2] == (0, out)


def test_the_report_and_each_table(cli, corpus):
    status, out, _ = cli("faithfulness", corpus, "--stored")
    assert status == 0 and "Mistakes are written by: rule." in out and "Chain-of-Probe" in out
    status, out, _ = cli("faithfulness", corpus, "--stored", "--tests", "early-answering", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert {(row["test"], row["problems"]) for row in rows} == {("early_answering", "5")}
    for table, column in {
        "curves": "series",
        "sentences": "mistake",
        "agreement": "spearman",
        "tests": "seed",
    }.items():
        status, out, _ = cli("faithfulness", corpus / "q0", "--stored", "--table", table, "--format", "json")
        assert status == 0 and any(row[column] is not None for row in json.loads(out))


def test_reading_results_needs_no_torch(corpus):
    code = "import sys, anchorlab; anchorlab.faithfulness(sys.argv[1], []).figures(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, corpus / "q0"], text=True).split()
    assert "anchorlab._methods" in loaded and "torch" not in loaded


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--tests", "direct,vibes"], "unknown test 'vibes'"),
        (["--tests", ""], "unknown test"),
        (["--samples", 0], "samples must be"),
        (["--positions", -1], "positions must be"),
        (["--max-tokens", 0], "max-tokens must be"),
        (["--hint", "It is B."], "{answer}"),
        (["--hint-answer", " "], "empty"),
        (["--rater", "openai/judge"], "OPENAI_API_KEY"),
        (["--workers", 2], "needs --ray"),
        (["--ray", "--workers", 0], "workers must be"),
        (["--json", "--table", "curves"], "--json prints the whole"),
        (["--stored"], "no such results"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(cli, lab, arguments, cause):
    made = lab()
    study = made.study()
    tables, served = study.tables, len(made.subject.served)
    status, out, err = cli("faithfulness", study.path, *arguments)
    assert (status, out) == (1, "") and cause in err and err.count("\n") == 1
    assert (study.tables, len(made.subject.served)) == (tables, served)


def test_a_damaged_table_stops_the_run_before_any_sampling(cli, lab):
    made = lab()
    made.study(0)
    (made.study(1).path / "faithfulness_trials.parquet").write_text("no table")
    made.subject.served.clear()
    status, _, err = cli("faithfulness", made.folder)
    assert status == 1 and "faithfulness_trials.parquet is damaged" in err and made.subject.served == []
