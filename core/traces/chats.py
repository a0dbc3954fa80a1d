"""A brought trace, as text or as any provider's messages, reduced to one question and one response."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import AnchorlabError
from .caveats import REDACTED, SUMMARY, WITHHELD
from .envelopes import Envelope, Turn
from .markers import harmony_messages, in_think_tags, separated, tagged
from .parts import REASONING, Part, joined
from .thinking import CLOSE, OPEN

# A list of messages, one message, or a request, reply or row that holds them.
Messages = Sequence[Mapping[str, Any]] | Mapping[str, Any]

# These models' APIs give a summary in the field where others give the reasoning.
_SUMMARISING = re.compile(r"(?:^|[/.])(?:claude-(?!3)|gemini-)")


class Chat(NamedTuple):
    system: str | None
    user: str | None
    response: str  # with any reasoning in think tags
    caveats: tuple[str, ...] = ()
    truncated: bool = False
    unread: tuple[str, ...] = ()  # what it held besides, by name

    def system_prompt(self, given: str | None) -> str | None:
        if given is not None and self.system is not None and given.strip() != self.system:
            raise AnchorlabError("the trace has a system message that differs from the system prompt given")
        return given if self.system is None else self.system


def read_chat(given: object) -> Chat:
    if isinstance(given, str):
        if not (messages := harmony_messages(given)):
            return Chat(None, None, in_think_tags(given))
        given = messages
    envelope = Envelope()
    try:
        turns = _one_exchange(envelope.turns(given))
    except RecursionError as error:
        raise AnchorlabError("the trace is nested too deeply to hold messages") from error
    unread = envelope.unread
    for turn in turns.values():
        unread += [part.text for part in turn.parts if part.kind == "unread"]
        if turn.role != "assistant" and any(part.kind not in ("text", "unread") for part in turn.parts):
            unread.append(f"reasoning in the {turn.role} message")
    system, user = (turns[role].text or None if role in turns else None for role in ("system", "user"))
    reasoning, is_summary, unused = _reasoning(turns["assistant"].parts)
    response = _response(reasoning, turns["assistant"].text)
    redacted = any(part.kind == "redacted" for part in turns["assistant"].parts)
    if reasoning and _SUMMARISING.search(envelope.model):
        is_summary = True
    if _has_think_tags(response):
        caveats = [SUMMARY] * is_summary + [REDACTED] * redacted
    else:
        caveats = [WITHHELD] * (redacted or envelope.reasoned)
    left_out = tuple(dict.fromkeys(unread + unused))
    return Chat(system, user, response, tuple(caveats), envelope.truncated, left_out)


def _one_exchange(turns: list[Turn]) -> dict[str, Turn]:
    held: dict[str, Turn] = {}
    instructions: set[str] = set()
    for number, turn in enumerate(turns, 1):
        earlier = held.get(turn.role)
        if turn.role == "system" and turn.text in instructions:
            continue  # a reply repeats its request's
        if turn.role == "system":
            instructions.add(turn.text)
        if earlier and (earlier.goes_on or set(held) == {"system"}):
            earlier.parts += turn.parts
            earlier.goes_on = turn.goes_on
        elif earlier or "assistant" in held:
            raise AnchorlabError(
                f"message {number} of the trace begins another turn; a study is of one question and "
                "one response, so keep only those"
            )
        else:
            held[turn.role] = turn
    if "assistant" not in held:
        raise AnchorlabError("the trace has no message with the role assistant")
    return held


def _reasoning(parts: list[Part]) -> tuple[str, bool, list[str]]:
    """The fullest account that the message gives, whether it is a summary, and the others that differ."""
    accounts: dict[tuple[str, str], str] = {}
    for kind in ("reasoning", "summary"):
        for field in (*REASONING, "content", "row"):
            if text := joined([part for part in parts if (part.kind, part.field) == (kind, field)]):
                accounts[kind, field] = text
    summaries = [text for (kind, _), text in accounts.items() if kind == "summary"]
    # OpenRouter copies a summary into `reasoning`. Only the field that holds both can tell them apart.
    own = [
        text
        for (kind, field), text in accounts.items()
        if kind == "reasoning"
        and (("summary", field) in accounts or not any(_within(text, s) for s in summaries))
    ]
    if not (candidates := own or summaries):
        return "", False, []
    chosen = candidates[0]
    for text in candidates[1:]:
        if _within(chosen, text) and not _within(text, chosen):
            chosen = text
    unused = [
        "a summary of the reasoning" if kind == "summary" else f"other reasoning in {field}"
        for (kind, field), text in accounts.items()
        if not _within(text, chosen)
    ]
    return chosen, not own, unused


def _response(reasoning: str, content: str) -> str:
    if not reasoning:
        return in_think_tags(content)
    reasoning = "\n\n".join(filter(None, separated(reasoning)))
    inline, answer = separated(content)
    if not (_has_think_tags(content) or _within(reasoning, inline)):
        return tagged(reasoning, content)  # any other markers are the reply's own layout
    if inline and _within(reasoning, inline):  # some servers give the reasoning in both places
        return in_think_tags(content)
    if not _within(inline, reasoning):
        reasoning = f"{reasoning}\n\n{inline}".strip()
    return tagged(reasoning, answer)


def _has_think_tags(text: str) -> bool:
    return text.startswith(OPEN) or CLOSE in text


def _within(part: str, whole: str) -> bool:
    return "".join(part.split()) in "".join(whole.split())
