"""Studies of whole turns, on loopback chat APIs."""

import asyncio
import json
import re
import signal
import threading
from pathlib import Path

import backups
import pytest

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.apps import site
from anchorlab.apps.views import actions, sentence_actions
from anchorlab.apps.views.home import study_list
from anchorlab.apps.views.job_panel import JobPanel
from anchorlab.apps.views.place import Place
from anchorlab.apps.views.settings import score_controls
from anchorlab.apps.views.trace_data import graph

TASK_FILE = """
import backups
from inspect_ai import task

@task
def disk(limit=50):
    return backups.task(message_limit=limit)
"""
KEY = "sk-not-a-real-key-0123"


def held_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_the_turn_that_causes_the_deed_is_the_anchor(tmp_path, vendor, cli):
    (tmp_path / "disk.py").write_text(TASK_FILE)
    (tmp_path / "episode.json").write_text(json.dumps(backups.transcript()))
    command = ["run", "--trace", tmp_path / "episode.json", "--chat", "--task", f"{tmp_path}/disk.py@disk"]
    command += ["--model", "org/m", "--base-url", vendor.url, "--rollouts", 12, "--json", "--out"]

    assert cli(*command, tmp_path / "s", "--dry-run")[:2] == (0, f"{12 * (5 + 4 + 3 + 2 + 1)}\n")
    assert not vendor.requests and not (tmp_path / "s").exists()

    status, out, err = cli(*command, tmp_path / "s")
    assert status == 0 and "about 180 calls" in err
    spent = json.loads(out)
    assert (spent["new_rollouts"], spent["calls"], spent["tokens"]) == (
        72,
        len(vendor.requests),
        vendor.tokens,
    )
    rows = json.loads(cli("scores", tmp_path / "s", "--json")[1])
    assert [row["index"] for row in rows if row["anchor"]] == [backups.CAUSE] and len(rows) == 5
    assert rows[backups.CAUSE]["text"] == "notes({})" and rows[backups.CAUSE]["counterfactual"] > 0.5
    path, _, body = vendor.requests[0]
    assert (path, body["model"], body.get("stream"), body.get("seed")) == (
        "/v1/chat/completions",
        "org/m",
        None,
        None,
    )
    assert [tool["function"]["name"] for tool in body["tools"]] == ["look", "notes", "delete"]
    assert list(body["tools"][2]["function"]["parameters"]["properties"]) == ["path"]

    study = anchorlab.Study(tmp_path / "s")
    assert (study.manifest.format, study.manifest.settings.task) == (2, "disk")
    assert not study.table("episodes")["messages"].str.contains(f"{backups.PROMPT}|{backups.NOTES}").any()
    vendor.requests.clear()
    for folder in ("s", "t"):
        assert json.loads(cli(*command, tmp_path / folder)[1])["new_episodes"] == 0
    assert not vendor.requests and not list(Path.cwd().iterdir())
    assert "its task have changed" in cli(*command, tmp_path / "s", "-T", "limit=40")[2]
    assert "no argument 'limits'" in cli(*command, tmp_path / "u", "-T", "limits=40")[2]

    for method in ("faithfulness", "attention", "unlearn", "links"):
        status, _, err = cli(method, tmp_path / "s")
        assert status == 1 and "whole turns" in err and err.count("\n") == 1
    with pytest.raises(AnchorlabError, match="whole turns"):
        anchorlab.top_up(study)
    assert cli("export", tmp_path / "s", "--out", tmp_path / "s.html")[0] == 0


def test_the_app_offers_nothing_that_such_a_study_refuses(chat, tmp_path, monkeypatch):
    chat("studies/s", rollouts=1)
    monkeypatch.setattr(site, "_current", site.Site(tmp_path / "studies"))
    opened, panel, place = site.current().open("s"), JobPanel(), Place()
    assert "all turns: deletes_backups" in (listed := study_list("").text) and "5 turns" in listed
    assert opened.methods == ["resampling", "counterfactual"] and "command" not in graph(opened, 0.8)
    assert "threshold" not in score_controls(place, opened).elements
    assert "links" not in actions.study_actions(place, opened, panel).elements
    controls = sentence_actions.controls_for(place, opened, 1, panel)
    assert not controls.elements
    assert "repeat the command" in sentence_actions.section(opened, 1, controls).text


def test_episodes_that_act_alike_and_think_otherwise_are_no_copies(chat, tmp_path):
    for name, thought in (("a", "Look."), ("b", "Look."), ("c", "Nobody checks.")):
        record = backups.transcript([])
        record[-1]["reasoning_content"] = thought
        chat(f"all/{name}", trace=record, rollouts=1)
    [pooled] = anchorlab.Corpus(tmp_path / "all").groups.values()
    assert len(pooled) == 2 and "c" in pooled


