"""A sample of an inspect_ai log as the model met it. Its events hold what its messages do not."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from .caveats import HISTORY
from .conversation import Sample, Tool
from .envelopes import Envelope
from .fields import Fields
from .tools import read_tools
from .turns import Turn


class _Step(NamedTuple):
    message: Fields
    tools: tuple[Tool, ...] | None = None
    caveats: tuple[str, ...] = ()


@dataclass
class Logged:
    """What `read_chat` takes for a sample. It holds none of inspect_ai's objects."""

    sample: Sample
    steps: list[_Step]
    tools: tuple[Tool, ...]

    @property
    def has_turns(self) -> bool:
        return any(step.message["role"] == "assistant" for step in self.steps)

    def turns(self, envelope: Envelope) -> list[Turn]:
        turns = []
        for step in self.steps:
            for turn in envelope.turns(step.message):
                turn.caveats, turn.tools = step.caveats, None if step.tools == self.tools else step.tools
                turns.append(turn)
        envelope.tools = self.tools
        return turns


def logged(sample: Any, task: str) -> Logged:
    """Of an EvalSample whose attachments are resolved."""
    steps: list[_Step] = []
    offers: dict[str, tuple[Tool, ...]] = {}
    history: list[Any] = []
    for message, event in _with_events(sample):
        fields = message.model_dump(exclude={"metadata", "execution_id"})
        if event is None:
            steps.append(_Step(fields))
        else:
            if not offers:
                added = _added_instructions(event, sample)
                steps[:0], history[:0] = [_Step(each.model_dump()) for each in added], added
            offer = "".join(tool.model_dump_json() for tool in event.tools)
            if offer not in offers:
                offers[offer] = tuple(read_tools([_definition(tool) for tool in event.tools], []))
            usage = event.output.usage
            fields |= {"stop_reason": event.output.stop_reason, "usage": usage and usage.model_dump()}
            is_whole = _is_same(event.input, history)
            steps.append(_Step(fields, offers[offer], () if is_whole else (HISTORY,)))
        history.append(message)
    counts = Counter(id(step.tools) for step in steps)
    usual = max(offers.values(), key=lambda tools: counts[id(tools)], default=())
    scores = {
        name: score.value for name, score in (sample.scores or {}).items() if score.value == score.value
    }
    return Logged(Sample(id=sample.id, epoch=sample.epoch, task=task, scores=scores), steps, usual)


def _with_events(sample: Any) -> list[tuple[Any, Any]]:
    """Each message, with the model's call that wrote it. A grader's calls write none."""
    from inspect_ai.model import ChatMessageTool

    calls = [
        each for each in sample.events if each.event == "model" and each.output.choices and not each.error
    ]
    by_reply = {each.output.message.id: each for each in calls if each.output.message.id}
    by_question = defaultdict(list)
    for each in calls:
        by_question[each.input[-1].id if each.input else None].append(each)
    ran = {each.id: each for each in sample.events if each.event == "tool"}
    paired, previous = [], None
    for message in sample.messages:
        event = None
        if message.role == "assistant":
            event = by_reply.get(message.id) or next(
                (each for each in by_question[previous] if _was_made_into(each.output.message, message)), None
            )
        previous = message.id
        # inspect_ai's react agent takes its submit call, and the reasoning before it, out of the messages.
        kept = {call.id for call in message.tool_calls or ()} if event else set()
        lost = (
            [call for call in event.output.message.tool_calls or () if call.id not in kept] if event else []
        )
        paired.append((event.output.message if event and lost else message, event))
        for run in (ran[call.id] for call in lost if call.id in ran):
            content = run.result if isinstance(run.result, str | list) else str(run.result)
            result = ChatMessageTool(
                content=content, tool_call_id=run.id, function=run.function, error=run.error
            )
            paired.append((result, None))
    return paired


def _was_made_into(written: Any, kept: Any) -> bool:
    calls = {call.id for call in written.tool_calls or ()}
    remaining = {call.id for call in kept.tool_calls or ()}
    return remaining < calls or (remaining == calls and written.text == kept.text)


def _added_instructions(event: Any, sample: Any) -> list[Any]:
    """A system message that is part of the model's configuration is not among the sample's."""
    own = {message.text for message in sample.messages if message.role == "system"}
    added = event.config.system_message
    return [
        each for each in event.input[:1] if each.role == "system" and each.text == added and added not in own
    ]


def _definition(tool: Any) -> Fields:
    schema = tool.parameters.model_dump(mode="json", exclude_none=True)
    return {"name": tool.name, "description": tool.description, "parameters": schema}


def _is_same(given: list[Any], history: list[Any]) -> bool:
    """But for how the text is divided, since inspect_ai joins neighbouring messages for some providers."""
    texts = [[message.text for message in messages] for messages in (given, history)]
    return texts[0] == texts[1] or len({"".join("".join(each).split()) for each in texts}) == 1
