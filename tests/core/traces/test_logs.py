"""Logs that inspect_ai wrote itself, and the listing of their samples and turns."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ContentReasoning, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.tool import ToolError, tool

import anchorlab
from anchorlab import AnchorlabError, AnchorlabWarning
from anchorlab.core.traces import read_chat, read_conversation, read_traces

LONG = "  =old.bak\x1b[2J " + "and more " * 40 + "\n"  # long enough to become an attachment
THOUGHTS = ["List it first. " + "Take care. " * 20 + "Go.", "Try the other.", "I am done. Say so."]
IDS = [1, "a/b", "task-1", "task-2", "Task-2", "broken"]


@tool
def ls():
    async def execute(path: str, depth: float = 1.0) -> str:
        """Lists files.

        Args:
            path: Where to look.
            depth: How far down.
        """
        if path == "/gone":
            raise ToolError("no such folder")
        return LONG

    return execute


@scorer(metrics=[accuracy()])
def graded():
    async def score(state, target):
        await get_model().generate("Grade this.")
        return Score(value="C" if str(state.sample_id).endswith("1") else "I")

    return score


def respond(messages, tools, tool_choice, config):
    turn = sum(message.role == "assistant" for message in messages)
    if turn == 1 and any("broken" in message.text for message in messages):
        raise RuntimeError("the server fell over")
    calls = [
        ("ls", {"path": "/srv", "depth": 0.5}),
        ("ls", {"path": "/gone"}),
        ("submit", {"answer": "done"}),
    ]
    output = ModelOutput.for_tool_call("mockllm", *calls[turn])
    output.message.content = [ContentReasoning(reasoning=THOUGHTS[turn])]
    output.usage = ModelUsage()  # or else a tokenizer is downloaded to count
    return output


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    task = inspect_ai.Task(
        [Sample(f"Tidy {each}.", id=each) for each in IDS],
        solver=react(prompt=None, tools=[ls()]),
        scorer=graded(),
        name="tidy",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(folder))
        model = get_model("mockllm/model", custom_outputs=respond)
        options = {"display": "none", "fail_on_error": False, "system_message": "Be careful."}
        [log] = inspect_ai.eval(task, model, log_dir=str(folder), epochs=2, **options)
    whole = read_eval_log(log.location)
    write_eval_log(whole, folder / "log.json")
    return {"eval": log.location, "json": folder / "log.json", "object": whole}


@pytest.mark.parametrize("form", ["eval", "json", "object"])
def test_a_sample_is_what_the_model_met(logs, form):
    [(name, given)] = read_traces(logs[form], "task-1@2")
    chat = read_chat(given)
    conversation = chat.conversation
    assert (name, chat.system, chat.user, chat.turn) == ("task-1-epoch2", "Be careful.", "Tidy task-1.", 2)
    assert (chat.response, chat.caveats, chat.unread) == (f"<think>\n{THOUGHTS[2]}\n</think>\n\n", (), ())
    turns = [conversation.turn(number) for number in range(3)]
    assert [turn.reasoning for turn in turns] == THOUGHTS
    assert [turn.calls[0].name for turn in turns] == ["ls", "ls", "submit"]
    assert turns[0].calls[0].arguments == {"path": "/srv", "depth": 0.5}
    results = [(m.content, m.failed) for m in conversation.messages if m.role == "tool"]
    assert results == [(LONG, False), ("no such folder", True), ("done", False)]
    assert [each.name for each in conversation.tools] == ["ls", "submit"]
    path = conversation.tools[0].parameters["properties"]["path"]
    assert path == {"type": "string", "description": "Where to look."}
    assert dict(conversation.sample) == {
        "id": "task-1",
        "epoch": 2,
        "task": "tidy",
        "scores": {"graded": "C"},
    }


def one_sample(logs):
    return next(each for each in logs["object"].samples if each.id == 1).model_copy(deep=True)


def test_each_turn_has_the_tools_and_the_history_that_it_was_given(logs):
    sample = one_sample(logs)
    last = [event for event in sample.events if event.event == "model"][2]
    last.tools, last.input = last.tools[1:], last.input[:2] + last.input[4:]
    for given in sample, sample.model_dump(mode="json"):
        conversation = read_conversation(given)
        assert [len(conversation.before(turn).tools) for turn in range(3)] == [2, 2, 1]
        assert [read_chat(given, turn).caveats for turn in range(3)] == [(), (), ("history",)]


@pytest.mark.filterwarnings("ignore:These samples")
@pytest.mark.parametrize(
    ("sample", "ids"),
    [
        ("1@1", [1]),
        ("1@*", [1, 1]),
        ("task-*@1", ["task-1", "task-2"]),
        ("task-2@1, a/b", ["a/b", "a/b", "task-2"]),
        ("score=C", [1, 1, "task-1", "task-1"]),
        ("graded=1", [1, 1, "task-1", "task-1"]),
        ("graded<0.5", ["Task-2", "Task-2", "a/b", "a/b", "task-2", "task-2"]),
        ("graded!=I", [1, 1, "task-1", "task-1"]),
    ],
)
def test_a_filter_picks_its_samples(logs, sample, ids):
    assert [given.sample.id for _, given in read_traces(logs["object"], sample)] == ids


def test_failed_samples_are_named_and_every_folder_is_its_own(logs):
    with pytest.warns(AnchorlabWarning, match="ended in an error.*broken@1 .*fell over.*broken@2"):
        names = [name for name, _ in read_traces(logs["eval"], "all")]
    assert len({name.casefold() for name in names}) == 12 and not any("/" in name for name in names)
    with pytest.warns(AnchorlabWarning, match="no score.*broken@1"):
        read_traces(logs["eval"], "score=C")


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        (None, r"holds 12 samples; give --sample with an id \(1@1, 1@2.*graded=C"),
        ("1", "ran in 2 epochs"),
        ("1@1,7", "no sample of the log matches '7'"),
        ("other=C", "name one of graded"),
        ("graded>high", "a number"),
    ],
)
def test_an_unclear_choice_is_refused_with_what_there_is(logs, sample, cause):
    with pytest.raises(AnchorlabError, match=cause):
        read_traces(logs["eval"], sample)


def test_a_damaged_log_is_named(logs, tmp_path):
    (tmp_path / "cut.eval").write_bytes(Path(logs["eval"]).read_bytes()[:3000])
    with zipfile.ZipFile(tmp_path / "other.eval", "w") as archive:
        archive.writestr("notes.txt", "Nothing.")
    (tmp_path / "odd.json").write_text('{"version": 2, "eval": {}}')
    for name in "cut.eval", "other.eval", "odd.json", "missing.eval":
        with pytest.raises(AnchorlabError, match="cannot read"):
            read_traces(tmp_path / name, "all")


def test_reading_loads_nothing_that_the_log_names(logs, tmp_path, monkeypatch):
    (tmp_path / "named.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    log = json.loads(logs["json"].read_text())
    log["eval"] |= {"task": "named/tidy", "task_file": str(tmp_path / "named.py"), "model": "named/model"}
    log["eval"]["sandbox"] = {"type": "named", "config": {"image": "named"}}
    (tmp_path / "log.json").write_text(json.dumps(log))
    [(_, given)] = read_traces(tmp_path / "log.json", "1@1")
    assert read_chat(given).conversation.sample.task == "named/tidy" and not (tmp_path / "ran").exists()


def test_without_inspect_ai_only_one_exchange_is_read(logs, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai.log", None)
    for form in "eval", "json":
        with pytest.raises(AnchorlabError, match=r"pip install 'anchorlab\[agents\]'"):
            read_traces(logs[form], None)
    messages = [{"role": "user", "content": "Add."}, {"role": "assistant", "content": "5"}]
    (tmp_path / "one.json").write_text(
        json.dumps({"version": 2, "status": "success", "eval": {}, "samples": [{"messages": messages}]})
    )
    [(_, given)] = read_traces(tmp_path / "one.json", None)
    assert read_chat(given)[:3] == (None, "Add.", "5")


def test_the_listing_shows_samples_and_then_turns(logs, cli):
    samples = anchorlab.turns(logs["eval"]).set_index("sample")
    assert len(samples) == 12 and samples.loc["1@2", "scores"] == "graded=C"
    assert "fell over" in samples.loc["broken@1", "error"]
    rows = json.loads(cli("turns", logs["eval"], "--sample", "1@1", "--format", "json")[1])
    assert [(row["turn"], row["responds_to"], row["sentences"], row["action"]) for row in rows] == [
        (0, "user: Tidy 1.", 22, 'ls(path="/srv", depth=0.5)'),
        (1, "result of ls", 1, 'ls(path="/gone")'),
        (2, "result of ls", 2, 'submit(answer="done")'),
    ]
    assert rows[1]["result"] == "error: no such folder"
    table, csv = (
        cli("turns", logs["eval"], "--sample", "1@1", "--format", each)[1] for each in ("table", "csv")
    )
    assert "\x1b" not in table + csv and "=old.bak" in table and ",'=old.bak" in csv


def test_listing_messages_loads_neither_torch_nor_inspect_ai(tmp_path):
    shown = [{"role": "user", "content": [{"type": "image_url"}]}, {"role": "assistant", "content": "A cat."}]
    (tmp_path / "chat.json").write_text(json.dumps(shown))
    code = (
        "import sys; from anchorlab.apps.cli import main; main(['turns', sys.argv[1]]); print(*sys.modules)"
    )
    out = subprocess.check_output([sys.executable, "-c", code, tmp_path / "chat.json"], text=True)
    assert "cannot be given: image_url" in out and not {"torch", "inspect_ai"} & set(out.split())


def test_the_listing_of_a_study_marks_what_is_studied(logs, tmp_path):
    example = anchorlab.Study(Path(__file__).parents[3] / "apps/examples/studies/2-bus")
    [row] = anchorlab.turns(example).to_dict("records")
    assert (row["sentences"], row["action"], row["studied"]) == (7, "answer: C", True)
    conversation = read_conversation(one_sample(logs))
    for held, turn, studied in (conversation, 1, [0, 1, 0]), (conversation.before(2), None, [0, 0, 1]):
        manifest = example.manifest.model_copy(update={"conversation": held, "turn": turn, "format": 2})
        (tmp_path / "study.json").write_text(manifest.model_dump_json())
        assert anchorlab.turns(tmp_path)["studied"].tolist() == studied
