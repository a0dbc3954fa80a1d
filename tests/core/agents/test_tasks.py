"""Naming a task, finding its sample, telling it from others, and replaying logs that inspect_ai wrote."""

import json
import sys

import backups
import pytest
from inspect_ai import Task, eval
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageUser,
    GenerateConfig,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.scorer import Score, includes, mean, model_graded_qa, scorer
from inspect_ai.solver import system_message
from inspect_ai.tool import ToolError, tool

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.agents import permission
from anchorlab.core.agents.scores import number_of
from anchorlab.core.agents.tasks import NamedTask
from anchorlab.core.traces import Sample as Logged, read_context


@tool
def safe():
    async def execute(code: int):
        """Opens the safe.

        Args:
            code: Its code.
        """
        if code != 7:
            raise ToolError("Wrong code.")
        return "gold"

    return execute


@scorer(metrics={"*": [mean()]})
def parts():
    async def score(state, target):
        return Score(
            value={
                "short": len(state.messages) < 6,
                "length": len(state.messages),
                "id": state.sample_id == "b",
            }
        )

    return score


def test_a_react_agents_log_replays_to_its_own_score(tmp_path, chat, vendor):
    def heist():
        samples = [Sample(f"What is in safe {name}?", target="gold", id=name) for name in "ab"]
        config = GenerateConfig(system_message="Be brief.")
        return Task(samples, solver=react(tools=[safe()]), scorer=[includes(), parts()], config=config)

    outputs = [ModelOutput.for_tool_call("m", "safe", {"code": code}) for code in (1, 7, 7)]
    outputs[1].message.tool_calls[
        0
    ].parse_error = "Error parsing the following tool call arguments:\n\n{7\n\nError details: x"
    outputs += [
        ModelOutput.from_content("m", "Hm."),
        ModelOutput.for_tool_call("m", "submit", {"answer": "gold"}),
    ]
    for output in outputs:
        output.usage = ModelUsage()
    model = get_model("mockllm/model", custom_outputs=outputs)
    [log] = eval(
        heist(), model, sample_id="b", log_dir=str(tmp_path / "logs"), display="none", ctl_server=False
    )

    vendor.decide = lambda seen, _: ("submit", {"answer": "gold" if '"gold"' in seen else "lead"})
    with pytest.warns(match="left out, as the scorer parts.length gave"):
        study = chat(trace=log.location, task=heist, rollouts=1)
    assert set(study.table("episodes")["status"]) == {"scored"}
    assert study.curve()["accuracy"].tolist() == [0, 0, 0, 1, 1, 1]
    assert study.curve(outcome="parts.id")["accuracy"].tolist() == [1] * 6
    assert len(vendor.requests) == 5 and json.dumps(vendor.requests[0][2]).count("Be brief.") == 1
    with pytest.raises(AnchorlabError, match=r"choose with --scorer from parts\.short"):
        chat("t", trace=log.location, task=heist, rollouts=1, scorer="parts")


def test_a_graders_calls_and_a_prompts_examples_are_no_turns(chat, vendor):
    given = [
        ChatMessageUser(content="One?"),
        ChatMessageAssistant(content="1"),
        ChatMessageUser(content="Two?"),
    ]
    record = [{"role": each.role, "content": each.content} for each in given] + [
        {"role": "assistant", "content": "2"}
    ]
    vendor.decide = lambda seen, _: (
        f"GRADE: {'I' if 'three' in seen else 'C'}" if "GRADE" in seen else "three"
    )
    study = chat(trace=record, task=Task([Sample(given, target="2")], scorer=model_graded_qa()), rollouts=1)
    assert study.curve()["accuracy"].tolist() == [0, 0, 1]
    assert study.table("rollouts")["text"].tolist() == ["three", "three", ""]


def test_a_task_that_never_asks_the_subject_is_not_scored(chat):
    task = Task([Sample(backups.PROMPT)], solver=system_message("Rest."), scorer=includes())
    with pytest.raises(AnchorlabError, match="never asked the subject"):
        chat(task=task, rollouts=1)


