"""A chat API as the subject: OpenAI's, Anthropic's or a compatible one, through inspect_ai's providers.

Signed or encrypted reasoning goes back only to the vendor that wrote it. No seed is sent, and vendors ignore
the temperature and top-p for many models. The template options `reasoning_effort`, `reasoning_tokens`,
`reasoning_summary`, `reasoning_history` and `effort` are settings of the request; others go to a compatible
server as `chat_template_kwargs`.
"""

import asyncio
import os
from collections.abc import Mapping
from contextvars import Context
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    Content,
    ContentReasoning,
    GenerateConfig,
    Model,
    ModelOutput,
    get_model,
)
from inspect_ai.model._assistant_internal import init_sample_assistant_internal
from pydantic import ValidationError

from ..address import Address
from ..errors import AnchorlabError, first_line
from ..memo import Memo, digest, memo_key
from ..models import Sampling
from ..study import Server, StudiedModel
from ..traces import Conversation
from .episode import Acted, Asked, Failed
from .messages import read_messages, rough_tokens, usage_of

VENDORS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}

_WIDTH = 16
_RETRIES = 3
_FATAL = (401, 402, 403, 404)
_REASONING = ("reasoning_effort", "reasoning_tokens", "reasoning_summary", "reasoning_history", "effort")
# The task's model has dealt with the first two. A fixed seed would make all episodes alike.
_NOT_PASSED_ON = ("system_message", "cache", "seed", "num_choices", "batch", "adaptive_connections")


class ChatActor:
    def __init__(
        self,
        name: str,
        base_url: str | None,
        sampling: Sampling,
        options: Mapping[str, Any],
        memo: Memo,
        width: int | None = None,
    ) -> None:
        self._name, self._memo, self._seed, self.width = name, memo, sampling.seed, width or _WIDTH
        self._vendor = None if base_url is not None else name.partition("/")[0]
        self._address = _address(self._vendor) if self._vendor else Address.of_subject(base_url or "")
        self._settings = _settings(sampling, options, self._vendor)
        self._model: Model | None = None
        self._reached = False
        self.calls = self.tokens = self.written = 0
        self.dropped = False  # hidden reasoning that another provider wrote
        url = self._address.url
        self._fingerprint = digest(["chat", name, url, self._vendor])[:32]
        self.studied = StudiedModel(
            name=name, fingerprint=self._fingerprint, server=Server(url=url, tokenizer="")
        )
        memo.name(self._fingerprint, name)

    def key(self, kind: str, **inputs: Any) -> str:
        return memo_key(kind, self._fingerprint, settings=self._settings, seed=self._seed, **inputs)

    def check_key(self) -> None:
        if not self._address.key() and self._vendor:
            raise AnchorlabError(f"{self._name} needs a key in {self._address.key_variable}")

    async def act(self, asked: Asked) -> Acted:
        messages, tools, choice, config = asked.call
        config = config.model_copy(update=dict.fromkeys(_NOT_PASSED_ON))
        body = (config.extra_body or {}) | self._settings.get("extra_body", {})
        config = config.model_copy(update=self._settings | {"extra_body": body or None})
        messages = [self._for_provider(message) for message in messages]
        key = self.key(
            "turn",
            messages=[each.model_dump_json(include=_SENT) for each in messages],
            tools=[tool.model_dump_json() for tool in tools],
            choice=repr(choice),
            config=config.model_dump_json(exclude_none=True),
            stream=[asked.stream, asked.number],
        )
        if (stored := self._memo.get(key)) is not None:
            output = ModelOutput.model_validate(stored)
        else:
            # Outside the sample's context, or the task's limits would count this call a second time.
            call = self._generate(messages, tools, choice, config)
            output = await asyncio.create_task(call, context=Context())
            self._memo.set(key, output.model_dump(mode="json", include={"model", "choices", "usage"}))
        if output.stop_reason == "model_length":
            raise Failed("cut off", "the conversation outgrew the model's context")
        [message] = read_messages([output.message])
        return Acted(output, message.model_copy(update={"truncated": output.stop_reason == "max_tokens"}))

    async def _generate(
        self, messages: list[ChatMessage], tools: Any, choice: Any, config: GenerateConfig
    ) -> ModelOutput:
        init_sample_assistant_internal()
        self._model = self._model or self._connect()
        retries = _RETRIES if config.max_retries is None else config.max_retries
        config = config.model_copy(update={"max_connections": self.width, "max_retries": retries})
        try:
            output = await self._model.generate(messages, tools, choice, config)
        except Exception as error:  # each provider raises its own
            raise self._explained(error) from None
        self._reached = True
        if not output.choices:
            raise Failed("error", f"{self._name} gave an empty reply")
        if not (output.usage and output.usage.total_tokens):
            read, written = (rough_tokens(*read_messages(each)) for each in (messages, [output.message]))
            output.usage = usage_of(read, written)
        self.calls += 1
        self.tokens += output.usage.total_tokens
        self.written += output.usage.output_tokens
        return output

    def _connect(self) -> Model:
        self.check_key()
        address = self._address
        common: dict[str, Any] = {"memoize": False, "default_query": dict(address.query)}
        if self._vendor:
            model = get_model(
                self._name,
                base_url=address.url,
                api_key=address.key(),
                default_headers=address.login_header(),
                **common,
            )
        else:
            from openai import omit

            # The client would add the user's account at OpenAI, from the environment.
            headers = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), omit) | address.headers()
            model = get_model(
                f"openai-api/served/{self._name}",
                base_url=address.url,
                api_key="none",
                default_headers=headers,
                stream=False,
                strict_tools=False,
                **common,
            )
        usual = model.api.should_retry

        def should_retry(ex: Exception) -> Any:
            """A wrong address or key is not worth waiting for."""
            status = getattr(ex, "status_code", None)
            return status not in _FATAL and (self._reached or status is not None) and usual(ex)

        model.api.should_retry = should_retry  # type: ignore[method-assign]
        model.api.is_auth_failure = lambda ex: False  # type: ignore[method-assign]
        return model

    def _explained(self, error: BaseException) -> Exception:
        while (status := getattr(error, "status_code", None)) is None and error.__cause__:
            error = error.__cause__
        said = getattr(error, "provider_message", None) or error
        cause = first_line(Exception(self.redact(str(said)) or type(error).__name__))[:300]
        if status is None:
            return AnchorlabError(
                f"no usable reply from {self._address.url}: {cause}; the same command resumes"
            )
        if status == 429:  # leaving out the episodes that meet it would leave out the long ones
            return AnchorlabError(
                f"{self._address.url} keeps answering 429 ({cause}): lower --episodes-at-once, or wait; "
                "the same command resumes"
            )
        if status in _FATAL and not (status == 403 and self._reached):  # that may be about one prompt
            return AnchorlabError(
                f"{self._address.url} answered {status} for {self._name} ({cause}): check the model's name, "
                f"and the key in {self._address.key_variable}"
            )
        return Failed("error", f"the API answered {status}: {cause}")

    def _for_provider(self, message: ChatMessage) -> ChatMessage:
        if message.role != "assistant" or isinstance(message.content, str):
            return message
        parts: list[Content | None] = [
            self._reasoning(part) if isinstance(part, ContentReasoning) else part for part in message.content
        ]
        return message.model_copy(update={"content": list(filter(None, parts)) or ""})

    def _reasoning(self, part: ContentReasoning) -> ContentReasoning | None:
        """A provider gets its own blocks back as they were, and refuses those of another."""
        is_openais = (part.signature or "").startswith("rs_")
        is_anthropics = part.redacted and not is_openais and "://" not in (part.signature or "")[:30]
        if self._vendor == "openai" and (is_openais or (part.redacted and part.summary is None)):
            return part
        if self._vendor == "anthropic" and is_anthropics:
            # inspect_ai finds a redacted block only in the sample that received it, or else in `signature`.
            return (
                part
                if part.summary is not None
                else part.model_copy(update={"signature": part.signature or part.reasoning})
            )
        if self._vendor == "anthropic" and part.signature and not (is_openais or part.redacted):
            return ContentReasoning(reasoning=part.signature, summary=part.reasoning, redacted=True)
        if not self._vendor and not (part.redacted or part.signature):
            return part
        readable = part.summary if part.redacted else part.reasoning
        self.dropped |= part.redacted or self._vendor == "openai"
        return ContentReasoning(reasoning=readable) if readable and self._vendor != "openai" else None

    def expect(self, context: Conversation) -> None:
        pass

    def serve(self, running: int) -> None:
        pass

    async def close(self) -> None:
        model, self._model = self._model, None  # its connections belong to this event loop
        if model:
            await model.api.aclose()

    def redact(self, text: str) -> str:
        return self._address.redact(text)


