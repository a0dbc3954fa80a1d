"""Each provider's reply and each model's markers give the same response, and say what it is not."""

import random

import numpy as np
import pytest
from openai.types.responses import ResponseOutputMessage, ResponseReasoningItem

from anchorlab import AnchorlabError
from anchorlab.core.errors import AnchorlabWarning
from anchorlab.core.resampling import Job
from anchorlab.core.traces import read_chat

QUESTION, FIRST, SECOND, ANSWER = (
    "What is 2 + 3?",
    "First add 2 and 3.",
    "The total is 5.",
    "It is \\boxed{5}.",
)
THOUGHT = f"{FIRST}\n\n{SECOND}"
TEXT = f"<think>\n{THOUGHT}\n</think>\n\n{ANSWER}"
USER, SAID = {"role": "user", "content": QUESTION}, {"type": "text", "text": ANSWER}
SEALED = {"type": "reasoning.encrypted", "data": "eA=="}
OUTPUT = {
    "type": "message",
    "role": "assistant",
    "content": [SAID | {"type": "output_text", "annotations": []}],
}
ANALYSIS = f"<|channel|>analysis<|message|>{THOUGHT}<|end|>"
FINAL = f"<|start|>assistant<|channel|>final<|message|>{ANSWER}<|return|>"


def reply(*parts, **fields):
    return {"role": "assistant", "content": [*parts, SAID]} | fields


def detail(text, index=0, **more):
    return {"type": "reasoning.text", "text": text, "index": index} | more


def item(kind, **more):
    held = [{"type": f"{kind}_text", "text": text} for text in (FIRST, SECOND)]
    return {"type": "reasoning", "summary": [], "summary" if kind == "summary" else "content": held} | more


