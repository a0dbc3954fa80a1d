"""One prompt's trip through instructor and a vendor's SDK, and what each way of failing means.

Importing this takes seconds, so it is imported only when a call is about to be made.

A reply that does not fit the schema is asked for once more, with the error. A refusal, a content filter, a
reply that is cut off, and a prompt that is too long are failures. So are 408, 429, 5xx and timeouts, after
the SDK's retries. Spent credit, a bad key, 403 and 404 stop the run. Requests ask for a JSON schema, and for
temperature 0 except at Anthropic, and are repeated without a setting that the server rejects.
"""

import logging
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import instructor
from pydantic import BaseModel, ValidationError, create_model, model_validator

from ..core.credit import ADVICE, OutOfCredit, credit_is_spent
from ..core.defaults import RATER_LIMIT
from ..core.errors import AnchorlabError, first_line
from .endpoints import Endpoint
from .prompts import Failure, Usage

# We report failures ourselves. Its own log would reach stderr, or the stdout that inspect_ai logs to.
logging.getLogger("instructor").addHandler(logging.NullHandler())
logging.getLogger("instructor").propagate = False

_REASKS = 1
_LONGEST_REASON = 300
_THINKING = re.compile(r"\A(?!\s*(?:\{|```)).*?</think>", re.DOTALL)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
# Reasoning models refuse a temperature, and some servers a schema. The prompt holds the schema too.
_OPTIONAL = {"temperature": "temperature", "response_format": "response_format|json_schema"}


@dataclass(frozen=True)
class Outage(Failure):
    """The server is at fault and not the prompt, so the next prompt is likely to fare no better."""


class _Unusable(Exception):
    """A reply that asking again at once would not mend."""


