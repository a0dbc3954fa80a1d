"""The task that the user has named, and the sample of it that a conversation was played in.

A task with a cost limit is refused. A scorer or tool that asks the task's model reaches the subject.
"""

from collections.abc import Callable, Mapping
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

from inspect_ai import Task
from inspect_ai._eval.loader import load_tasks
from inspect_ai._eval.task.util import task_file
from inspect_ai._util.registry import is_registry_object, registry_params
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.model._model import init_active_model
from inspect_ai.scorer._scorer import unique_scorer_name

from ..errors import AnchorlabError, first_line
from ..memo import digest
from ..traces import Conversation
from .identity import Outline, source_of
from .permission import require_inspect
from .stand_in import stand_in

_DECISIVE = (
    *("name", "version", "setup", "solver", "scorer", "cleanup", "sandbox", "approval", "model_roles"),
    *("config", "message_limit", "token_limit", "turn_limit", "time_limit", "working_limit"),
)


@dataclass(frozen=True)
class Environment:
    """One sample of a task."""

    task: Task
    sample: Sample
    scorer: str  # the one whose score is the study's outcome
    fingerprint: str
    outline: Outline


class NamedTask:
    def __init__(self, named: Any, arguments: Mapping[str, Any] = {}, scorer: str | None = None) -> None:
        """`named` is a Task, a function that makes one, or a name such as `inspect eval` takes."""
        require_inspect()
        self.task = task = copy_context().run(_load, named, dict(arguments))
        if task.sample_source is not None:
            raise AnchorlabError(f"the task {task.name} makes its samples as it runs; give it a dataset")
        if task.cost_limit is not None:
            raise AnchorlabError(
                f"the task {task.name} has a cost limit, and replayed turns have no price: give it a limit "
                "on tokens or messages instead"
            )
        self._scorer = _chosen_scorer(task, scorer)
        # A file is read afresh, so its source stands for its data, some of which may differ at every load.
        self._is_file = not (isinstance(named, Task) or callable(named))

    def environment(self, conversation: Conversation | None, sample_id: str | None = None) -> Environment:
        task, sample = self.task, self._sample(conversation, sample_id)
        outline = Outline([getattr(task, name) for name in _DECISIVE], data=not self._is_file)
        arguments = registry_params(task) if is_registry_object(task) else {}
        settings = [task.name, task.version, task.config, sample, arguments if self._is_file else None]
        source = source_of(task_file(task) or "") if self._is_file else None
        fingerprint = digest([outline.digest, Outline(settings, data=True).digest, source])[:16]
        return Environment(task, sample, self._scorer, fingerprint, outline)

    def _sample(self, conversation: Conversation | None, sample_id: str | None) -> Sample:
        samples = [
            sample if sample.id is not None else sample.model_copy(update={"id": number})
            for number, sample in enumerate(self.task.dataset, 1)  # as inspect_ai numbers them
        ]
        logged = conversation.sample if conversation else None
        wanted = str(logged.id) if logged else sample_id
        by_id = [sample for sample in samples if str(sample.id) == wanted]
        if wanted is not None and not logged:
            found, sought = by_id, f"the id {wanted}"
        elif conversation is None:
            found, sought = samples, "to choose from"
        else:
            # The id comes first, but a shuffled dataset without ids of its own is numbered anew each time.
            asked = _asked_in(conversation)
            found = _asking(asked, by_id) or _asking(asked, samples) or by_id
            sought = f"the id {wanted} or " * bool(logged) + f"the input {' '.join(asked)[:60]!r}"
        if len(found) == 1:
            return found[0]
        if not found:
            raise AnchorlabError(
                f"no sample of the task {self.task.name} has {sought}: name the task, with the arguments, "
                "that the conversation was played in"
            )
        ids = ", ".join(str(sample.id) for sample in found[:8]) + ", …" * (len(found) > 8)
        raise AnchorlabError(
            f"{len(found)} samples of the task {self.task.name} fit ({ids}): give --sample ID"
        )


def _load(named: Any, arguments: dict[str, Any]) -> Task:
    if isinstance(named, Task):
        if arguments:
            raise AnchorlabError("a Task that is already made takes no arguments: pass them to its function")
        return named
    init_active_model(stand_in(), GenerateConfig())  # a task may ask for the model while it is being made
    make: Callable[[], list[Any]] = (
        (lambda: [named(**arguments)]) if callable(named) else (lambda: load_tasks([str(named)], arguments))
    )
    shown = getattr(named, "__name__", named)
    if not str(named).strip():  # inspect_ai would load every task below this folder
        raise AnchorlabError("the task's name is empty: give FILE.py, FILE.py@NAME or PACKAGE/NAME")
    try:
        tasks = make()
    except Exception as error:  # the user's own code
        raise AnchorlabError(
            f"cannot load the task {shown}: {type(error).__name__}: {first_line(error)}"
        ) from error
    if len(tasks) > 1:
        names = ", ".join(task.name for task in tasks)
        raise AnchorlabError(f"{shown} holds {len(tasks)} tasks ({names[:200]}): name one, as FILE.py@NAME")
    if not (tasks and isinstance(tasks[0], Task)):
        raise AnchorlabError(
            f"{shown} gives no inspect_ai task: name a file that has a @task, FILE.py@NAME or PACKAGE/NAME"
        )
    if unused := set(arguments) - set(registry_params(tasks[0]) if not callable(named) else arguments):
        raise AnchorlabError(f"the task {tasks[0].name} has no argument {min(unused)!r}")
    return tasks[0]


def _chosen_scorer(task: Task, chosen: str | None) -> str:
    names: list[str] = []
    for scorer in task.scorer or ():
        names.append(unique_scorer_name(scorer, names))
    if not names:
        raise AnchorlabError(f"the task {task.name} has no scorer, and its score is the outcome: give it one")
    if chosen is not None and not any(f"{chosen}.".startswith(f"{name}.") for name in names):
        raise AnchorlabError(f"the task {task.name} has no scorer {chosen!r}: it has {', '.join(names)}")
    return chosen or names[0]


def _asked_in(conversation: Conversation) -> list[str]:
    return [message.content.strip() for message in conversation.messages if message.role == "user"]


def _asking(asked: list[str], samples: list[Sample]) -> list[Sample]:
    """Those whose input the user's messages begin with, or else hold, since a solver may wrap it."""
    inputs = [
        [sample.input.strip()]
        if isinstance(sample.input, str)
        else [message.text.strip() for message in sample.input if message.role == "user"]
        for sample in samples
    ]
    pairs = list(zip(samples, inputs, strict=True))
    if same := [sample for sample, texts in pairs if texts == asked[: len(texts)]]:
        return same
    whole = "\n".join(asked)
    inside = [(sample, len("".join(texts))) for sample, texts in pairs if all(t in whole for t in texts)]
    longest = max((length for _, length in inside), default=0)
    return [sample for sample, length in inside if length == longest]
