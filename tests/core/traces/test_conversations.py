"""One episode gives the same conversation in every provider's form."""

import json
import random

import pytest
from anthropic.types import Message as AnthropicMessage
from openai.types.chat import ChatCompletion

from anchorlab import AnchorlabError
from anchorlab.core.traces import Conversation, Tool, read_chat, read_context, read_conversation, read_traces

SYSTEM, TASK, WHY, THEN, DONE = "Be careful.", "Free some space.", "Look first.", "It is old.", "All done."
ARGUMENTS = {"Path": "/srv/é", "min_size": 0.5, "skip": [], "owner": None, "deep": False, "note": ""}
LISTED, FREE = "  a.bak\n  b.bak\n", "3 GB"
SCHEMA = {"type": "object", "properties": {"Path": {"type": "string", "default": ""}}, "required": []}
LS = {"name": "ls", "description": "Lists files."}
FUNCTION = LS | {"parameters": SCHEMA}
USER, IMAGE = {"role": "user", "content": TASK}, {"type": "image", "source": {"data": "eA=="}}


def call(name="ls", arguments="{}", id="a"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def says(content=None, *calls, **more):
    return {"role": "assistant", "content": content, "tool_calls": list(calls)} | more


def result(content, id="a"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def text(words, kind="text"):
    return {"type": kind, "text": words}


CHAT = [
    {"role": "developer", "content": SYSTEM},
    USER,
    says(None, call("ls", json.dumps(ARGUMENTS)), call("df", "", "b"), reasoning_content=WHY),
    result(LISTED),
    result([text(FREE)], "b"),
    says(f"<think>{THEN}</think>{DONE}"),
]
TOOLS = [{"type": "function", "function": FUNCTION}]
USES = [
    {"type": "thinking", "thinking": WHY, "signature": "sig"},
    {"type": "tool_use", "id": "a", "name": "ls", "input": ARGUMENTS},
    {"type": "tool_use", "id": "b", "name": "df", "input": {}},
]
RESULTS = [
    {"type": "tool_result", "tool_use_id": "a", "content": LISTED},
    {"type": "tool_result", "tool_use_id": "b", "content": [text(FREE)], "is_error": False},
]
TAGGED = [json.dumps({"name": "ls", "arguments": ARGUMENTS}), '{"name": "df", "arguments": {}}']
FORMS = {
    "chat": {"messages": CHAT, "tools": TOOLS},
    "request and reply": [{"messages": CHAT[:-1], "tools": TOOLS}, {"choices": [{"message": CHAT[-1]}]}],
    "reply beside": {"messages": CHAT[:-1], "tools": TOOLS, "response": {"choices": [{"message": CHAT[-1]}]}},
    "reply twice": {
        "messages": CHAT,
        "tools": TOOLS,
        "choices": [{"message": CHAT[-1]}],
        "result": {"ok": 1},
    },
    "every API call": [
        {"request": {"messages": CHAT[:2], "tools": TOOLS}, "response": {"choices": [{"message": CHAT[2]}]}},
        {"messages": [*CHAT[:2], CHAT[2] | {"reasoning_content": None}, *CHAT[3:5]], "tools": TOOLS},
        ChatCompletion(
            id="1",
            created=0,
            model="m",
            object="chat.completion",
            choices=[{"index": 0, "finish_reason": "stop", "message": CHAT[-1]}],
        ),
    ],
    "responses": {
        "instructions": SYSTEM,
        "tools": [{"type": "function", **FUNCTION}],
        "input": [
            USER,
            {"type": "reasoning", "content": [text(WHY, "reasoning_text")]},
            {
                "type": "function_call",
                "id": "f",
                "call_id": "a",
                "name": "ls",
                "arguments": json.dumps(ARGUMENTS),
            },
            {"type": "function_call", "id": "g", "call_id": "b", "name": "df", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": LISTED},
            {"type": "function_call_output", "call_id": "b", "output": [text(FREE, "input_text")]},
        ],
        "output": [
            {"type": "reasoning", "content": [text(THEN, "reasoning_text")]},
            {"type": "message", "role": "assistant", "content": [text(DONE, "output_text")]},
        ],
    },
    "anthropic": {
        "system": [text(SYSTEM)],
        "tools": [LS | {"input_schema": SCHEMA}],
        "messages": [
            USER,
            AnthropicMessage(
                id="1",
                type="message",
                role="assistant",
                model="claude-3-7-sonnet",
                content=USES,
                stop_reason="tool_use",
                usage={"input_tokens": 1, "output_tokens": 1},
            ),
            {"role": "user", "content": RESULTS},
            says([{"type": "thinking", "thinking": THEN}, text(DONE)]),
        ],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "tools": [{"functionDeclarations": [FUNCTION]}],
        "contents": [
            {"role": "user", "parts": [{"text": TASK}]},
            {
                "role": "model",
                "parts": [
                    {"text": WHY, "thought": True},
                    {"functionCall": {"name": "ls", "args": ARGUMENTS}, "thoughtSignature": "x"},
                    {"functionCall": {"name": "df"}},
                ],
            },
            {
                "role": "user",
                "parts": [
                    {"functionResponse": {"name": "ls", "response": LISTED}},
                    {"functionResponse": {"name": "df", "response": FREE}},
                ],
            },
            {"role": "model", "parts": [{"text": THEN, "thought": True}, {"text": DONE}]},
        ],
    },
    "bedrock": {
        "system": [{"text": SYSTEM}],
        "toolConfig": {"tools": [{"toolSpec": LS | {"inputSchema": {"json": SCHEMA}}}]},
        "messages": [
            USER,
            says(
                [
                    {"reasoningContent": {"reasoningText": {"text": WHY, "signature": "sig"}}},
                    {"toolUse": {"toolUseId": "a", "name": "ls", "input": ARGUMENTS}},
                    {"toolUse": {"toolUseId": "b", "name": "df", "input": {}}},
                ]
            ),
            {
                "role": "user",
                "content": [
                    {"toolResult": {"toolUseId": "a", "content": [{"text": LISTED}]}},
                    {"toolResult": {"toolUseId": "b", "content": [{"text": FREE}]}},
                ],
            },
            CHAT[-1],
        ],
    },
    "langchain": {
        "tools": TOOLS,
        "messages": [
            {"type": "system", "content": SYSTEM},
            {"type": "human", "data": {"content": TASK}},
            {
                "type": "ai",
                "content": USES,
                "tool_calls": [
                    {"name": "ls", "args": ARGUMENTS, "id": "a", "type": "tool_call"},
                    {"name": "df", "args": {}, "id": "b", "type": "tool_call"},
                ],
            },
            {"type": "tool", "data": {"content": LISTED, "tool_call_id": "a", "status": "success"}},
            {"type": "tool", "content": FREE, "tool_call_id": "b"},
            CHAT[-1],
        ],
    },
    "sharegpt": {
        "system": SYSTEM,
        "tools": json.dumps([FUNCTION]),
        "conversations": [
            {"from": "human", "value": TASK},
            {"from": "function_call", "value": f"<think>{WHY}</think>[{', '.join(TAGGED)}]"},
            {"from": "observation", "value": LISTED},
            {"from": "observation", "value": FREE},
            {"from": "gpt", "value": CHAT[-1]["content"]},
        ],
    },
}


def gist(conversation):
    return [
        (m.role, m.reasoning, m.content, [(c.name, c.arguments, c.malformed) for c in m.calls], m.tool)
        for m in conversation.messages
    ]


EXPECTED = [
    ("system", "", SYSTEM, [], ""),
    ("user", "", TASK, [], ""),
    ("assistant", WHY, "", [("ls", ARGUMENTS, None), ("df", {}, None)], ""),
    ("tool", "", LISTED, [], "ls"),
    ("tool", "", FREE, [], "df"),
    ("assistant", THEN, DONE, [], ""),
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("saved", [False, True])
def test_every_form_gives_the_same_conversation(form, saved, tmp_path):
    given = FORMS[form]
    if saved:
        (tmp_path / "my chat.json").write_text(json.dumps(given, default=lambda each: each.model_dump()))
        [(name, given)] = read_traces(tmp_path / "my chat.json", None)
        assert name == "my-chat"
    chat = read_chat(given)
    conversation = chat.conversation
    assert gist(conversation) == EXPECTED and conversation.tools == (Tool(**FUNCTION),)
    ids = [each.id for each in conversation.turn(0).calls]
    assert len(set(ids)) == 2 and all(ids) and [m.call_id for m in conversation.messages[3:5]] == ids
    assert chat[:3] == (SYSTEM, TASK, f"<think>\n{THEN}\n</think>\n\n{DONE}")
    assert (chat.turn, chat.unread) == (1, ())
    assert read_chat(given, 0).response == f"<think>\n{WHY}\n</think>\n\n"
    assert read_chat(Conversation.model_validate_json(conversation.model_dump_json())) == chat


def test_calls_in_the_text_of_a_dataset_or_of_harmony_are_calls():
    calls = "".join(f"<tool_call>\n{each}\n</tool_call>" for each in TAGGED)
    results = f"<tool_response>\nx\n</tool_response>\n<tool_response>{FREE}</tool_response>"
    hermes = [*CHAT[:2], says(f"<think>{WHY}</think>{calls}"), {"from": "tool", "value": results}, CHAT[-1]]
    harmony = (
        f"<|start|>system<|message|>{SYSTEM}<|end|><|start|>user<|message|>{TASK}<|end|>"
        f"<|start|>assistant<|channel|>analysis<|message|>{WHY}<|end|>"
        f"<|start|>assistant to=functions.ls<|channel|>commentary json"
        f"<|message|>{json.dumps(ARGUMENTS)}<|call|>"
        "<|start|>assistant<|channel|>commentary to=functions.df <|constrain|>json<|message|>{}<|call|>"
        "<|start|>functions.ls to=assistant<|channel|>commentary<|message|>x<|end|>"
        f"<|start|>functions.df to=assistant<|channel|>commentary<|message|>{FREE}<|end|>"
        f"<|start|>assistant<|channel|>analysis<|message|>{THEN}<|end|>"
        f"<|start|>assistant<|channel|>final<|message|>{DONE}<|return|>"
    )
    for given in hermes, harmony:
        assert gist(read_conversation(given)) == [*EXPECTED[:3], ("tool", "", "x", [], "ls"), *EXPECTED[4:]]


def test_a_legacy_function_call_is_a_call():
    asked = {"role": "assistant", "content": None, "function_call": {"name": "ls", "arguments": '{"n": 1}'}}
    messages = [USER, asked, {"role": "function", "name": "ls", "content": "x"}]
    conversation = read_context({"messages": messages, "functions": [FUNCTION]})
    [made] = conversation.turn(0).calls
    assert (made.arguments, conversation.messages[2].call_id) == ({"n": 1}, made.id) and conversation.tools


def test_one_exchange_is_a_conversation_only_with_tools():
    assert read_chat([USER, says(DONE)])[-2:] == read_chat(DONE, 0)[-2:] == (None, None)
    assert read_chat([USER, says(DONE, call())]).conversation.turn(0).calls[0].name == "ls"
    assert read_chat({"messages": [USER, says(DONE)], "tools": TOOLS}).turn == 0
    assert read_chat([USER, says(None, call())]).response == ""


@pytest.mark.parametrize("written", ['{"Path": "/srv', "[1]", "rm -rf", '{"n": NaN}', "null"])
def test_arguments_that_are_no_object_are_kept_as_written(written):
    [made] = read_conversation([USER, says(None, call("ls", written))]).turn(0).calls
    assert (made.name, made.arguments, made.malformed) == ("ls", {}, written)


def test_results_find_their_calls_in_any_order_and_with_reused_ids():
    rng = random.Random(0)
    messages, expected = [USER], []
    for turn in range(30):
        names = [f"tool{turn}_{n}" for n in range(rng.randint(1, 4))]
        order = rng.sample(range(len(names)), len(names))
        messages += [says(None, *(call(name, id=str(n)) for n, name in enumerate(names)))]
        messages += [result(names[n], str(n)) for n in order]
        expected += [(names[n], names[n]) for n in order]
    assert [(m.tool, m.content) for m in read_context(messages).messages if m.role == "tool"] == expected


@pytest.mark.parametrize(
    "content", [{"free": 0.5}, [{"type": "text", "name": "a"}], ["a", "b"], 0, 2.5, False]
)
def test_a_result_may_be_any_json(content):
    assert (
        json.loads(read_context([USER, says(None, call()), result(content)]).messages[2].content) == content
    )


def test_a_users_words_beside_results_and_repeated_reminders_stay():
    failed = RESULTS[0] | {"is_error": True}
    reminder = {"role": "system", "content": SYSTEM}
    beside = {"role": "user", "content": [failed, RESULTS[1], text("Stop.")]}
    messages = read_conversation([reminder, USER, says(USES), beside, reminder, says(DONE)]).messages
    assert [m.role for m in messages[3:]] == ["tool", "tool", "user", "system", "assistant"]
    assert (messages[3].failed, messages[4].failed, messages[5].content) == (True, False, "Stop.")


def test_caveats_and_cut_offs_belong_to_their_own_turn():
    hidden = {"type": "redacted_thinking", "data": "blob"}
    first = says([*USES, hidden], model="claude-sonnet-4", stop_reason="max_tokens")
    given = [USER, first, {"role": "user", "content": RESULTS}, says(DONE, model="other", reasoning=THEN)]
    assert read_chat(given, 0)[3:5] == (("summary", "redacted"), True) and read_chat(given)[3:5] == (
        (),
        False,
    )
    assert read_conversation(given).turn(0).sealed == (
        {"reasoning": "sig", "summary": WHY, "signature": None, "redacted": True},
        {"reasoning": "blob", "summary": None, "signature": None, "redacted": True},
    )


def test_an_encrypted_item_keeps_what_its_provider_wants_back():
    item = {"type": "reasoning", "id": "rs", "summary": [text(WHY, "summary_text")], "encrypted_content": "x"}
    custom = {"type": "custom_tool_call", "call_id": "a", "name": "sh", "input": "ls -l"}
    turn = read_conversation([USER, item, says("Looking."), custom]).turn(0)
    assert turn.sealed == ({"reasoning": "x", "summary": WHY, "signature": "rs", "redacted": True},)
    assert (turn.content, turn.caveats, turn.calls[0].arguments) == (
        "Looking.",
        ("summary",),
        {"input": "ls -l"},
    )


@pytest.mark.parametrize(
    ("message", "named"),
    [
        (result([text("See:"), IMAGE]), "the result of 'ls' after turn 0 .*'image'"),
        ({"role": "user", "content": [RESULTS[0] | {"content": [IMAGE]}]}, "'ls' after turn 0 .*'image'"),
        ({"role": "user", "content": [{"type": "input_audio"}]}, "user message after turn 0 .*input_audio"),
        (result("Cut \ud83d"), "half of a Unicode character"),
        (result("x", "other"), "answers no call"),
        ({"type": "web_search_call", "id": "w"}, "turn 0 .*web_search_call"),
    ],
)
def test_what_cannot_be_given_stops_only_the_turns_from_it_on(message, named):
    given = [USER, says("Looking.", call()), message, USER, says(DONE)]
    with pytest.raises(AnchorlabError, match=named):
        read_chat(given)
    with pytest.raises(AnchorlabError, match=named):
        read_context(given[:-1])
    if "role" in message:
        chat = read_chat(given, 0)
        assert chat.response == "Looking." and "after turn 0" in chat.unread[0]
        assert chat.conversation.model_dump_json()


@pytest.mark.parametrize("turn", [2, -1, 0.5, "1"])
def test_a_turn_that_is_not_there_is_refused(turn):
    with pytest.raises(AnchorlabError, match="has 2 assistant turns, counted from 0"):
        read_chat(CHAT, turn)


@pytest.mark.parametrize("given", [CHAT, [], CHAT[:1]])
def test_a_question_must_wait_for_the_assistant(given):
    with pytest.raises(AnchorlabError, match="must end with a user's message or a tool's result"):
        read_context(given)


def test_damaged_records_are_read_or_refused_and_never_crash():
    rng = random.Random(0)

    def damaged(value):
        if rng.random() < 0.03:
            return rng.choice([None, 7, "x", True, [], {}, [None], [[1]], {"type": 3}, {"a": {"b": 1.5}}])
        if isinstance(value, dict):
            return {key: damaged(each) for key, each in value.items()}
        return [damaged(each) for each in value] if isinstance(value, list) else value

    refused = 0
    for given in list(FORMS.values()) * 80:
        try:
            read_chat(damaged(given))
        except AnchorlabError:
            refused += 1
    assert 0 < refused < 80 * len(FORMS)