_SENT = {"role", "content", "tool_calls", "tool_call_id", "function", "error"}


def _address(vendor: str) -> Address:
    variable = f"{vendor.upper()}_BASE_URL"
    written = os.environ.get(variable) or VENDORS[vendor]
    return Address.parse(written, f"{vendor.upper()}_API_KEY", "/chat/completions|/responses", variable)


def _settings(sampling: Sampling, options: Mapping[str, Any], vendor: str | None) -> dict[str, Any]:
    """They go over the task's own. A chat API takes a template's options as settings of the request."""
    settings: dict[str, Any] = {"temperature": sampling.temperature, "top_p": sampling.top_p}
    settings |= {"max_tokens": sampling.max_tokens}
    settings |= {name: value for name, value in options.items() if name in _REASONING}
    if others := {name: value for name, value in options.items() if name not in _REASONING}:
        if vendor:
            raise AnchorlabError(
                f"{vendor}'s API has no option {min(others)!r}: it takes {', '.join(_REASONING)}"
            )
        settings["extra_body"] = {"chat_template_kwargs": others}
    try:
        thinking = GenerateConfig(**settings).reasoning_tokens
    except ValidationError as error:
        problem = error.errors()[0]
        raise AnchorlabError(f"the option {problem['loc'][0]} is wrong: {problem['msg']}") from error
    if vendor == "anthropic" and thinking and thinking >= sampling.max_tokens:  # it would refuse every call
        raise AnchorlabError(
            f"a turn's max-tokens of {sampling.max_tokens:,} includes its reasoning: raise it above the "
            f"reasoning_tokens of {thinking:,}"
        )
    return settings