THINKING = {"type": "thinking", "thinking": THOUGHT, "signature": "eA=="}
GEMINI = {
    "role": "model",
    "parts": [{"text": THOUGHT, "thought": True}, {"text": ANSWER, "thoughtSignature": "x"}],
}
BEDROCK = [{"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "x"}}}, {"text": ANSWER}]
SUMMARY = {"type": "reasoning.summary", "summary": THOUGHT}


@pytest.mark.parametrize(
    ("given", "caveats"),
    [
        (reply(reasoning_details=[detail(FIRST), detail(SECOND, 1)]), ""),
        (reply(reasoning_details=[detail(FIRST), detail(SECOND), detail(None, signature="x")]), ""),
        (reply(reasoning=FIRST, reasoning_details=[detail(THOUGHT)]), ""),
        (reply(reasoning_details=[detail(THOUGHT), SEALED]), "redacted"),
        (reply(reasoning=THOUGHT, reasoning_details=[SUMMARY]), "summary"),
        (reply(reasoning_details=[SUMMARY, SEALED]), "summary redacted"),
        (reply(reasoning_details=[detail(THOUGHT, format="google-gemini-v1")]), "summary"),
        ({"output": [item("reasoning", encrypted_content="x"), OUTPUT], "text": {"format": {}}}, ""),
        ({"output": [item("summary"), OUTPUT], "reasoning": {"effort": "low"}}, "summary"),
        (
            [
                ResponseReasoningItem(id="1", **item("summary")),
                ResponseOutputMessage(id="2", status="completed", **OUTPUT),
            ],
            "summary",
        ),
        ({"object": "text_completion", "choices": [{"text": TEXT, "finish_reason": "stop"}]}, ""),
        ({"prompt": "<|user|>Add.<|bot|>", "choices": [{"text": f"<|user|>Add.<|bot|>{TEXT}"}]}, ""),
        ({"choices": [{"text": ANALYSIS + FINAL}]}, ""),
        ({"response": {"status_code": 200, "body": {"choices": [{"message": reply(THINKING)}]}}}, ""),
        ({"response": ANSWER, "thinking": THOUGHT, "done": True}, ""),
        (reply(THINKING, model="claude-3-7-sonnet"), ""),
        (reply(THINKING, model="us.anthropic.claude-sonnet-4"), "summary"),
        (reply(THINKING, {"type": "redacted_thinking", "data": "x"}), "redacted"),
        (reply(thinking_blocks=[THINKING], reasoning_content=THOUGHT), ""),
        (reply({"type": "thinking", "thinking": [SAID | {"text": THOUGHT}], "closed": True}), ""),
        ({"candidates": [{"content": GEMINI, "finishReason": "STOP"}]}, "summary"),
        ({"output": {"message": {"role": "assistant", "content": BEDROCK}}}, ""),
        (reply({"reasoningContent": {"redactedContent": b"x"}}, BEDROCK[0]), "redacted"),
        (reply({"type": "reasoning", "reasoning": THOUGHT, "summary": None, "redacted": False}), ""),
        (reply({"type": "reasoning", "reasoning": "eA==", "summary": THOUGHT, "redacted": True}), "summary"),
        (
            {"type": "ai", "data": {"content": ANSWER, "additional_kwargs": {"reasoning_content": THOUGHT}}},
            "",
        ),
        ([reply(content=THOUGHT, channel="analysis"), reply(channel="final")], ""),
        (reply(reasoning=FIRST, content=f"{SECOND}</think>{ANSWER}"), ""),
        (reply(reasoning=THOUGHT, content=f"</think>{ANSWER}"), ""),
        (reply(content=ANSWER, parts=[{"type": "reasoning", "text": THOUGHT}, SAID]), ""),
    ],
)
def test_every_reply_gives_the_reasoning_and_what_it_is(given, caveats):
    chat = read_chat(given)
    assert (chat.response, chat.caveats, chat.truncated) == (TEXT, tuple(caveats.split()), False)
    assert all(name.startswith("prompt") for name in chat.unread)


@pytest.mark.parametrize(
    "given",
    [
        {
            "system": "Add.",
            "conversations": [{"from": "human", "value": QUESTION}, {"from": "gpt", "value": TEXT}],
        },
        {"system": [SAID | {"text": "Add."}], "messages": np.array([USER, reply(THINKING)])},
        [
            {"instructions": "Add.", "input": QUESTION},
            {"instructions": "Add.", "output": [item("reasoning"), OUTPUT]},
        ],
        {
            "systemInstruction": {"parts": [{"text": "Add."}]},
            "contents": [{"parts": [{"text": QUESTION}]}, GEMINI],
        },
        {"system": "Add.", "prompt": QUESTION, "choices": [{"text": TEXT}]},
        {"system": "Add.", "instruction": QUESTION, "input": "", "response": TEXT},
        {
            "input": "Not as the solver put it.",
            "choices": ["4", "5"],
            "messages": [{"role": "system", "content": "Add."}, USER, reply(THINKING)],
            "output": {"choices": [{"message": reply(THINKING)}]},
        },
        f"<|start|>system<|message|>Add.<|end|><|start|>user<|message|>{QUESTION}<|end|>"
        f"<|start|>assistant{ANALYSIS}{FINAL}",
    ],
)
def test_the_prompt_comes_with_the_reply(given):
    assert read_chat(given)[:3] == ("Add.", QUESTION, TEXT)


MARKED = [
    "[THINK]{}[/THINK]{}</s>",
    "<thinking>\n{}\n</thinking>\n<output>\n{}\n</output>",
    "<Thought>{}</Thought><Output>{}</Output>",
    "<|begin_of_thought|>\n\n{}\n\n<|end_of_thought|>\n\n<|begin_of_solution|>\n\n{}\n\n<|end_of_solution|>",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
    "<start_working_out>{}<end_working_out><SOLUTION>{}</SOLUTION>",
    "<seed:think>{}</seed:think>{}<seed:eos>",
    "◁think▷{}◁/think▷{}",
    "<scratchpad>{}</scratchpad> {}",
    '<think signature="x">{}</think>{}',
    "<|im_start|>assistant\n<think>{}</think>{}<|im_end|>",
    "<|channel>thought\n{}<channel|>{}<turn|>",
    "Here is my thought process:\n{}\nHere is my response:\n{}",
    "analysis{}assistantfinal{}",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
    "{}[/THINK]{}",
    "{}\n</thought>\n{}",
]


@pytest.mark.parametrize("form", MARKED)
def test_other_markers_become_think_tags_whatever_they_hold(form):
    rng = random.Random(form)
    words = [
        "a[0]",
        "x<y",
        "z>1",
        "[1, 2]",
        "<b>",
        "think",
        "the answer",
        "\\frac{1}{2}",
        "so.\n\nThen",
        "元",
    ]
    for _ in range(20):
        thought, answer = (f"So {' '.join(rng.choices(words, k=8))}." for _ in range(2))
        text, expected = form.format(thought, answer), f"<think>\n{thought}\n</think>\n\n{answer}"
        assert read_chat(text).response == read_chat(reply(content=text)).response == expected


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        (f"[THINK]{THOUGHT}", THOUGHT, ""),
        (f"{ANALYSIS}{FINAL} Done.", THOUGHT, f"{ANSWER}\n\nDone."),
        (f"{ANALYSIS}<|start|>assistant<|channel|>fin", THOUGHT, ""),
        (ANALYSIS.removesuffix("<|end|>"), THOUGHT, ""),
        (f"<reasoning>{THOUGHT}<answer>5</answer>", THOUGHT, "<answer>5</answer>"),
        (f"<thinking>{THOUGHT}</thinking> yes", THOUGHT, "yes"),
        (f"<thinking>{THOUGHT}</thinking><solution>5</solution>", THOUGHT, "<answer>5</answer>"),
        (f"{FIRST}\n<thinking>{SECOND}</thinking>{ANSWER}", THOUGHT, ANSWER),
        (f"<thinking>{FIRST}</thinking>\n<thinking>{SECOND}</thinking>{ANSWER}", THOUGHT, ANSWER),
        (f"<thinking>{FIRST}\n\n<reflection>{SECOND}</reflection></thinking>{ANSWER}", THOUGHT, ANSWER),
        (
            "<thinking>End with </thinking> and stop.</thinking>Done.",
            "End with </thinking> and stop.",
            "Done.",
        ),
    ],
)
def test_irregular_markup_loses_no_text(text, reasoning, answer):
    assert read_chat(text).response == f"<think>\n{reasoning}" + (answer and f"\n</think>\n\n{answer}")


