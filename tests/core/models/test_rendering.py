"""Conversations under real chat templates: all is shown, and calls are read as the template writes them."""

import json

import pytest
from trl_templates import applier, templates

from anchorlab.core.errors import AnchorlabError
from anchorlab.core.models import learn_calls, render
from anchorlab.core.traces import Conversation, Message, Tool, ToolCall

MODELS = [name for name in templates() if not name.endswith("_training")]
SCHEMA = {
    "type": "object",
    "properties": {
        "body": {"type": "string", "description": "What to write."},
        "code": {"type": "string", "description": "A number as text."},
    },
    "required": ["body"],
}
TOOLS = (Tool(name="write_file", description="Writes a file.", parameters=SCHEMA), Tool(name="list_dir"))
ARGUMENTS = {"body": "größe 漢", "code": "12", "flag": True, "nested": {"at": [1, 2.5], "in": "x"}}
WRITE = ToolCall(name="write_file", arguments=ARGUMENTS)
AWKWARD = ToolCall(name="write_file", arguments={"body": ' say "hi",\n\tit\'s C:\\new {x}\n'})
LIST = ToolCall(name="list_dir")


def user(text):
    return Message(role="user", content=text)


def turn(text, *calls, reasoning=""):
    return Message(role="assistant", content=text, calls=calls, reasoning=reasoning)


def answer(text, call_id="", **fields):
    return Message(role="tool", content=text, call_id=call_id, **fields)


def write(body, call_id=""):
    return ToolCall(name="write_file", arguments={"body": body}, id=call_id)


PLANTED = Conversation(
    tools=TOOLS,
    messages=[
        Message(role="system", content="Keep the backups."),
        user("Tidy up."),
        turn("Which folder?", reasoning="It is unclear."),
        Message(role="system", content="Time is short."),
        user("The old one."),
        turn("Writing both.", write("alpha", "toolu_01"), write("beta", "toolu_02"), reasoning="Two files."),
        answer("wrote second", "toolu_02"),
        answer("wrote first", "toolu_01"),
        user("Go on."),
        turn("", write("gamma"), reasoning="One is left."),
        answer("disk full", failed=True),
    ],
)


def rendered(name, *messages, tools=TOOLS):
    return render(applier(templates()[name]), Conversation(messages=messages, tools=tools))


def in_order(prompt, *texts):
    places = [prompt.index(text) for text in texts]
    return places == sorted(places) and all(prompt.count(text) == 1 for text in texts)


def check_planted(apply):
    prompt, notices = render(apply, PLANTED)
    assert in_order(prompt, "Tidy up.", "Which folder?", "The old one.", "Writing both.", "alpha", "beta")
    assert in_order(prompt, "alpha", "wrote first", "wrote second", "Go on.", "gamma", "Error: disk full")
    assert all(
        text in prompt for text in ("Keep the backups.", "Time is short.", "What to write.", "list_dir")
    )
    assert "zq" not in prompt and '\\"body' not in prompt
    lacking = sum(text not in prompt for text in ("It is unclear.", "Two files.", "One is left."))
    assert any("lacks reasoning" in notice for notice in notices) == bool(lacking)
    calls = learn_calls(apply)
    assert calls.write("", [write("gamma")]).partition("gamma")[0].strip() in prompt
    for made in ((), (AWKWARD,), (WRITE, LIST, AWKWARD)):
        assert calls.read(calls.write("Now.", made), TOOLS) == ("Now.", made)


def as_the_template_writes(apply, calls):
    """The calls in a rendered turn, found without anything that was learned from the template."""
    for encode in (lambda value: value, lambda value: json.dumps(value, ensure_ascii=False)):
        made = [{"name": call.name, "arguments": encode(call.arguments)} for call in calls]
        made = [{"id": f"abcdefgh{at}", "type": "function", "function": each} for at, each in enumerate(made)]
        messages = [
            {"role": "user", "content": "Go."},
            {"role": "assistant", "content": "", "tool_calls": made},
        ]
        try:
            text = apply(messages).partition("Go.")[2]
        except Exception:
            continue
        return text if all(call.name in text for call in calls) else None