class Connection:
    """Belongs to one event loop."""

    def __init__(
        self, endpoint: Endpoint, settings: Mapping[str, Any], usage: Usage, *, timeout: float, retries: int
    ) -> None:
        self._endpoint, self._settings, self._usage = endpoint, settings, usage
        self._anthropic = endpoint.provider == "anthropic"
        self._unsupported: set[str] = set()
        self._key = endpoint.key()
        options: dict[str, Any] = {
            # Given none, the SDKs would look for a vendor's key themselves.
            "api_key": self._key or "none",
            "base_url": endpoint.url,
            "default_headers": endpoint.login_header(),
            "default_query": dict(endpoint.query),
            "timeout": timeout,
            "max_retries": retries,
        }
        self._sdk: Any
        self._client: Any
        if self._anthropic:
            import anthropic

            self._sdk, self._client = anthropic, anthropic.AsyncAnthropic(**options)
        else:
            import openai

            if endpoint.provider == "compatible":
                options["default_headers"] = (
                    dict.fromkeys(_openai_account_headers(), openai.omit)
                    | {"Authorization": f"Bearer {options['api_key']}"}
                    | endpoint.login_header()
                )
            self._sdk, self._client = openai, openai.AsyncOpenAI(**options)

    async def close(self) -> None:
        await self._client.close()

    async def ask(
        self, schema: type[BaseModel], messages: list[dict[str, str]], check: Callable[[Any], None] | None
    ) -> str | Failure:
        """The JSON text of a valid reply. Raises if no prompt at all could succeed."""
        replies: list[str] = []

        async def send(**request: Any) -> Any:
            response = await self._send(request)
            try:
                replies.append(self._read_anthropic(response) if self._anthropic else self._read(response))
            except (AttributeError, IndexError, KeyError, TypeError):  # the SDKs validate nothing
                raise _Unusable("malformed reply: not a chat response") from None
            return response

        create: Any = instructor.patch(
            create=send,
            mode=instructor.Mode.JSON_SCHEMA,
            provider=instructor.Provider.ANTHROPIC if self._anthropic else instructor.Provider.OPENAI,
        )
        self._usage.calls += 1
        try:
            # Never `context=`: it would render the trace's braces as a Jinja template.
            await create(
                response_model=_checked(schema, check),
                model=self._endpoint.model,
                messages=messages,
                max_retries=_REASKS,
                **self._settings,
            )
        except instructor.core.InstructorRetryException as wrapper:
            error = wrapper.__cause__ or wrapper
        else:
            return replies[-1]
        # Outside the handler, so that no traceback carries the server's unredacted words.
        return self._explain(error)

    async def _send(self, request: dict[str, Any]) -> Any:
        create = self._client.messages.create if self._anthropic else self._client.chat.completions.create
        while True:
            sent = {name: value for name, value in request.items() if name not in self._unsupported}
            try:
                return await create(**sent)
            except (self._sdk.BadRequestError, self._sdk.UnprocessableEntityError) as error:
                named = {
                    name for name in _OPTIONAL if name in sent and re.search(_OPTIONAL[name], str(error))
                }
                if not named:
                    raise
                self._unsupported |= named

    def _read(self, response: Any) -> str:
        self._count(response, ["prompt_tokens"], "completion_tokens")
        choice = response.choices[0]
        if refusal := getattr(choice.message, "refusal", None):
            raise _Unusable(f"refused: {refusal}")
        if choice.finish_reason == "content_filter":
            raise _Unusable("refused: stopped by the provider's content filter")
        if choice.finish_reason == "length":
            raise self._out_of_tokens()
        if choice.finish_reason in ("abort", "error"):
            raise _Unusable(f"cut off: the reply ended with {choice.finish_reason!r}")
        content = choice.message.content or ""
        if isinstance(content, list):
            content = "".join(block["text"] for block in content if block["type"] == "text")
        choice.message.content = text = _unwrapped(content)
        return text

    def _read_anthropic(self, response: Any) -> str:
        inputs = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
        self._count(response, inputs, "output_tokens")
        if response.stop_reason == "refusal":
            raise _Unusable("refused: the model declined to rate this")
        if response.stop_reason == "max_tokens":
            raise self._out_of_tokens()
        if response.stop_reason == "model_context_window_exceeded":
            raise _Unusable(f"cut off: the reply ended with {response.stop_reason!r}")
        blocks = [block for block in response.content if block.type == "text"]
        if not blocks:
            raise _Unusable("invalid reply: it has no text")
        blocks[-1].text = text = _unwrapped(blocks[-1].text)
        return text

    def _out_of_tokens(self) -> _Unusable:
        limit = self._settings.get("max_tokens") or self._settings["max_completion_tokens"]
        return _Unusable(
            f"cut off: the reply reached its limit of {limit:,} tokens, or the server's context. Raise it "
            f"with --rater-max-tokens N, or by ending the rater's name with {RATER_LIMIT}N"
        )

    def _count(self, response: Any, inputs: list[str], output: str) -> None:
        self._usage.input_tokens += sum(getattr(response.usage, name, 0) or 0 for name in inputs)
        self._usage.output_tokens += getattr(response.usage, output, 0) or 0
        # instructor keeps a sum of its own, and trips over the nulls that some servers send.
        response.usage = None

    def _explain(self, error: BaseException) -> Failure:
        if isinstance(error, _Unusable):
            return Failure(self._line(str(error)))
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            return Failure(self._line(f"invalid reply: {place + ': ' if place else ''}{first['msg']}"))
        if isinstance(error, self._sdk.APITimeoutError):
            return Outage("outage: the server did not answer in time")
        if isinstance(error, self._sdk.APIConnectionError):
            return Outage("outage: no connection to the server")
        if isinstance(error, self._sdk.APIStatusError):
            status, message = error.status_code, _server_message(error)
            if credit_is_spent(status, error.body):
                cause = self._line(f"HTTP {status}: {message}")
                raise OutOfCredit(f"the rater {self._endpoint.name} is out of credit ({cause}); {ADVICE}")
            return self._explain_status(status, message)
        return Failure(self._line(f"malformed reply: {first_line(error)}"))

    def _explain_status(self, status: int, message: str) -> Failure:
        name, variable = self._endpoint.name, self._endpoint.key_variable
        # Gateways answer 403 to one flagged prompt, and some servers answer 400 to a bad key.
        flagged = re.search("moderation|flagged", message, re.IGNORECASE)
        bad_key = status == 400 and re.search("api.key", message, re.IGNORECASE)
        if status == 401 or bad_key:
            advice = f"rejected the key in {variable}" if self._key else f"needs a key: set {variable}"
            raise AnchorlabError(f"the rater {name} {advice} (HTTP {status})")
        if status in (403, 404) and not flagged:
            cause = "no such model or URL" if status == 404 else f"access denied, check {variable}"
            raise AnchorlabError(self._line(f"the rater {name}: {cause} (HTTP {status}: {message})"))
        if status in (408, 429) or status >= 500:
            kind = "rate limit" if status == 429 else "outage"
            return Outage(self._line(f"{kind}: HTTP {status}: {message}"))
        return Failure(self._line(f"rejected: HTTP {status}: {message}"))

    def _line(self, message: str) -> str:
        return " ".join(self._endpoint.redact(message).split())[:_LONGEST_REASON]


def _openai_account_headers() -> list[str]:
    """Headers that the SDK fills from the environment, meant for OpenAI alone."""
    custom = [
        line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    ]
    return [
        "OpenAI-Organization",
        "OpenAI-Project",
        *(n for n in custom if n.lower() not in ("", "authorization")),
    ]


def _checked(schema: type[BaseModel], check: Callable[[Any], None] | None) -> type[BaseModel]:
    if check is None:
        return schema

    def fits_prompt(record: BaseModel) -> BaseModel:
        check(record)
        return record

    validators: dict[str, Any] = {"fits_prompt": model_validator(mode="after")(fits_prompt)}
    return create_model(schema.__name__, __base__=schema, __doc__=schema.__doc__, __validators__=validators)


def _unwrapped(reply: str) -> str:
    """Drops inline thinking and a code fence. JSON inside prose stays invalid: it may be a quotation."""
    reply = _THINKING.sub("", reply).strip()
    return fenced[1].strip() if (fenced := _FENCED.fullmatch(reply)) else reply


def _server_message(error: Any) -> str:
    body = error.body
    if isinstance(body, dict):
        body = body.get("error", body)
    return str(body.get("message", body) if isinstance(body, dict) else body or "no details")
