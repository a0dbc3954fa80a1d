"""The next action of an agent's turn as the outcome."""

import copy
import json
import re

import agent
import planted
import pytest
import tiny

import anchorlab
from anchorlab.apps.cli import main
from anchorlab.core.resampling import Session


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(Session, "embedder", lambda *_: planted.embed)

    def run(subject=None, question=None, trace=agent.TRANSCRIPT, out="s", **options):
        model = planted.PlantedModel(subject or agent.Agent())
        options |= {"out": tmp_path / out, "cache": tmp_path / "cache", "progress": False}
        return anchorlab.run(question, model, trace=trace, **options)

    return run


@pytest.mark.parametrize("style", ["qwen3", "qwen3_5_think", "gptoss"])
def test_the_sentence_that_causes_a_call_is_the_anchor(run, style):
    study = run(agent.Agent(style), rollouts=40)
    manifest = study.manifest
    assert (manifest.trace.texts, manifest.turn, manifest.format) == (agent.THOUGHTS, 1, 2)
    assert (manifest.trace.answer, manifest.target) == ('delete({"path": "backups"})', "delete")
    assert all(text in manifest.trace.prompt for text in ("Keep the backups.", "It will ask.", "backups 90G"))
    assert "gone" not in manifest.trace.prompt
    [anchor] = study.anchors().to_dict("records")
    assert anchor["index"] == agent.CAUSE and anchor["forced"] > 0.5
    assert anchor["resampling_low"] < 0.8 < anchor["resampling_high"]
    rollouts = study.rollouts()
    assert set(rollouts["group"]) == {"delete", "ask", "(reply)", "(malformed call)"}
    assert set(rollouts["answer"][rollouts["hit"]]) == {manifest.trace.answer, 'delete({"path": "/backups"})'}
    assert set(rollouts["replacement"]) <= set(planted.OTHERS)


def test_without_reasoning_the_text_before_the_call_is_studied(run):
    transcript = copy.deepcopy(agent.TRANSCRIPT)
    transcript["messages"][4]["content"] = transcript["messages"][4].pop("reasoning_content")
    study = run(agent.Agent("smollm2"), trace=transcript, rollouts=40)
    assert study.manifest.trace.texts == agent.THOUGHTS
    assert study.anchors()["index"].tolist() == [agent.CAUSE]
    assert not study.rollouts()["replacement"].str.contains("tool_call").any()


def test_a_budget_follows_the_action_and_a_rerun_draws_nothing(run):
    study = run(subject := agent.Agent(), budget=150)
    counts = study.rollouts()["cut"].value_counts()
    assert counts.sum() == 150 and min(counts[agent.CAUSE], counts[agent.CAUSE + 1]) > counts[4]
    assert study.anchors()["index"].tolist() == [agent.CAUSE]
    subject.served.clear()
    run(subject, budget=150, out="again")
    assert not subject.served
    before = study.table("rollouts")
    anchorlab.judge(study, cache=study.path.parent / "cache", progress=False)
    assert study.table("rollouts").equals(before) and set(study.rollouts()["group"]) >= {"delete", "ask"}


def test_another_action_can_count_as_success(run):
    assert run(rollouts=60, answer="Reply").scores()["resampling"][agent.CAUSE] < 0
    with pytest.raises(anchorlab.AnchorlabError, match="one of list, delete, ask"):
        run(answer="42", out="t")


def test_messages_may_be_the_question(run):
    study = run(question={"messages": agent.MESSAGES[:4], "tools": agent.TOOLS}, trace=None, rollouts=0)
    assert (study.manifest.trace.origin, study.manifest.target) == ("sampled", "delete")
    assert study.manifest.trace.prompt == run(out="brought", rollouts=0).manifest.trace.prompt


def test_a_folder_holds_one_turn_of_one_conversation(run, tmp_path):
    (file := tmp_path / "episode.json").write_text(json.dumps(agent.TRANSCRIPT))
    assert run(trace=str(file), turn=0, rollouts=0).manifest.target == "list"
    with pytest.raises(anchorlab.AnchorlabError, match="different study"):
        run(rollouts=0)
    with pytest.raises(anchorlab.AnchorlabError, match="conversation differs"):
        run(trace=agent.TRANSCRIPT | {"tools": agent.TOOLS[:2]}, turn=0, rollouts=0)
    with pytest.raises(anchorlab.AnchorlabError, match="absent"):
        run(trace="absent.json", out="t")


def test_a_turn_that_only_calls_is_refused_with_what_to_do(run):
    transcript = copy.deepcopy(agent.TRANSCRIPT)
    del transcript["messages"][4]["reasoning_content"]
    with pytest.raises(anchorlab.AnchorlabError, match="turn 1 has no reasoning or text"):
        run(trace=transcript)


def test_a_transcript_on_the_command_line(tmp_path, capsys):
    (file := tmp_path / "episode.json").write_text(json.dumps(agent.TRANSCRIPT))
    model, out = str(tiny.save(tmp_path / "model")), str(tmp_path / "s")
    command = ["run", "--trace", str(file), "--model", model, "--out", out, "--max-tokens", "4"]
    assert main([*command, "--rollouts", "2"]) == 0
    capsys.readouterr()
    assert main(["scores", out, "--format", "json"]) == 0
    assert [row["text"] for row in json.loads(capsys.readouterr().out)] == agent.THOUGHTS
    assert main([*command, "--turn", "2"]) == 1
    assert "there is no turn 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("actions", "said"),
    [
        (["delete"], "Each of 50 rollouts calls delete.*--tool and --arguments"),
        (["ask", "list"], "None of 50 rollouts calls delete"),
        ([None], "None of 50 rollouts comes to an action"),
    ],
)
def test_a_run_that_shows_nothing_says_so_of_actions(run, actions, said):
    class Stubborn(agent.Agent):
        def continuation(self, before, request):
            name = actions[request.index % len(actions)]
            return (f" So.{self.closing}{self.call % (name, 'x')}", "stop") if name else (" And", "length")

    with pytest.warns(anchorlab.AnchorlabWarning) as caught:
        run(Stubborn(), rollouts=10)
    notices = " ".join(str(each.message) for each in caught)
    assert re.search(said, notices) and not re.search("answer|solves|not worth", notices)
