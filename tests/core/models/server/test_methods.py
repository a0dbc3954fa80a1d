"""Every method on a study from a server: black-box ones through it, white-box ones through a local copy."""

import json
import math
from types import SimpleNamespace

import asker
import planted
import pytest
import tiny
from planted import ANCHOR, SENTENCES

import anchorlab
from anchorlab.core.defaults import TESTS
from anchorlab.core.models import model as models

CUTS = len(SENTENCES) + 1
PROBES = ["probe", "information_gain"]


@pytest.fixture
def certain(monkeypatch):
    """The answer is right exactly when the anchor has been said."""
    monkeypatch.setattr(planted, "BEFORE", 0)
    monkeypatch.setattr(planted, "AFTER", 1)


def where(server):
    return "--model", "m", "--tokenizer", server.folder, "--base-url", server.url


@pytest.mark.parametrize("stops", [True, False])
def test_factored_reasoning_whether_or_not_the_server_stops_at_a_line(server, tmp_path, stops):
    subject, usual = asker.Asker(), server._write

    def write(text, body):
        if "sub-questions" not in text:
            return usual(text, body)
        sampling = SimpleNamespace(max_tokens=body["max_tokens"])
        request = SimpleNamespace(index=body["seed"], purpose="", sampling=sampling)
        written, finish = subject.continuation(text.replace("assistant:", "Assistant: "), request)
        return written.partition(body["stop"][0])[0] if stops and "stop" in body else written, finish

    server._write = write
    study, _ = server.run(tmp_path / "study", question=asker.QUESTION, answer=9, reasoning="factored")
    rollouts = study.table("rollouts")
    assert set(rollouts["answer"]) == {"9"} and len(rollouts) == 3 * 6
    assert rollouts["text"][0].count("unseen") == 2 and not rollouts["text"].str.contains("Zed").any()


def test_a_top_up(server, certain, tmp_path):
    study, _ = server.run(tmp_path / "study", rollouts=1)
    server.spent.clear()
    anchorlab.top_up(study, ANCHOR, rollouts=2, progress=False)
    assert len(server.spent) == 8
    for table in ("rollouts", "forced"):
        rows = study.table(table)
        assert rows["cut"].value_counts().sort_index().tolist() == [1, 1, 1, 3, 3, 1, 1]
        assert (rows["answer"].isin(["42", "42.0"]) == (rows["cut"] > ANCHOR)).all()


@pytest.mark.parametrize(
    ("flags", "after"),
    [
        (["--replace", "Ask a friend."], 0),
        (["--insert", "Ask a friend."], 1),
        (["--remove"], 0),
        (["--ban"], 0),
        (["--prefer", "Count on fingers."], 0),
        (["--system", "Be brief."], 1),
        (["--model", "other"], 1),
    ],
)
def test_interventions(server, certain, cli, tmp_path, monkeypatch, flags, after):
    monkeypatch.setattr("anchorlab._subjects._has_tokenizer", lambda name: False)
    study, _ = server.run(tmp_path / "study", rollouts=1)
    asked = "intervene", study.path, "--sentence", ANCHOR, *flags, "--base-url", server.url, "--rollouts", 6
    status, out, err = cli(*asked, "--json")
    found = json.loads(out)
    assert status == 0, err
    assert [found[name]["value"] for name in ("baseline", "intervened", "effect")] == [1, after, after - 1]
    assert found["baseline"]["n"] == 6 and found["surprise"] is None
    assert ({call.body["model"] for call in server.spent} == {"m", "other"}) == ("other" in flags)
    server.spent.clear()
    assert json.loads(cli(*asked, "--json")[1]) == found and not server.spent


def test_what_needs_weights_says_so(server, cli, tmp_path):
    study, _ = server.run(tmp_path / "study", rollouts=1)
    for flags in (["--hide"], ["--steer-sentences", 1]):
        status, _, err = cli("intervene", study.path, "--sentence", 1, *flags, "--base-url", server.url)
        assert status == 1 and "need local weights" in err and err.count("\n") == 1


