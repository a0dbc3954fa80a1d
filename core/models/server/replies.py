"""Reading a completions reply. What is not a finished generation is a failure, never a wrong answer."""

import json
import re
from collections import defaultdict
from typing import Any, Literal, NamedTuple

from ...credit import credit_is_spent

_FINISHES: dict[str, Literal["stop", "length"]] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
}


class Reply(NamedTuple):
    text: str
    finish: Literal["stop", "length"]
    prompt_tokens: int | None  # both None if the server does not count
    completion_tokens: int | None
    logprobs: Any


class Failure(Exception):
    """`kind` decides whether the call is repeated.

    refused: asking again would not help. unpaid: no call will succeed until the account has credit.
    busy: a rate limit. unreachable: no connection was made.
    timeout and broken: the server may have begun to write.
    """

    def __init__(
        self,
        kind: Literal["refused", "unpaid", "busy", "unreachable", "timeout", "broken"],
        reason: str,
        status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(reason)
        self.kind, self.status, self.retry_after = kind, status, retry_after

    @property
    def is_of_prompt(self) -> bool:
        """Whether this prompt will always be refused, though others may not be."""
        flagged = self.status == 403 and re.search("moderat|flagged|filter|policy", str(self), re.IGNORECASE)
        return self.kind == "refused" and (self.status in (None, 400, 413, 422, 451) or bool(flagged))

    @property
    def is_of_request(self) -> bool:
        """Whether the server objects to something in the call, and so wrote nothing."""
        return self.kind == "refused" and self.status in (400, 413, 422)

    @property
    def is_of_length(self) -> bool:
        return self.is_of_prompt and bool(re.search("context|length|too l|tokens", str(self), re.IGNORECASE))


def read_reply(status: int, content: bytes, retry_after: str | None) -> Reply:
    body = _json(content)
    if status == 200 and isinstance(body, str) and (events := _events(content)):
        status, body = _joined(events)
    if status != 200:
        reason, wait = f"HTTP {status}: {_message(body)}", _seconds(retry_after)
        if credit_is_spent(status, body):
            raise Failure("unpaid", reason, status)
        if status == 429:
            raise Failure("busy", reason, status, wait)
        raise Failure("broken" if status in (408, 409) or status >= 500 else "refused", reason, status, wait)

    match body:
        case {"choices": [{"text": str(text)} as choice, *_]}:
            pass
        case {"choices": [{"message": dict()}, *_]}:
            raise Failure("refused", "it answers as a chat, and does not continue raw text")
        case {"choices": []}:
            raise Failure("broken", "a reply without a choice")
        case _:
            raise Failure("broken", f"a reply that is not a completion: {_message(body)}")
    ending = choice.get("finish_reason")
    # Drawing again until the text passes would keep a filtered sample of the model's rollouts.
    if ending == "content_filter":
        raise Failure("refused", "its content filter stopped a generation")
    if choice.get("reasoning") or choice.get("reasoning_content"):
        raise Failure("refused", "it takes the reasoning out of the text, and so does not continue raw text")
    if (finish := _FINISHES.get(str(ending).lower())) is None:
        raise Failure("broken", f"a generation that ended with {ending!r}")
    counts = (_count(body.get("usage"), name) for name in ("prompt_tokens", "completion_tokens"))
    return Reply(text, finish, next(counts), next(counts), choice.get("logprobs"))


def _json(content: bytes) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        return content.decode(errors="replace")


def _events(content: bytes) -> list[Any]:
    data = (line[5:].strip() for line in content.splitlines() if line.startswith(b"data:"))
    return [_json(each) for each in data if each not in (b"", b"[DONE]")]


def _joined(events: list[Any]) -> tuple[int, Any]:
    """A stream, as the status and body of an unstreamed reply. One that broke off has no finish reason."""
    pieces, choice, usage = [], dict[str, Any](), None
    logprobs = defaultdict[str, list[Any]](list)
    for event in events:
        match event:
            case {"error": {"code": int(status)}} if status >= 400:
                return status, event
            case {"error": error} if error:
                return 200, {"error": error}
            case {"choices": [{"text": str() | None as text} as part, *_]}:
                pieces.append(text or "")
            case {"choices": [{"delta": dict(delta)}, *_]} if delta.get("content"):
                return 200, {"choices": [{"message": delta}]}
            case {"choices": [dict(part), *_]}:
                pass
            case {"usage": _} | {"choices": []}:
                part = {}
            case _:
                return 200, event
        choice |= {name: value for name, value in part.items() if value}
        usage = event.get("usage") or usage
        if isinstance(scored := part.get("logprobs"), dict):
            for name, values in scored.items():
                logprobs[name] += values if isinstance(values, list) else []
    return 200, {"choices": [choice | {"text": "".join(pieces), "logprobs": dict(logprobs)}], "usage": usage}


def _count(usage: Any, name: str) -> int | None:
    """Servers that do not count send null, zero or nothing."""
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) and count > 0 else None


def _seconds(header: str | None) -> float | None:
    return float(header) if header and header.replace(".", "", 1).isdecimal() else None


def _message(body: Any) -> str:
    for name in ("error", "detail", "message"):
        if isinstance(body, dict) and body.get(name):
            body = body[name]
    return str(body or "no details")
