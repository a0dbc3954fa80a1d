"""Plain Python functions as an inspect_ai task.

An exception in a tool ends the episode as an error, so a tool should return what the model is to read.
"""

import asyncio
import inspect
import json
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, get_type_hints

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolDef

from ..errors import AnchorlabError, first_line
from ..functions import name_of
from .messages import read_messages

Function = Callable[..., Any]


def wrapped_task(
    prompt: str,
    tools: Sequence[Function],
    score: Function,
    initial: Any,
    system: str | None,
    name: str | None,
    message_limit: int,
) -> Task:
    if not (isinstance(tools, Sequence) and all(map(callable, [*tools, score]))):
        raise AnchorlabError("a task is made of a list of functions as its tools, and a function that scores")
    if len({name_of(tool) for tool in tools} - {"<lambda>"}) < len(tools):
        raise AnchorlabError("each tool needs a name of its own, so write it with def")
    if unknown := set(inspect.signature(score).parameters) - {"state", "messages"}:
        raise AnchorlabError(
            f"a scoring function takes `state`, `messages` or both, and not `{min(unknown)}`"
        )
    for tool in tools:
        _tool(tool, None)  # a bad one fails here, and not in every episode
    worlds: dict[str, Any] = {}  # by episode

    @solver(name="play")
    def play() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            world = worlds[state.uuid] = initial() if callable(initial) else deepcopy(initial)
            state.tools = [_tool(tool, world) for tool in tools]
            return await generate(state)

        return solve

    @scorer(metrics=[mean()], name=name_of(score).replace("<lambda>", "score"))
    def judge() -> Scorer:
        async def scored(state: TaskState, target: Target) -> Score:
            offered = {"state": worlds[state.uuid], "messages": read_messages(state.messages)}
            value = await _call(score, {key: offered[key] for key in inspect.signature(score).parameters})
            value = value.item() if hasattr(value, "item") else value  # numpy's
            return Score(value=float("nan") if value is None else value)

        return scored

    async def forget(state: TaskState) -> None:
        worlds.pop(state.uuid, None)

    messages: list[ChatMessage] = [ChatMessageSystem(content=system)] if system else []
    sample = Sample(input=[*messages, ChatMessageUser(content=prompt)], id=1)
    return Task(
        [sample], solver=play(), scorer=judge(), cleanup=forget, message_limit=message_limit, name=name
    )


def _tool(function: Function, world: Any) -> Tool:
    signature = inspect.signature(function)
    own = {"state": world} if "state" in signature.parameters else {}
    shown = [each for each in signature.parameters.values() if each.name != "state"]

    async def execute(**arguments: Any) -> str:
        result = await _call(function, arguments | own)
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)

    try:
        hints = get_type_hints(function)
        vars(execute)["__signature__"] = signature.replace(parameters=shown)
        execute.__annotations__ = {each.name: hints.get(each.name, Any) for each in shown}
        execute.__name__, execute.__doc__ = name_of(function), inspect.getdoc(function) or name_of(function)
        tool = ToolDef(execute, parallel=False)
    except (NameError, TypeError, ValueError) as error:
        raise AnchorlabError(f"{name_of(function)} cannot be a tool: {first_line(error)}") from error
    tool.description = tool.description or name_of(function)
    for name, parameter in tool.parameters.properties.items():
        parameter.description = parameter.description or name  # inspect_ai insists on one
    return tool.as_tool()


async def _call(function: Function, arguments: dict[str, Any]) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(**arguments)
    return await asyncio.to_thread(function, **arguments)  # a slow tool holds up no other episode