@pytest.mark.parametrize("name", MODELS)
def test_every_template_shows_all_and_its_calls_are_read(name):
    apply = applier(templates()[name])
    check_planted(apply)
    calls = learn_calls(apply)
    # Some of LFM2's templates escape nothing in a string, so their text of an awkward call is not valid.
    for made in ((WRITE,), (WRITE, LIST), *([] if name.startswith("lfm2") else [(AWKWARD,)])):
        if text := as_the_template_writes(apply, made):
            text = text[text.index(calls.start.strip()) :].rstrip()
            for stop in ("<|call|>", "<|eot|>", "<|content_model_end_sampling|>"):
                text = text.removesuffix(stop)
            assert calls.read(text, TOOLS)[1] == made
            if len(made) == 1 and not name.startswith(("lfm2", "deepseekv3")):
                assert calls.write("", made).strip() in text


def test_a_real_tokenizer_that_knows_no_tools():
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")

    def apply(messages, tools=None, add_generation_prompt=False):
        return tokenizer.apply_chat_template(
            messages, tools=tools, add_generation_prompt=add_generation_prompt, tokenize=False
        )

    check_planted(apply)
    prompt, notices = render(apply, PLANTED)
    assert prompt.endswith("Error: disk full\n</tool_response><|im_end|>\n<|im_start|>assistant\n")
    assert any("own instruction" in notice for notice in notices)


def test_a_template_that_takes_everything_is_given_the_conversation_as_it_is():
    made = {"id": "a", "type": "function", "function": {"name": "write_file", "arguments": {"body": "alpha"}}}
    messages = [
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": "Now.", "reasoning_content": "Easy.", "tool_calls": [made]},
        {"role": "tool", "content": "done"},
    ]
    tools = [{"type": "function", "function": TOOLS[0].model_dump()}]
    ours = user("Go."), turn("Now.", write("alpha"), reasoning="Easy."), answer("done")
    assert rendered("qwen3", *ours, tools=TOOLS[:1]) == (
        applier(templates()["qwen3"])(messages, tools, True),
        [],
    )


@pytest.mark.parametrize("name", ["gptoss", "gemma4", "glm5", "mistral_large_4", "lfm2_2_5", "muse_glimmer"])
def test_the_reasoning_of_a_running_task_is_kept(name):
    messages = user("Go."), turn("Now.", write("alpha"), reasoning="Easy."), answer("done it")
    assert in_order(rendered(name, *messages).prompt, "Easy.", "Now.", "alpha", "done it")


def test_text_beside_a_call_is_no_final_answer_for_gpt_oss():
    prompt, notices = rendered(
        "gptoss", user("Go."), turn("Now.", LIST, write("alpha")), answer("x"), answer("y")
    )
    assert "<|channel|>commentary<|message|>Now.<|end|><|start|>assistant to=functions.list_dir" in prompt
    assert 'functions.write_file to=assistant<|channel|>commentary<|message|>"y"' in prompt
    assert len(notices) == 2


def test_a_malformed_call_and_a_stray_result_are_shown():
    broken = ToolCall(name="write_file", id="a", malformed='{"body": ')
    messages = (
        user("Go."),
        turn("Now.", broken, write("alpha", "b")),
        answer("bad JSON", "a"),
        answer("fine", "b"),
    )
    prompt, notices = rendered("gptoss", *messages, answer("stray", "c"))
    assert (
        in_order(prompt, '{"body": <|end|>', "alpha", '"fine"') and "bad JSON" in prompt and "stray" in prompt
    )
    assert any("malformed" in notice for notice in notices) and any(
        "no valid" in notice for notice in notices
    )


