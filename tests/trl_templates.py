"""Real models' chat templates, read from the installed trl wheel and rendered without a tokenizer."""

import copy
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import tiny
from transformers.utils.chat_template_utils import render_jinja_template


@cache
def templates() -> dict[str, str]:
    """Every file by its stem. Those named `*_training` are trl's own variants of the others."""
    folder = Path(distribution("trl").locate_file("trl/chat_templates"))
    return {file.stem: file.read_text(encoding="utf-8") for file in sorted(folder.glob("*.jinja"))}


def applier(text, **options):
    """What `tokenizer.apply_chat_template` would do with this template and these options."""
    variables = {"bos_token": "<s>", "eos_token": "</s>"} | options

    def apply(messages, tools=None, add_generation_prompt=False):
        rendered, _ = render_jinja_template(
            [messages], tools, chat_template=text, add_generation_prompt=add_generation_prompt, **variables
        )
        return rendered[0]

    return apply


def tokenizer_with(text):
    tokenizer = copy.deepcopy(tiny.tokenizer())
    tokenizer.chat_template, tokenizer.bos_token = text, tokenizer.eos_token
    return tokenizer
