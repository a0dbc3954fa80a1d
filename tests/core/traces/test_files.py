"""A trace gives the same study however it was saved."""

import json

import pytest
from openai.types.chat import ChatCompletion

import anchorlab
from anchorlab.core.study import Results

QUESTION, REASONING, ANSWER = "What is 2 + 3?", "First add 2 and 3.\n\nThe total is 5.", "It is \\boxed{5}."
TEXT = f"<think>\n{REASONING}\n</think>\n\n{ANSWER}"
USER = {"role": "user", "content": QUESTION}
REPLY = {"role": "assistant", "reasoning_content": REASONING, "content": ANSWER}
PARTS = [{"type": "thinking", "thinking": REASONING}, {"type": "text", "text": ANSWER}]
COMPLETION = {"id": "1", "created": 0, "model": "m", "object": "chat.completion"} | {
    "choices": [{"index": 0, "finish_reason": "stop", "message": REPLY}]
}


@pytest.fixture
def bring(cli, tiny_model, tmp_path):
    """Gives the study's manifest, or else the message."""

    def run(content, *more, name="trace.json"):
        (tmp_path / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        where = ["--trace", tmp_path / name, "--model", tiny_model, "--out", tmp_path / "study"]
        status, _, err = cli("run", *more, *where, "--rollouts", 0)
        assert not status or (err.count("\n") == 1 and not (tmp_path / "study").exists())
        return err if status else anchorlab.Study(tmp_path / "study").manifest

    return run


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("trace.txt", TEXT),
        ("trace.txt", "\ufeff\r\n \r\n" + TEXT.replace("\n", "\r\n") + "\r\n\r\n"),
        ("trace.txt", json.dumps([USER, REPLY], indent=2)),
        ("trace.jsonl", f"\ufeff{json.dumps(USER)}\r\n\r\n{json.dumps(REPLY)}\r\n"),
        ("trace.JSON", [USER, REPLY]),
        ("trace.json", REPLY),
        ("trace.json", COMPLETION),
        ("trace.json", {"model": "m", "messages": [USER], "choices": COMPLETION["choices"]}),
        (
            "trace.json",
            {"Messages": [{"Role": "Assistant", "Reasoning": f"\n{REASONING}\n", "Content": ANSWER}]},
        ),
        ("trace.json", [REPLY | {"reasoning_content": None, "reasoning": REASONING}]),
        ("trace.json", [REPLY | {"content": TEXT}]),
        ("trace.json", [{"role": "assistant", "content": TEXT}]),
        (
            "trace.json",
            [
                {"role": "user", "content": [{"type": "text", "text": QUESTION}]},
                {"role": "assistant", "content": PARTS},
            ],
        ),
    ],
)
def test_every_form_gives_the_same_trace(bring, name, content):
    trace = bring(content, QUESTION, name=name).trace
    assert (trace.response, trace.answer) == (TEXT, "5")
    assert trace.texts == ["First add 2 and 3.", "The total is 5."]


@pytest.mark.parametrize(("question", "held"), [([], f"{QUESTION} Be quick."), ([QUESTION], QUESTION)])
def test_the_prompt_is_the_one_that_the_trace_responded_to(bring, question, held):
    chat = [{"role": "system", "content": "Add."}, USER | {"content": f"{QUESTION} Be quick."}, REPLY]
    manifest = bring(chat, *question)
    assert manifest.trace.prompt == f"system: Add.\nuser: {QUESTION} Be quick.\nassistant:"
    assert manifest.question == held


@pytest.mark.parametrize(
    ("content", "more", "cause"),
    [
        ([USER, REPLY], ["What is 2 + 4?"], "not the question as given"),
        ([USER, REPLY], ["--template", "Q: {question}"], "not the question as given"),
        ([{"role": "system", "content": "Add."}, USER, REPLY], ["--system", "Guess."], "system message"),
        ([REPLY], [], "give a question"),
        ([USER], [], "no message with the role assistant"),
        ([{"messages": [USER, REPLY]}] * 2, [], "item 2 of the trace begins another conversation"),
        ([USER, {"role": "tool", "content": "5"}, REPLY], [], "answers no call"),
        ([USER, {"role": "critic", "content": "5"}, REPLY], [], "the role 'critic'"),
        ({"choices": COMPLETION["choices"] * 2}, [QUESTION], "2 choices"),
        ([USER | {"content": [{"type": "image_url"}]}, REPLY], [], "other than text"),
        ([USER, {"role": "assistant", "content": None}], [], "the trace is empty"),
        ([USER, REPLY | {"content": "Cut off \ud83d"}], [], "half of a Unicode character"),
        ({"text": TEXT}, [QUESTION], "must hold messages"),
        ('[\n{"role": "user",\n', [], "line 2: not valid JSON"),
    ],
)
def test_what_cannot_be_studied_as_it_stands_is_named(bring, content, more, cause):
    assert cause in bring(content, *more)


def test_python_takes_what_the_openai_client_returns(tiny_model, tmp_path):
    trace = [USER, ChatCompletion(**COMPLETION)]
    study = anchorlab.run(None, tiny_model, out=tmp_path / "study", trace=trace, rollouts=0, progress=False)
    assert (study.manifest.question, study.manifest.trace.response) == (QUESTION, TEXT)


@pytest.mark.parametrize("text", [f"{TEXT}\n", TEXT.removeprefix("<think>")])
def test_a_study_that_holds_its_files_blank_lines_still_tops_up(bring, tiny_model, tmp_path, text):
    for _ in range(2):
        study = anchorlab.run(
            QUESTION, tiny_model, out=tmp_path / "study", trace=text, rollouts=0, progress=False
        )
    assert bring(text, QUESTION, name="trace.txt") == study.manifest


def test_input_past_a_limit_is_refused(cli, bring, tiny_model, tmp_path):
    assert "the limit is 2,000,000" in bring("word " * 400_001, QUESTION, name="trace.txt")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(10**10)
    where = ["--model", tiny_model, "--out", tmp_path / "study"]
    assert "more than 50 MB" in cli("run", QUESTION, "--trace", tmp_path / "huge.csv", *where)[2]
    assert "more than 200 MB" in cli("run", "--problems", tmp_path / "huge.csv", *where)[2]
    (tmp_path / "long.txt").write_text("Go.\n" * 250 + "\\boxed{1}")
    many = cli("run", QUESTION, "--trace", tmp_path / "long.txt", "--rollouts", 10_000, *where)
    assert "a study's limit is 2,000,000" in many[2] and not (tmp_path / "study/study.json").exists()


def test_a_summary_is_recorded_and_said_at_the_start_and_with_the_scores(bring, cli, tmp_path):
    summary = [{"type": "reasoning.summary", "summary": REASONING}]
    chat = [USER, {"role": "assistant", "content": ANSWER, "reasoning_details": summary}]
    with pytest.warns(match="provider's summary"), pytest.raises(anchorlab.AnchorlabError):
        anchorlab.run(None, tmp_path / "no model", out=tmp_path / "other", trace=chat, progress=False)
    assert bring(chat).trace.caveats == ("summary",)
    assert "provider's summary" in cli("scores", tmp_path / "study")[2]
    assert "In 1 of 1 study the trace is a summary" in Results(tmp_path / "study").notices()[0]
