"""What a rater or a function is shown of each rollout: its response, in its conversation."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, Self

import pandas as pd
from pydantic import ValidationError

from ..problems import fill
from ..study import Manifest, Study, damaged
from ..traces import Conversation, Message, ToolCall
from .actions import Actions
from .answers import forcing_cue
from .episodes import played
from .tables import BRANCHES, FORCED, INTERVENED, ROLLOUTS, TRANSPLANTS, checksum, rated_as

_COLUMNS = ["table", "cut", "index", "edit", "checksum", "response"]


class Response(str):
    """What a rollout said, as text. Its attributes give the conversation that it belongs to."""

    context = Conversation(messages=())  # what the model had been given: one object for all of a study's
    added: tuple[Message, ...] = ()  # the rollout's own turn, and whatever it led to
    cut_off = False
    with_reasoning = False
    question: str | None = None  # where it is not the study's own

    @classmethod
    def of(
        cls, text: str, context: Conversation, added: tuple[Message, ...], cut_off: bool, with_reasoning: bool
    ) -> Self:
        response = cls(text)
        if not with_reasoning:
            hidden = {"reasoning": "", "sealed": ()}
            added = tuple(
                each.model_copy(update=hidden) if each.reasoning or each.sealed else each for each in added
            )
        response.context, response.added = context, added
        response.cut_off, response.with_reasoning = cut_off, with_reasoning
        return response

    @property
    def conversation(self) -> Conversation:
        """The tools, and every message from the system prompt to the end of the rollout."""
        return self.context.then(*self.added)

    @property
    def messages(self) -> tuple[Message, ...]:
        return self.conversation.messages

    @property
    def system(self) -> str | None:
        return next((message.content for message in self.context.messages if message.role == "system"), None)

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        """The rollout's own valid calls. Malformed ones are in its messages."""
        return tuple(call for message in self.added for call in message.calls if call.malformed is None)


def forced_after(manifest: Manifest, prefix: str) -> str:
    """What lies between a prefix and the text of its forced answers."""
    if actions := Actions.of(manifest):
        return actions.cue(prefix)
    return forcing_cue(prefix, manifest.trace.thinking, manifest.trace.markers, manifest.settings.open_ended)


def responses(study: Study, include_reasoning: bool = False, include_cut_off: bool = False) -> pd.DataFrame:
    """table, cut, index, edit, checksum and response of every rollout, forced answer and intervention.

    Unless asked for, the response is null where the rollout was cut off or said nothing.
    """
    if study.manifest.settings.task:
        return pd.DataFrame(
            _played(study, include_reasoning, include_cut_off), columns=_COLUMNS, dtype=object
        )
    rows, contexts = [], dict[str, Conversation]()
    for table, manifest, cut, index, edit, before, text, finish in chain(_own(study), intervened(study)):
        trace, whole = manifest.trace, before + text
        owner = "" if manifest is study.manifest else table
        context = contexts.get(owner) or contexts.setdefault(owner, _context(manifest))
        visible = trace.markers.reply_of(whole, trace.thinking).strip()
        added = (trace.message(whole, context.tools),)
        said = whole if include_reasoning else visible
        response = Response.of(said, context, added, finish == "length", include_reasoning)
        response.question = manifest.question if owner else None
        shown = include_cut_off or ((visible or response.calls) and not response.cut_off)
        rows.append((table, cut, index, edit, checksum(text), response if shown else None))
    return pd.DataFrame(rows, columns=_COLUMNS, dtype=object)


class Written(NamedTuple):
    table: str  # as ratings name it
    manifest: Manifest  # under which it was written
    cut: int
    number: int  # the rollout's index
    edit: str | None
    before: str  # the response up to its text
    text: str
    finish: str


def _own(study: Study) -> Iterator[Written]:
    manifest, trace = study.manifest, study.manifest.trace
    for table in (ROLLOUTS, FORCED, BRANCHES):
        for cut in study.read(table, ["cut"])["cut"].unique().tolist():
            prefix = trace.prefix(cut)
            if table is FORCED:
                prefix += forced_after(manifest, prefix)
            held = study.read(table, cut=cut).reindex(columns=["index", "edit", "text", "finish"])
            for index, edit, text, finish in held.to_numpy():
                before = prefix + (trace.in_place(cut, edit) if table is BRANCHES else "")
                yield Written(table.name, manifest, cut, index, edit, before, text, finish)


def intervened(study: Study) -> Iterator[Written]:
    """The rollouts of interventions, but for those that were given up."""
    rows = study.read(INTERVENED, ["condition", "cut", "index", "text", "finish", "met"])
    hosts = dict(study.read(TRANSPLANTS).to_numpy().tolist())
    for condition, own in rows[rows.pop("met").fillna(True)].groupby("condition"):
        try:
            host = Manifest.model_validate_json(hosts[condition]) if condition in hosts else study.manifest
        except ValidationError as error:
            raise damaged(study.path / TRANSPLANTS.file, "it holds something other than manifests") from error
        if not own["cut"].between(0, len(host.trace.sentences)).all():
            raise damaged(study.path / INTERVENED.file, "it has cuts that the trace lacks")
        for _, cut, index, text, finish in own.to_numpy():
            yield Written(
                rated_as(str(condition)), host, cut, index, None, host.trace.prefix(cut), text, finish
            )


def _played(study: Study, include_reasoning: bool, include_cut_off: bool) -> Iterator[tuple[object, ...]]:
    """Of a task's episodes, but for those that are no evidence. The text is all that the model said in one.

    Where turns are studied, the replayed ones count as the rollout's own, as a prefix does within a turn.
    """
    manifest, context = study.manifest, _context(study.manifest)
    recorded, ends = context.messages, [*context.turns, len(context.messages)]
    if manifest.settings.chat:
        context = context.before(0)
    for table, cut, index, status, own, check in played(study):
        added = recorded[ends[0] : ends[cut]] + own if manifest.settings.chat else own
        turns = [message for message in added if message.role == "assistant"]
        parts = (part for turn in turns for part in (turn.reasoning * include_reasoning, turn.content))
        said, cut_off = "\n\n".join(filter(None, parts)), status == "cut off"
        response = Response.of(said, context, added, cut_off, include_reasoning)
        yield table, cut, index, None, check, response if include_cut_off or not cut_off else None


def _context(manifest: Manifest) -> Conversation:
    """A study of one question has its system prompt and that question."""
    if manifest.context is not None:
        return manifest.context
    system, template = manifest.settings.system, manifest.settings.template
    return Conversation.asking(fill(template, manifest.question) if template else manifest.question, system)
