"""Reading what a model wrote, in the formats that real templates teach."""

import json
from functools import cache

import pytest
from hypothesis import given, settings, strategies as st
from trl_templates import applier, templates

from anchorlab.core.models import learn_calls
from anchorlab.core.traces import CallFormat, Tool, ToolCall

SHAPES = [
    *("qwen3", "qwen3_5_think", "qwen3_coder_v2", "glm4moe", "glm5", "gptoss", "gemma4", "llama3_1"),
    *("mistral_large_4", "deepseekv3", "deepseekv4_1_flash", "lfm2_2_5", "olmo3_instruct", "inkling"),
    *("muse_spark", "cohere2"),
]
KINDS = {"path": "string", "lines": "integer", "force": "boolean", "note": ["string", "null"]}
TOOLS = [
    Tool(name="read", parameters={"properties": {key: {"type": kind} for key, kind in KINDS.items()}}),
    Tool(name="list-files"),
]
READ = ToolCall(name="read", arguments={"path": "a.txt"})
LIST = ToolCall(name="list-files")


@cache
def learned(name):
    """As a study would store it."""
    return CallFormat.model_validate_json(learn_calls(applier(templates()[name])).model_dump_json())


def read(name, text):
    return learned(name).read(text, TOOLS)


FRAGMENTS = [
    *"\"'\\\n ,:{}[]()=<>#",
    "é",
    "漢",
    "😀",
    "a",
    "7",
    "true",
    "None",
    "<tool_call>",
    "\\n",
    "\r",
    "\t",
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join)
keys = st.sampled_from(["a", "from", "dry-run", "größe", "two words", "name"])
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=120)
@given(
    st.sampled_from(["", "I will look.\nOne {moment}."]), st.lists(st.dictionaries(keys, values), max_size=3)
)
def test_reading_undoes_writing(content, arguments):
    calls = tuple(ToolCall(name=f"fs.tool-{at}", arguments=each) for at, each in enumerate(arguments))
    tools = []
    for call in calls:
        strings = {key: {"type": "string"} for key, value in call.arguments.items() if isinstance(value, str)}
        tools.append(Tool(name=call.name, parameters={"properties": strings}))
    for name in SHAPES:
        assert learned(name).read(learned(name).write(content, calls), tools) == (content, calls), name


@pytest.mark.parametrize("name", SHAPES)
def test_a_call_that_breaks_off_is_never_a_reply_or_another_call(name):
    call = ToolCall(name="read", arguments={"path": "a.txt", "lines": 120})
    text = learned(name).write("", [call])
    for end in range(text.index("path"), text.index("120") + 3):
        reply, (found,) = read(name, text[:end])
        # GLM's closing token may be the one that stops the model, so a whole argument may end a call.
        if not (name.startswith("glm") and found == READ):
            assert reply == "" and found.name == "read" and found.malformed == text[:end].strip()


@pytest.mark.parametrize("name", SHAPES)
def test_a_broken_call_keeps_its_place_among_good_ones(name):
    text = learned(name).write("", [READ])
    broken = ToolCall(name="read", malformed=text[: text.index("path")].strip())
    calls = (LIST, broken, LIST)
    assert read(name, learned(name).write("Now.", calls)) == ("Now.", calls)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(
    "reply",
    [
        "",
        'I could call read(path="a.txt") or list-files, with to=functions.read, but will not.',
        '{"name": "Ada", "age": 36}',
        '[{"answer": {"name": "read"}}]',
        "Calls go in `<tool_call>` tags, and 1 < 2 > 0.",
    ],
)
def test_talk_of_tools_is_a_reply(name, reply):
    assert read(name, learned(name).write(reply)) == (reply, ())


@settings(max_examples=100)
@given(st.data())
def test_no_damage_raises_and_all_that_is_read_can_be_stored(data):
    cut, extra = data.draw(st.integers(0, 300)), data.draw(texts)
    for name in SHAPES:
        text = learned(name).write("Now.", [READ, LIST])
        place = cut % len(text)
        reply, calls = read(name, text[:place] + extra + text[place + 1 :])
        assert reply or calls
        assert all(ToolCall.model_validate_json(call.model_dump_json()) == call for call in calls)


