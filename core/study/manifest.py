"""`study.json`: the question, the model, the settings and the trace.

Format 2 is needed for markers other than think tags, a conversation, an adapter, a search, decomposed
reasoning, an outcome that is a number, or unlearning by another objective than NPO. A model's `fingerprint`
is of its weights, configuration, tokenizer, adapter and hooks; a served model's is of its first address, its
name and its tokenizer. `core/traces/trace.py` has the fields of `trace`.
"""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from ..defaults import PLAIN
from ..errors import AnchorlabError, Damaged, first_line
from ..limits import MAX_MANIFEST_BYTES, check_size
from ..traces import Conversation, Trace, action_group

FORMAT = 2  # a study that the readers of format 1 would read rightly is still written as that
MANIFEST = "study.json"
_REMEDY = "restore it, or make the study again in a new folder, which reuses the cache"


class Server(BaseModel):
    """Where a model was served. Nothing contacts `url` unless the user names it too."""

    model_config = ConfigDict(frozen=True)

    url: str
    tokenizer: str
    signature: tuple[str, ...] = ()  # greedy continuations of fixed prompts, standing in for the weights
    caveats: tuple[str, ...] = ()  # what the checks could not rule out


class StudiedModel(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    revision: str | None = None
    fingerprint: str | None = None
    dtype: str | None = None
    server: Server | None = None
    adapter: str | None = None
    hooks: str | None = None  # their name

    def is_named(self, name: str) -> bool:
        """For an import, of whose model nothing else is known. Sources leave out the publisher."""
        return Path(name).name.casefold() == Path(self.name).name.casefold()

    @property
    def label(self) -> str:
        """For people. Checkpoints share their base's name, and a folder if one was saved over another."""
        if self.adapter is None:
            return self.name
        return f"{self.name} + {'/'.join(Path(self.adapter).parts[-2:])} {(self.fingerprint or '')[:8]}"


class Settings(BaseModel):
    """Null where an imported source does not say."""

    model_config = ConfigDict(frozen=True)

    system: str | None = None
    template: str | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    embedder: str | None = None
    open_ended: bool = False  # the response has no short answer to box
    template_options: dict[str, JsonValue] = {}
    splitter: str | None = None  # the name of the user's own
    unmarked: bool = False  # the user said that the model has no reasoning markers
    actions: bool = False  # a rollout's answer is the action that it takes
    task: str | None = None  # the inspect_ai task that rollouts play on in. Never loaded from here
    task_fingerprint: str | None = None  # of its code, arguments and sample
    scorer: str | None = None  # the task's score that is the study's outcome
    chat: bool = False  # the trace's "sentences" are whole turns
    # Written only where it is not plain, so that other studies' files are as they were without it.
    reasoning: Literal["plain", "decomposed", "factored"] = Field(
        default="plain", exclude_if=lambda way: way == PLAIN
    )

    @property
    def boxed(self) -> bool:
        """Whether a response has a short answer, which the model can be asked to put in a box."""
        return not (self.open_ended or self.actions)


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = 1
    question: str
    reference: str | None = None
    model: StudiedModel
    settings: Settings
    trace: Trace
    source: dict[str, str] = {}  # for an import: where it came from, and what it said of itself
    problem_id: str | None = None  # as the problem file gives it
    budget: int | None = None  # the most rollouts in all that a run was told to spend
    conversation: Conversation | None = None  # as it was recorded, also after the turn that is studied
    turn: int | None = None  # which of its assistant turns the trace is; null where it comes after them all
    # The release of anchorlab that began the study. 0.1.0 wrote none, and ignores it.
    version: str | None = Field(default=None, exclude_if=lambda version: version is None)

    @property
    def target(self) -> str | None:
        """The answer that counts as success: the reference, or else the trace's own."""
        if self.reference is not None or not (answer := self.trace.answer):
            return self.reference
        return action_group(answer) if self.settings.actions else answer

    @property
    def context(self) -> Conversation | None:
        """What the model had been given when it wrote the trace."""
        return self.conversation and self.conversation.before(self.turn)


def read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST
    try:
        if not file.is_file():  # a pipe or a device would be read for ever
            raise AnchorlabError(f"{folder} is not a study: it has no {MANIFEST}")
        check_size(file, file.stat().st_size, MAX_MANIFEST_BYTES)
        content = json.loads(file.read_bytes())
        if isinstance(content, dict) and isinstance(found := content.get("format"), int) and found > FORMAT:
            raise AnchorlabError(f"{folder} is in study format {found}; this anchorlab reads up to {FORMAT}")
        return Manifest.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise Damaged(f"{file} is damaged: {place}: {problem['msg']}; {_REMEDY}") from error
    except (OSError, ValueError, RecursionError) as error:
        raise Damaged(f"{file} is damaged: {first_line(error)}; {_REMEDY}") from error
