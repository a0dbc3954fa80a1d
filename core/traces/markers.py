"""Reasoning in another model's markers, rewritten into think tags.

The opening tag may be missing, as when the prompt wrote it, and so may the closing one. Text before or
between blocks of reasoning counts as reasoning. A wrapper around the reply is removed, and one that holds a
bare value becomes <answer>.
"""

import re
from typing import Any, NamedTuple

from .thinking import CLOSE, OPEN

# A tag in any of the usual brackets: <thinking>, [/THINK], ◁think▷, <|end_of_thought|>, <seed:think>.
_TAG = (
    r"[<\[◁][|｜]?(?P<end>/|(?:end|stop)[_ ▁](?:of[_ ▁])?)?(?:(?:begin|start)[_ ▁](?:of[_ ▁])?)?"
    r"(?:[a-z]{{1,12}}[:_ ])?(?P<name>{})(?:[_ ](?:(?P<last>end)|start|begin|process))?"
    r"(?: \w{{1,20}}=\"[^\"<>]*\"){{0,4}}[|｜]?[>\]▷]"
)
_REASONING = re.compile(
    _TAG.format("think|thinking|thoughts?|reason|reasoning|scratch_?pad|monologue|working_out|analysis|cot"),
    re.IGNORECASE,
)
_WRAPPER = re.compile(_TAG.format("answer|solution|response|output|final|text|conclusion"), re.IGNORECASE)
_ASIDE = re.compile(r"</?(?:reflection|seed:cot_budget_reflect)>")
# Markers that follow no pattern. They count only where the response opens with the first.
PAIRS = (
    ("<|channel>thought", "<channel|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
    ("[unused16]", "[unused17]"),
    ("Here is my thought process:", "Here is my response:"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
    ("## Thinking", "## Final Response"),
    ("Thinking...", "...done thinking."),
    ("analysis", "assistantfinal"),  # harmony, decoded without its special tokens
)
_TURN_START = re.compile(r"\A\s*(?:<\|im_start\|>assistant|<\|turn>model|<seed:bos>assistant)?\s*")
_TURN_ENDS = (
    *("<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<|end|>", "</s>", "<seed:eos>", "<turn|>"),
    *("<|END_OF_TURN_TOKEN|>", "[END FINAL RESPONSE]"),
)

_HARMONY_START = re.compile(
    r"\s*(?:<\|start\|>)?(?:[a-z]+(?: to=[\w.]+)?)?<\|(?:channel\|>[^<]{0,80}<\||(?=message))"
)
_HARMONY_BREAK = re.compile(r"<\|(?:start|end|return|call)\|>")


class Marked(NamedTuple):
    reasoning: str
    answer: str


def tagged(reasoning: str, answer: str) -> str:
    return f"{OPEN}\n{reasoning}\n{CLOSE}\n\n{answer}" if answer else f"{OPEN}\n{reasoning}"


def is_reasoning_tag(tag: str) -> bool:
    return bool(_REASONING.fullmatch(tag))


def in_think_tags(response: str) -> str:
    """A response that has think tags already, or no markers, stays exactly as it is."""
    if response.lstrip().startswith(OPEN):
        return response
    marked = _marked(response)
    if marked is None:
        return response
    return tagged(*marked) if marked.reasoning else marked.answer


def separated(response: str) -> Marked:
    """The reasoning is empty where the response marks none."""
    response = in_think_tags(response).strip()
    if not (response.startswith(OPEN) or CLOSE in response):
        return Marked("", response)
    reasoning, _, answer = response.removeprefix(OPEN).partition(CLOSE)
    return Marked(reasoning.strip(), answer.strip())


def harmony_messages(text: str) -> list[dict[str, Any]]:
    """The messages of a text in gpt-oss's format, or none if it is in another."""
    if not _HARMONY_START.match(text):
        # A prompt that ends inside the analysis channel leaves the response without its first header.
        reasoning, end, rest = text.partition("<|end|>")
        if not (end and _HARMONY_START.match(rest)):
            return []
        if "<|message|>" not in reasoning:
            text = f"<|channel|>analysis<|message|>{text}"
    messages: list[dict[str, Any]] = []
    for piece in filter(str.strip, _HARMONY_BREAK.split(text)):
        header, found, content = piece.partition("<|message|>")
        if found or not messages:
            speaker, _, channel = header.partition("<|channel|>")
            role = next(iter(speaker.split()), "assistant")
            messages.append(
                {
                    "role": role,
                    "channel": channel.strip(),
                    "recipient": " to=" in header,
                    "content": [content],
                }
            )
        elif not piece.strip().startswith(("assistant", "<|channel|>", *_TURN_ENDS)):  # no cut-off header
            messages[-1]["content"].append(piece)
    return messages


def _marked(response: str) -> Marked | None:
    text = _TURN_START.sub("", response)
    for opening, closing in PAIRS:
        # Plain words, unlike a special token, mark nothing without their partner.
        if text.startswith(opening) and (closing in text or opening.startswith("<|")):
            reasoning, _, answer = text.removeprefix(opening).partition(closing)
            return Marked(reasoning.strip(), _unwrapped(answer))
        if closing.startswith("<") and closing in text and opening not in text and CLOSE not in text:
            reasoning, _, answer = text.partition(closing)
            return Marked(reasoning.strip(), _unwrapped(answer))
    tags = [tag for tag in _REASONING.finditer(text) if _stands_alone(tag)]
    if not tags:
        return None
    first = tags[0]
    inside_think_tags = CLOSE in text and first[0] != OPEN and (first.start() > 0 or first[0] == CLOSE)
    if inside_think_tags or text.count("```", 0, first.start()) % 2:
        return None
    pieces, end = _blocks(text, [tag for tag in tags if tag["name"].lower() == first["name"].lower()])
    if not pieces:  # it was cut off, or went straight on to its answer
        if first.start() > 0 or (first[0].startswith("[") and first[0] != "[THINK]"):
            return None
        wrapper = _WRAPPER.search(text)
        end = wrapper.start() if wrapper and not wrapper[0].startswith("[") else len(text)
        pieces = [text[first.end() : end]]
    reasoning = "\n\n".join(filter(None, (_ASIDE.sub("", piece).strip() for piece in pieces)))
    return Marked(reasoning, _unwrapped(text[end:]))


def _closes(tag: re.Match[str]) -> bool:
    return bool(tag["end"] or tag["last"])


def _stands_alone(tag: re.Match[str]) -> bool:
    """Not a tag that a sentence talks about, as in "put it in `<thinking>` tags"."""
    before = tag.string[max(tag.start() - 20, 0) : tag.start()]
    if _closes(tag):
        after = tag.string[tag.end() : tag.end() + 2]
        return not (re.search(r"(?:[a-z] |`)\Z", before) and re.match(r" [a-z]|[,.`]", after))
    return before.rstrip(" \t")[-1:] in ("", *"\n.!:>]▷")


def _blocks(text: str, tags: list[re.Match[str]]) -> tuple[list[str], int]:
    """All that was written up to the last closed block, without the tags, and where that ends."""
    pieces: list[str] = []
    end, opening = 0, None
    for tag in tags:
        if not _closes(tag):
            opening = opening or tag
        elif opening:
            pieces += [text[end : opening.start()], text[opening.end() : tag.start()]]
            end, opening = tag.end(), None
        elif tag is tags[0]:  # the prompt opened it
            pieces, end = [text[: tag.start()]], tag.end()
    return pieces, end


def _unwrapped(answer: str) -> str:
    answer = answer.strip()
    for end in _TURN_ENDS:
        answer = answer.removesuffix(end).rstrip()
    opening = _WRAPPER.match(answer)
    if not opening or opening[0].lower() == "<answer>":  # that one marks an answer for us too
        return answer
    closing = [tag for tag in _WRAPPER.finditer(answer) if _closes(tag) and tag["name"] == opening["name"]]
    start, stop = closing[-1].span() if closing else (len(answer), len(answer))
    inside = answer[opening.end() : start].strip()
    is_bare_value = closing and re.fullmatch(r"[^\s<]+", inside) and "\\boxed" not in inside
    return (f"<answer>{inside}</answer>" if is_bare_value else inside) + answer[stop:]