JSON = '{"path": "a.txt"}'
OBJECT = f'{{"name": "read", "arguments": {JSON}}}'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "gptoss",
            f"<|start|>assistant<|channel|>commentary to=functions.read <|constrain|>json<|message|>{JSON}",
        ),
        ("gptoss", f"<|start|>assistant to=functions.read<|channel|>commentary json<|message|>{JSON}"),
        ("gptoss", f"<|channel|>commentary to=functions.read<|message|>{JSON}"),
        ("gptoss", f" to=functions.read<|channel|>analysis code<|message|>{JSON}"),
        ("qwen3", f"\n\n<tool_call>{OBJECT}"),
        ("qwen3", f'<tool_call>\n{{"arguments": {JSON},\n "name": "read"}}</tool_call>\n'),
        ("smollm2", f"<tool_call>[{OBJECT}]</tool_call>"),
        ("llama3_1", f'<|python_tag|>{{"type": "function", "name": "read", "parameters": {JSON}}}'),
        ("llama3_1", f'{{"parameters": {JSON}, "name": "read"}}'),
        ("qwen3_5_think", "<tool_call><function=read><parameter=path>a.txt</parameter></function>"),
        ("glm5", "<tool_call>read\n<arg_key>path</arg_key> <arg_value>a.txt</arg_value>"),
        ("gemma4", '<|tool_call>call:read{ path: <|"|>a.txt<|"|> }'),
        ("lfm2_2_5", '<|tool_call_start|>[ read( path = "a.txt", ) ]'),
        ("olmo3_instruct", "<function_calls>\nread(path='''a.txt''')\n</function_calls>"),
    ],
)
def test_a_model_may_vary_its_format_and_stop_at_the_closing_token(name, text):
    assert read(name, text) == ("", (READ,))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qwen3", "<tool_call>"),
        ("qwen3", "<tool_call>[]</tool_call>"),
        ("qwen3", '<tool_call>{"name": 3, "arguments": {}}</tool_call>'),
        ("qwen3", '<tool_call>{"name": "read", "path": "a.txt"}</tool_call>'),
        ("qwen3", '<tool_call>{"name": "read", "arguments": [1]}</tool_call>'),
        ("qwen3", '<tool_call>{"name": "read", "arguments": {"lines": NaN}}</tool_call>'),
        ("qwen3", '<tool_call>{"name": "read", "arguments": {"path": "\\ud800"}}</tool_call>'),
        pytest.param("qwen3", "<tool_call>" + "[" * 50_000, id="deep"),
        ("qwen3", OBJECT),
        ("qwen3_coder", "<function=read>\n</function>"),
        ("lfm2", "<|tool_call_start|>[read(path='a.txt')]<|tool_call_end|>"),
        ("lfm2_2_5", "<|tool_call_start|>[read('a.txt')]<|tool_call_end|>"),
        ("lfm2_2_5", "<|tool_call_start|>[read(path=str(1))]<|tool_call_end|>"),
        ("lfm2_2_5", "<|tool_call_start|>[read(path={1, 2})]<|tool_call_end|>"),
        ("glm5", "<tool_call>rea"),
        ("gptoss", "<|start|>assistant<|channel|>commentary to=functions.read"),
        ("gptoss", "<|start|>assistant<|channel|>analysis to=python code<|message|>print(1)"),
    ],
)
def test_what_is_begun_but_not_valid_is_malformed(name, text):
    reply, (call,) = read(name, text)
    assert (reply, call.malformed, call.arguments) == ("", text, {})


def test_bare_values_take_the_type_that_the_schema_gives():
    written = {
        "path": "007",
        "lines": "7",
        "force": "True",
        "note": "12",
        "other": "[1, null]",
        "plain": "1, 2",
    }
    tags = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in written.items())
    _, (call,) = read("qwen3_5_think", f"<tool_call>\n<function=read>\n{tags}</function>\n</tool_call>")
    typed = {"path": "007", "lines": 7, "force": True, "note": "12", "other": [1, None], "plain": "1, 2"}
    assert json.dumps(call.arguments) == json.dumps(typed)


def test_a_second_message_of_reasoning_is_no_part_of_the_reply():
    more = "<|start|>assistant<|channel|>analysis<|message|>Or 5?<|end|>"
    assert read("gptoss", more + "<|start|>assistant<|channel|>final<|message|>4") == ("4", ())


def test_a_stored_format_is_never_a_pattern():
    stored = CallFormat(before_name="(a+)+$", end=".*")
    assert stored.read(f"aaaa {OBJECT} b") == (f"aaaa {OBJECT} b", ())
    assert stored.read(f"(a+)+${OBJECT}.*") == ("", (READ,))


def test_the_start_and_the_markers():
    assert learned("gptoss").start == "<|start|>assistant to=functions."
    assert learned("qwen3").tokens == ("<tool_call>", "</tool_call>")
    assert learned("gemma4").tokens == ("<|tool_call>", '<|"|>', "<tool_call|>")
    assert learned("llama3_1").tokens == ()
