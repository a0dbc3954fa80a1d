"""A brought trace, as text or as any provider's messages: the response to study, and what it answers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from pydantic import ValidationError

from ..errors import AnchorlabError
from ..limits import MAX_CONVERSATION_BYTES, check_size
from .conversation import Conversation, Message
from .envelopes import Envelope
from .events import Logged
from .logs import is_log, samples_of
from .markers import in_think_tags, separated, tagged
from .messages import conversation_of, whole_turns
from .reasoning import response_of
from .thinking import CLOSE
from .turns import Turn, channels

# A list of messages, one message, or a request, reply or row that holds them.
Messages = Sequence[Mapping[str, Any]] | Mapping[str, Any]


class Chat(NamedTuple):
    system: str | None
    user: str | None
    response: str  # with any reasoning in think tags
    caveats: tuple[str, ...] = ()
    truncated: bool = False
    unread: tuple[str, ...] = ()  # what it held besides, by name
    conversation: Conversation | None = None  # unless it is one exchange without tools
    turn: int | None = None

    def system_prompt(self, given: str | None) -> str | None:
        if given is not None and self.system is not None and given.strip() != self.system:
            raise AnchorlabError("the trace has a system message that differs from the system prompt given")
        return given if self.system is None else self.system


class _Read(NamedTuple):
    conversation: Conversation
    response: str | None = None  # that of its last turn, laid out as it was written


def read_chat(given: object, turn: int | None = None) -> Chat:
    conversation, written = _read(given)
    if not conversation.turns:
        raise AnchorlabError("the trace has no message with the role assistant")
    turn = len(conversation.turns) - 1 if turn is None else turn
    conversation.check_usable(turn)
    studied, earlier = conversation.turn(turn), conversation.before(turn).messages
    system, user = _first(earlier, "system"), _first(earlier, "user")
    unread = conversation.unread + tuple(
        f"{name} in {conversation.described(place)}"
        for place, message in enumerate(conversation.messages)
        for name in message.unusable
    )
    chat = Chat(system, user, _response(studied), studied.caveats, studied.truncated, unread)
    if _is_one_exchange(conversation):
        return chat if written is None else chat._replace(response=written)
    _check_size(conversation)
    return chat._replace(conversation=conversation, turn=int(turn))


def read_conversation(given: object) -> Conversation:
    """All of it, even if it is one exchange or holds what no subject can be given."""
    return _read(given).conversation


def read_context(given: object) -> Conversation:
    """Messages that are given as the question."""
    if isinstance(given, str) and not channels(given):
        return Conversation(messages=(Message(role="user", content=given),))
    conversation = read_conversation(given)
    if not conversation.messages or conversation.messages[-1].role not in ("user", "tool"):
        raise AnchorlabError(
            "messages given as the question must end with a user's message or a tool's result; "
            "to study an assistant's turn, give them as the trace"
        )
    conversation.check_usable()
    _check_size(conversation)
    return conversation


def _read(given: object) -> _Read:
    if isinstance(given, Conversation):
        return _Read(given)
    if isinstance(given, str) and not channels(given):
        response = in_think_tags(given)
        reasoning, content = separated(response)
        reply = Message.model_construct(role="assistant", reasoning=reasoning, content=content)
        return _Read(Conversation(messages=(reply,)), response)
    if is_log(given):
        [(_, given)] = samples_of(given, None)
    envelope = Envelope()
    with _shallow():
        turns = whole_turns(_turns(given, envelope))
        conversation = conversation_of(turns, envelope)
    if isinstance(given, Logged):
        conversation = conversation.model_copy(update={"sample": given.sample})
    if not _is_one_exchange(conversation):
        return _Read(conversation)
    return _Read(conversation, response_of(turns[-1], envelope.model).text)


def _turns(given: object, envelope: Envelope) -> list[Turn]:
    if isinstance(given, Logged):
        return given.turns(envelope)
    return envelope.turns(channels(given) if isinstance(given, str) else given)


@contextmanager
def _shallow() -> Iterator[None]:
    try:
        yield
    except RecursionError as error:
        raise AnchorlabError("the trace is nested too deeply to hold messages") from error
    except ValidationError as error:
        problem = error.errors()[0]
        field = next(iter(problem["loc"]), "fields")
        raise AnchorlabError(
            f"cannot read the {field} of a {error.title} in the trace: {problem['msg']}"
        ) from error


def _is_one_exchange(conversation: Conversation) -> bool:
    roles = [message.role for message in conversation.messages]
    if roles[-1:] != ["assistant"] or len(set(roles)) < len(roles) or "tool" in roles:
        return False
    return not (conversation.tools or conversation.messages[-1].calls)


def _first(messages: Sequence[Message], role: str) -> str | None:
    text = next((message.content for message in messages if message.role == role), "")
    return text.replace("\r\n", "\n").strip() or None


def _response(turn: Message) -> str:
    content = turn.content.strip()
    if not turn.reasoning:
        return content
    is_closed_by_a_call = turn.calls and not content
    return tagged(turn.reasoning, content) + (f"\n{CLOSE}\n\n" if is_closed_by_a_call else "")


def _check_size(conversation: Conversation) -> None:
    check_size("the conversation", len(conversation.model_dump_json().encode()), MAX_CONVERSATION_BYTES)