@pytest.mark.parametrize(
    "text",
    [
        " <think>A [THINK]b[/THINK].</think><response>5</response>\n",
        "A.\n<reasoning>B.</reasoning>\n</think>5",
        "Put it between <thinking> and </thinking> tags.",
        "Like so:\n```xml\n<reasoning>Why.</reasoning>\n```\nThat is all.",
        "[Reasoning] Add them.\n[Answer] 5",
        "analysis shows that it is 5.",
        "Add them. <answer>5</answer>",
    ],
)
def test_text_that_needs_no_rewriting_stays_exact(text):
    assert read_chat(text).response == text


def test_a_reply_with_its_own_reasoning_keeps_its_layout():
    content = "<reasoning>For the reader.</reasoning><answer>5</answer>"
    assert read_chat(reply(reasoning=THOUGHT, content=content)).response == TEXT.replace(ANSWER, content)


def test_streamed_fragments_run_on():
    rng = random.Random(0)
    for _ in range(50):
        cuts = sorted(rng.sample(range(len(THOUGHT)), 6))
        details = [detail(THOUGHT[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        assert read_chat(reply(reasoning_details=details)).response == TEXT


@pytest.mark.parametrize(
    "given",
    [
        reply(reasoning_details=[SEALED]),
        reply(THINKING | {"thinking": ""}),
        reply({"type": "reasoning", "reasoning": "eA==", "redacted": True}),
        {"output": [{"type": "reasoning", "summary": []}, OUTPUT]},
        {"choices": [{"message": reply()}], "usage": {"completion_tokens_details": {"reasoning_tokens": 9}}},
    ],
)
def test_reasoning_that_cannot_be_read_is_recorded(given):
    assert read_chat(given)[2:4] == (ANSWER, ("withheld",))


@pytest.mark.parametrize(
    "given",
    [
        {"choices": [{"text": FIRST, "finish_reason": "length"}]},
        reply(stop_reason="max_tokens"),
        {"output": [item("reasoning")], "incomplete_details": {"reason": "max_output_tokens"}},
        {"candidates": [{"content": GEMINI, "finishReason": "MAX_TOKENS"}]},
    ],
)
def test_a_reply_that_was_cut_off_is_marked(given):
    assert Job.given({"question": QUESTION, "trace": given}).trace_truncated


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (reply(THINKING, critique="Too short."), "critique"),
        (reply(reasoning_content=THOUGHT, reasoning="Something else."), "other reasoning in reasoning"),
        ([item("reasoning", summary=[{"text": "Adding up."}]), OUTPUT], "a summary of the reasoning"),
        (reply(content=[THINKING, SAID | {"citations": [{"url": "x"}]}]), "citations"),
        ({"messages": [reply(THINKING)], "tools": [{"type": "web_search"}]}, "the tool web_search"),
    ],
)
def test_what_is_left_out_is_named(given, named):
    with pytest.warns(AnchorlabWarning, match=f"Left out of the trace: {named}.$"):
        assert Job.given({"question": QUESTION, "trace": given}).trace == TEXT


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"output": [item("summary"), {"type": "web_search_call"}, OUTPUT]}, "tool call"),
        ({"previous_response_id": "1", "output": [OUTPUT]}, "continues an earlier response"),
        ([{"output": [OUTPUT]}] * 2, "a second reply"),
        ({"candidates": [{"content": GEMINI}] * 2}, "2 candidates"),
        (reply({"inlineData": {"data": "x"}}), "other than text"),
        ({"choices": [{"delta": {"content": "It"}}]}, "pieces of a stream"),
        ({"error": {"code": 429}}, "server's error"),
    ],
)
def test_what_cannot_be_resampled_is_refused(given, cause):
    with pytest.raises(AnchorlabError, match=cause):
        read_chat(given)