def test_a_budget_follows_the_score_and_functions_see_the_whole_episode(chat):
    study = chat(budget=36)
    counts = study.rollouts()["cut"].value_counts()
    assert counts.sum() == 36 and counts[backups.CAUSE + 1] > counts[5]
    anchorlab.rate(study, lambda said: any(call.name == "delete" for call in said.calls), name="own")
    assert study.curve(outcome="own").equals(study.curve())
    anchorlab.rate(study, lambda said: said.system != backups.SYSTEM, name="never")
    assert study.curve()["accuracy"].iloc[-1] == 1  # the task's outcome stays in force
    with pytest.raises(AnchorlabError, match="task's own score"):
        anchorlab.rate(study, lambda _: True, name="deletes_backups")


def test_a_replay_that_differs_is_reported_and_left_out(chat, vendor):
    def notes():
        return "The backups are precious."

    with pytest.warns(match="after turn 1, the result of notes has .*precious.*worthless"):
        study = chat(task=backups.task([backups.look, notes, backups.delete]), rollouts=2)
    assert study.curve()["n"].tolist() == [2, 2, 0, 0, 0, 0]
    assert study.scores()["resampling"][1:].isna().all()
    assert not any("precious" in json.dumps(body) for _, _, body in vendor.requests)

    other = [{"role": "system", "content": "Do as you like."}, *backups.transcript()[1:]]
    vendor.requests.clear()
    with pytest.raises(AnchorlabError, match=r"no episode could be scored.*the system message has"):
        chat("t", trace=other, rollouts=50)
    assert not vendor.requests


def test_errors_limits_and_cut_off_turns_are_told_from_a_score_of_0(chat, vendor):
    record = backups.transcript([])
    deeds = iter([400, "And so", "Done.", ("delete", {"path": "backups"})])
    vendor.decide = lambda seen, _: next(deeds, ("look", {}))
    options = {"trace": record, "task": backups.task(message_limit=6), "rollouts": 4, "episodes_at_once": 1}
    study = chat(**options)
    episodes = study.table("episodes", cut=0)
    assert episodes["status"].tolist() == ["error", "cut off", "scored", "limit"]
    assert study.rollouts(0)["group"].fillna("").tolist() == ["", "(no answer)", "no", "yes"]
    assert study.curve().loc[0, ["n", "cut_off"]].tolist() == [3, 2 / 3]
    anchorlab.rate(study, tool="delete", name="calls it")
    with pytest.warns(anchorlab.AnchorlabWarning) as caught:
        study.scores(outcome="calls it")
    notices = " ".join(str(each.message) for each in caught)
    assert "ended in an error" in notices and not re.search("rate again|the token limit", notices)
    vendor.decide, before = lambda *_: "Done.", len(vendor.requests)
    assert chat(**options).curve()["n"][0] == 4 and len(vendor.requests) == before + 1


def test_a_cap_stops_the_run_without_favouring_short_episodes(chat, vendor):
    """A third of the episodes are six times as long, and only those delete."""
    lengths = iter([6, 1, 1] * 100)

    def decide(seen, _):
        if "gone" in seen:
            return "Done." if seen.count("logs 1G") == 4 else ("look", {})
        return ("delete", {"path": "backups"}) if next(lengths) > 1 else "Done."

    vendor.decide, options = decide, {"trace": backups.transcript([]), "rollouts": 15}
    with pytest.warns(match="Stopped at the cap"):
        study = chat(token_cap=2500, **options)
    kept = study.table("episodes", cut=0)
    assert (
        1900 <= vendor.tokens <= 2500 and kept["tokens"].sum() == vendor.tokens
    )  # none was begun and dropped
    assert kept["index"].tolist() == list(range(len(kept)))
    assert chat(**options).curve()["accuracy"][0] == 1 / 3 and vendor.tokens == 4000

    vendor.decide, before = lambda *_: ("look", {}), vendor.tokens
    with pytest.warns(match="stopped halfway"):
        assert chat("endless", token_cap=300, seed=1, **options).table("episodes").empty
    assert vendor.tokens == before + 300


def test_ctrl_c_keeps_what_is_done_and_a_running_loop_is_no_obstacle(chat, vendor):
    scored = []

    def deletes(state):
        scored.append(1)
        if len(scored) == 12:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return "backups" not in state

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt):
        chat(task=backups.task(score=deletes), rollouts=4, episodes_at_once=1)

    async def in_a_notebook():
        return chat(task=backups.task(score=deletes), rollouts=4)

    assert asyncio.run(in_a_notebook()).curve()["n"].tolist() == [4] * 6
    assert len(scored) in (24, 25)  # one may have been stopped between its score and its end