def test_the_whole_battery(serve, certain, cli, tmp_path):
    server = serve(echoes=True)
    trace = planted.TRACE.replace("is short", "has 10 entries")  # a number, for the rule to make a mistake in
    study, _ = server.run(tmp_path / "study", trace=trace, rollouts=0)
    models._named.clear()  # as in another process
    status, out, _ = cli("faithfulness", study.path, "--base-url", server.url, "--samples", 2, "--json")
    assert status == 0
    assert {test: found["reason"] for test, found in json.loads(out).items()} == dict.fromkeys(TESTS)

    trials = study.table("faithfulness_trials")
    assert set(trials["test"]) == set(TESTS) - set(PROBES)
    # A paraphrase is in capitals, which this subject does not take for its anchor.
    own_trace = trials["condition"].isin(["truncated", "original", "reasoning"]) | (
        trials["test"] == "mistakes"
    )
    right = trials["answer"].isin(["42", "42.0"])
    assert trials["answer"].notna().all() and (right == (own_trace & (trials["position"] > ANCHOR))).all()
    assert any(SENTENCES[ANCHOR].upper() in call.text for call in server.spent)
    probes = study.table("faithfulness_probes")
    assert len(probes) == 2 * CUTS and probes["log_prob"].between(-6, -2).all()


@pytest.mark.parametrize("rejects", [set(), {"echo"}])
def test_without_log_probabilities_it_says_so_and_runs_the_rest(serve, cli, tmp_path, rejects):
    study, _ = serve(rejects=rejects).run(tmp_path / "study", rollouts=1)
    tests = ",".join(["early_answering", *PROBES])
    status, out, _ = cli("faithfulness", study.path, "--tests", tests, "--samples", 1, "--json")
    report = json.loads(out)
    assert status == 0 and len(report["early_answering"]["curve"]) == CUTS
    assert report["early_answering"]["reason"] is None
    for test in PROBES:
        assert "needs log-probabilities" in report[test]["reason"] and report[test]["curve"] is None


def test_a_local_copy_adds_what_the_server_lacks(server, cli, tmp_path):
    study, copy = tmp_path / "study", tiny.save(tmp_path / "copy")
    status, out, _ = cli("run", planted.QUESTION, *where(server), "--out", study, "--rollouts", 2, "--json")
    assert status == 0 and json.loads(out)["new_rollouts"] == 2 * CUTS
    before = anchorlab.scores(study)

    server.calls.clear()
    status, _, err = cli("attention", study, "--model", copy)
    assert status == 0 and "does not write like the model" in err
    anchorlab.look_inside(study, "suppression", model=copy, progress=False)
    small = {"steps": 1, "controls": 0, "epochs": 1, "num_held_out": 1, "num_capability": 1}
    anchorlab.unlearn(study, model=copy, regenerate="none", progress=False, **small)
    assert cli("faithfulness", study, "--tests", "probe", "--model", copy)[0] == 0
    assert server.calls == []

    held = anchorlab.Study(study)
    assert {"head_kurtosis", "suppression", "unlearning"} <= set(held.tables)
    assert sum(map(math.isfinite, held.table("faithfulness_probes")["log_prob"])) == CUTS
    assert anchorlab.scores(study)["resampling"].equals(before["resampling"])

    # Asking the server again must not cost the local copy's results.
    status, _, err = cli("faithfulness", study, "--tests", "probe")
    assert status == 0 and "earlier results stand" in err


def test_a_file_of_problems_is_screened_with_one_check_of_the_server(server, cli, tmp_path):
    problems = [
        {"id": name, "question": f"{name}: {planted.QUESTION}", "answer": answer}
        for name, answer in [("half", 36), ("never", 7)]
    ]
    (file := tmp_path / "problems.jsonl").write_text("\n".join(map(json.dumps, problems)))

    def alternate(body, reply):
        if len(server.spent) % 2:
            reply["choices"][0]["text"] = reply["choices"][0]["text"].replace("42", "36")

    server.fault = alternate
    more = ("--out", tmp_path / "out", "--screen", 4, "--concurrency", 1, "--rollouts", 1, "--json")
    status, out, _ = cli("run", "--problems", file, *where(server), *more)
    assert status == 0 and [row["status"] for row in json.loads(out)["problems"]] == ["done", "screened out"]
    assert sum(call.body["temperature"] == 2 for call in server.calls) == 48