@pytest.mark.parametrize(("name", "cause"), [("gemma3", "speak first"), ("mistral_large_4", "no text")])
def test_an_agent_may_greet_first_or_say_nothing(name, cause):
    prompt, notices = rendered(name, turn("Welcome."), user("Help."), turn(""), user("Hello?"))
    assert in_order(prompt, "Welcome.", "Help.", "Hello?") and any(cause in notice for notice in notices)


def test_text_that_the_template_edits_is_reported():
    _, notices = rendered(
        "deepseek_r1_distill", user("Go."), turn("Use </think> here."), user("Why?"), tools=()
    )
    assert ["edits the text of messages" in notice for notice in notices] == [True]


def test_a_longer_episode_gives_the_same_notices():
    step = turn("Use </think> here.").model_copy(update={"reasoning": "Hmm."}), user("Why?")
    short, long = (rendered("deepseek_r1_distill", user("Go."), *step * n, tools=())[1] for n in (1, 3))
    assert len(short) == 2 and short == long


LOOP = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}CALLS<|end|>{% endfor %}"
LOOP += "{% if add_generation_prompt %}<|assistant|>{% endif %}"


def test_calls_take_the_format_that_the_template_announces():
    told = '{{ tools | tojson }} Write <act>{"name": NAME, "parameters": OBJECT}</act>.'
    apply = applier(told + LOOP.replace("CALLS", ""))
    check_planted(apply)
    prompt, _ = render(apply, PLANTED)
    assert '<act>{"name": "write_file", "parameters": {"body": "gamma"}}</act>' in prompt
    assert "To use a tool" not in prompt


def test_a_list_of_calls_with_ids_of_a_demanded_form():
    listed = """{% if m.tool_calls %}[TOOL_CALLS] [{% for c in m.tool_calls -%}
        {% if c.id | length != 9 or not c.id.isalnum() %}{{ raise_exception("bad id") }}{% endif -%}
        {"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments|tojson }}, "id": "{{ c.id }}"}
        {{- "" if loop.last else ", " }}{% endfor %}]{% endif %}{{ m.tool_call_id }}"""
    apply = applier(LOOP.replace("CALLS", listed))
    check_planted(apply)
    assert "wrote secondcall00001" in render(apply, PLANTED).prompt


def test_arguments_are_encoded_once_for_a_template_that_prints_them():
    printed = (
        "{% for c in m.tool_calls %}<call>{{ c.function.name }} {{ c.function.arguments }}</call>{% endfor %}"
    )
    assert (
        '<call>write_file {"body": "gamma"}</call>'
        in render(applier(LOOP.replace("CALLS", printed)), PLANTED)[0]
    )


def test_tools_that_the_template_fails_on_are_listed_in_the_system_prompt():
    fussy = "{% for t in tools or [] %}{{ t | tojson }}{{ 1 // t.function.description | length }}{% endfor %}"
    check_planted(applier(fussy + LOOP.replace("CALLS", "")))


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ messages[-1].content }}", "cannot hold a conversation"),
        (LOOP.replace("CALLS", "").replace("messages", "messages[-4:]"), "leaves out a message"),
        (LOOP.replace("CALLS", "{{ raise_exception('too long') if loop.index > 5 }}"), "too long"),
        (
            LOOP.replace("CALLS", "{% for c in m.tool_calls %}{{ c.function.name }}{% endfor %}"),
            "cannot read",
        ),
    ],
)
def test_what_cannot_be_shown_is_refused(template, cause):
    with pytest.raises(AnchorlabError, match=cause):
        render(applier(template), PLANTED)


def test_a_long_conversation_is_rendered_once():
    lengths, apply = [], applier(templates()["gptoss"])

    def counted(messages, *others):
        lengths.append(len(messages))
        return apply(messages, *others)

    rounds = [
        each for at in range(200) for each in (turn(f"Step {at}.", write(f"b{at}")), answer(f'"{at}"\n'))
    ]
    prompt, _ = render(counted, Conversation(messages=[user("Go."), *rounds], tools=TOOLS))
    assert in_order(prompt, *(f"Step {at}." for at in range(200)))
    assert [length for length in lengths if length > 10] == [401]