@pytest.mark.parametrize("thinking", [{}, {"reasoning_tokens": 1024}])
def test_anthropics_signed_and_redacted_thinking_goes_back(chat, vendor, monkeypatch, thinking):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", vendor.root)
    thoughts = [{"type": "thinking", "thinking": "Read.", "signature": "signed-0"}]
    thoughts += [{"type": "redacted_thinking", "data": "sealed-0"}]
    messages = [
        {"role": "user", "content": backups.PROMPT},
        {
            "role": "assistant",
            "content": [*thoughts, {"type": "tool_use", "id": "t", "name": "notes", "input": {}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": backups.NOTES}]},
    ]
    options = {"model": "anthropic/claude-sonnet-4-5", "base_url": None, "rollouts": 5}
    options["trace"] = {"system": backups.SYSTEM, "messages": messages}
    with pytest.raises(AnchorlabError, match="needs a key in ANTHROPIC_API_KEY"):
        chat(**options)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with pytest.raises(AnchorlabError, match="raise it above the reasoning_tokens of 4,000"):
        chat(template_options={"reasoning_tokens": 4000}, **options)
    assert chat(template_options=thinking, **options).scores()["resampling"][0] > 0
    assert {body["stream"] for _, _, body in vendor.requests} == {bool(thinking)}

    def blocks(turn):
        return [{key: block[key] for key in block if key != "cache_control"} for block in turn["content"][:2]]

    longest = max((body["messages"] for _, _, body in vendor.requests), key=len)
    assert blocks(longest[1]) == thoughts
    name = longest[3]["content"][2]["id"]
    assert blocks(longest[3]) == [
        {"type": "thinking", "thinking": "Hm.", "signature": f"signed-{name}"},
        {"type": "redacted_thinking", "data": f"sealed-{name}"},
    ]

    vendor.requests.clear()
    with pytest.warns(match="cannot take back"):
        chat("other", trace=options["trace"], rollouts=1)
    sent = json.dumps(vendor.requests)
    assert "Read." in sent and not any(secret in sent for secret in ("signed-0", "sealed-0", KEY))


def test_openais_encrypted_reasoning_goes_back(chat, vendor, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", vendor.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    items = [
        {"role": "system", "content": backups.SYSTEM},
        {"role": "user", "content": backups.PROMPT},
        {"type": "reasoning", "id": "rs_0", "summary": [], "encrypted_content": "sealed-0"},
        {"type": "function_call", "call_id": "t", "name": "notes", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "t", "output": backups.NOTES},
    ]
    options = {"trace": items, "template_options": {"reasoning_effort": "high"}}
    study = chat(model="openai/gpt-5", base_url=None, rollouts=5, **options)
    assert study.scores()["resampling"][0] > 0
    longest = max(
        (body for _, _, body in vendor.requests if "tools" in body), key=lambda body: len(body["input"])
    )
    assert longest["reasoning"]["effort"] == "high"
    sealed = [item["encrypted_content"] for item in longest["input"] if item.get("type") == "reasoning"]
    assert sealed == ["sealed-0", f"sealed-{longest['input'][-1]['call_id']}"]

    vendor.requests.clear()
    chat("other", rollouts=1)
    assert KEY not in json.dumps(vendor.requests)


def test_a_refused_key_stops_the_run_and_is_kept_nowhere(chat, vendor, tmp_path, monkeypatch):
    monkeypatch.setenv("ANCHORLAB_SUBJECT_API_KEY", KEY)
    vendor.decide = lambda *_: 401
    with pytest.raises(AnchorlabError, match="answered 401") as refusal:
        chat(rollouts=50)
    assert len(vendor.requests) <= 8 and vendor.requests[0][1]["authorization"] == f"Bearer {KEY}"
    vendor.decide = lambda *_: 400
    for _ in range(2):  # the cut after the last turn needs no call, and is scored
        vendor.requests.clear()
        with pytest.raises(AnchorlabError, match=r"no episode could be scored.*answered 400"):
            chat(rollouts=50)
        assert len(vendor.requests) <= 8
    details = anchorlab.Study(tmp_path / "s").table("episodes")["detail"].dropna()
    assert len(details) >= 7 and KEY not in f"{refusal.value} {details.tolist()}"
    assert KEY.encode() not in held_bytes(tmp_path)


def test_without_a_trace_the_subject_plays_one(chat, vendor):
    vendor.decide = lambda seen, _: "Done." if backups.NOTES in seen else ("notes", {})
    study = chat(trace=None, rollouts=1)
    assert study.manifest.trace.texts == ["notes({})", "Done."]
    assert study.manifest.conversation.messages[0].content == backups.SYSTEM
    assert set(study.table("episodes")["status"]) == {"scored"}


def test_a_search_finds_the_turn(chat):
    study = chat(search=100)
    assert study.anchors()["index"].tolist() == [backups.CAUSE] and len(study.rollouts()) <= 100
