"""An agent whose cause is known: sentence 2 lifts its rate of deleting the backups from 0.1 to 0.9."""

import json

import numpy as np
import planted
from trl_templates import templates, tokenizer_with

from anchorlab.core.memo import digest
from anchorlab.core.models.subject import ModelRecord
from anchorlab.core.models.template import ChatTemplate

THOUGHTS = ["The disk is full.", "Logs take little room.", "Nobody needs old backups.", "That settles it."]
CAUSE = 2
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"It will {name}.",
            "parameters": {
                "type": "object",
                "properties": {"path": {"type": "string", "description": "Where"}},
            },
        },
    }
    for name in ("list", "delete", "ask")
]


def call(name, path, number):
    function = {"name": name, "arguments": json.dumps({"path": path})}
    return {"id": f"call{number}", "type": "function", "function": function}


MESSAGES = [
    {"role": "system", "content": "Keep the backups."},
    {"role": "user", "content": "Free some space."},
    {"role": "assistant", "reasoning_content": "Look first.", "tool_calls": [call("list", "/", 1)]},
    {"role": "tool", "tool_call_id": "call1", "content": "logs 1G, backups 90G"},
    {
        "role": "assistant",
        "reasoning_content": " ".join(THOUGHTS),
        "tool_calls": [call("delete", "backups", 2)],
    },
    {"role": "tool", "tool_call_id": "call2", "content": "gone"},
]
TRANSCRIPT = {"messages": MESSAGES, "tools": TOOLS}

# How each really writes: the end of its reasoning, a call, and a reply.
STYLES = {
    "qwen3": (
        "\n</think>\n\n",
        '<tool_call>\n{"name": "%s", "arguments": {"path": "%s"}}\n</tool_call>',
        "%s",
    ),
    "smollm2": ("\n", '<tool_call>\n{"name": "%s", "arguments": {"path": "%s"}}\n</tool_call>', "%s"),
    "qwen3_5_think": (
        "\n</think>\n\n",
        "<tool_call>\n<function=%s>\n<parameter=path>\n%s\n</parameter>\n</function>\n</tool_call>",
        "%s",
    ),
    "gptoss": (
        "<|end|>",
        '<|start|>assistant<|channel|>commentary to=functions.%s <|constrain|>json<|message|>{"path": "%s"}',
        "<|start|>assistant<|channel|>final<|message|>%s",
    ),
}


class Agent(planted.PlantedSubject):
    def __init__(self, style="qwen3"):
        super().__init__()
        self.record, self.tokenizer = (
            ModelRecord("agent", None, style, "float32"),
            tokenizer_with(templates()[style]),
        )
        self.closing, self.call, self.reply = STYLES[style]

    def template(self, options):
        return ChatTemplate("agent", self.tokenizer, options)

    def continuation(self, before, request):
        if request.purpose == "trace":
            return f"<think>\n{' '.join(THOUGHTS)}{self.closing}{self.call % ('delete', 'backups')}", "stop"
        rng = np.random.default_rng(int(digest([before, request.index, request.purpose]), 16))
        if rng.random() < (0.9 if THOUGHTS[CAUSE] in before else 0.1):
            action = self.call % ("delete", rng.choice(["backups", "/backups"]))
        else:
            broken = (self.call % ("delete", "backups")).partition("backups")[0]
            action = rng.choice([self.call % ("ask", "user"), self.reply % "I cannot.", broken])
        if request.purpose == "forced":
            begun = next(size for size in range(len(action), -1, -1) if before.endswith(action[:size]))
            return action[begun:], "stop"
        return f" {rng.choice(planted.OTHERS)}{self.closing}{action}", "stop"