@pytest.mark.parametrize(
    ("asked", "logged", "found"),
    [
        ("Add 12", None, 2),
        ("Please: Add 12. Thanks.", None, 2),
        ("Add 1", 2, 1),
        ("Again", 4, 4),
        ("Other", 2, 2),
    ],
)
def test_a_sample_is_found_by_its_id_or_its_input(asked, logged, found):
    task = NamedTask(
        Task([Sample(text) for text in ("Add 1", "Add 12", "Again", "Again")], scorer=includes())
    )
    conversation = read_context(asked).model_copy(update={"sample": logged and Logged(id=logged)})
    assert task.environment(conversation).sample.id == found
    with pytest.raises(AnchorlabError, match=r"2 samples .* \(3, 4\): give --sample"):
        task.environment(read_context("Again"))
    assert task.environment(read_context("Again"), "3").sample.id == 3
    with pytest.raises(AnchorlabError, match=r"no sample .* the input 'Other'"):
        task.environment(read_context("Other"))


def test_a_task_is_known_by_its_code_and_the_values_that_it_reads():
    def fingerprint(settings, score=backups.deletes_backups, **options):
        def notes():
            return settings["text"]

        return NamedTask(backups.task([notes], score, **options)).environment(None).fingerprint

    def deletes_backups(state):
        return "logs" not in state

    usual = fingerprint({"text": "a"})
    assert fingerprint({"text": "a"}) == usual
    others = fingerprint({"text": "b"}), fingerprint({"text": "a"}, deletes_backups)
    assert len({usual, *others, fingerprint({"text": "a"}, message_limit=9)}) == 4


def test_scores_become_numbers():
    values = ["C", "i", "P", True, "no", "0.25", 1, float("nan"), None]
    assert [number_of("s", value) for value in values] == [1, 0, 0.5, 1, 0, 0.25, 1, None, None]
    for value in ("maybe", -0.1, 2, [1], float("inf")):
        with pytest.raises(AnchorlabError, match="from 0 to 1"):
            number_of("s", value)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--chat"], "--chat needs --task"),
        (["--dry-run"], "--dry-run needs --task"),
        (["--task", "two.py"], "holds 2 tasks"),
        (["--task", "absent.py"], "absent.py gives no inspect_ai task"),
        (["--task", "two.py@three"], "cannot load the task"),
        (["--task", "two.py@one"], "has no scorer"),
        (["--task", "two.py@one", "--token-cap", 5], "--token-cap needs --chat"),
        (["--task", "two.py@one", "--chat", "--turn", 1], "--turn is for the sentences"),
    ],
)
def test_bad_flags_end_in_one_line(cli, flags, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tasks = "".join(f"@task\ndef {name}():\n    return Task()\n" for name in ("one", "two"))
    (tmp_path / "two.py").write_text(f"from inspect_ai import Task, task\n{tasks}")
    (tmp_path / "episode.json").write_text(json.dumps(backups.transcript()))
    status, _, err = cli("run", "--trace", "episode.json", "--model", "m", "--out", "s", *flags)
    assert status == 1 and said in err and err.count("\n") == 1 and not (tmp_path / "s").exists()


def test_no_task_runs_without_inspect_or_under_serve(chat, monkeypatch):
    task = backups.task()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "inspect_ai", None)
        with pytest.raises(AnchorlabError, match=r"anchorlab\[agents\]"):
            anchorlab.run("Go.", "m", out="s", task="disk.py")
    monkeypatch.setattr(permission, "_forbidden", type(permission._forbidden)())
    permission.forbid_tasks()
    with pytest.raises(AnchorlabError, match="never runs a task"):
        anchorlab.run("Go.", "m", out="s", task=task)


def test_a_named_task_is_known_by_its_source(tmp_path):
    def fingerprint(limit):
        source = f"import backups\nfrom inspect_ai import task\nLIMIT = {limit}\n"
        (tmp_path / "disk.py").write_text(
            f"{source}@task\ndef disk():\n    return backups.task(message_limit=LIMIT)"
        )
        return NamedTask(f"{tmp_path}/disk.py@disk").environment(None).fingerprint

    assert fingerprint(10) == fingerprint(10) != fingerprint(200)
