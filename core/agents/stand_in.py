"""The model that a task is given. It passes every call on to the episode that makes it."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import NamedTuple
from uuid import uuid4

from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelAPI, ModelOutput, get_model, modelapi
from inspect_ai.tool import ToolChoice, ToolInfo

from ..limits import MAX_ROLLOUTS


class Call(NamedTuple):
    messages: list[ChatMessage]
    tools: list[ToolInfo]
    tool_choice: ToolChoice
    config: GenerateConfig


answering: ContextVar[Callable[[Call], Awaitable[ModelOutput]]] = ContextVar("answering")


@modelapi(name="anchorlab")
class _StandIn(ModelAPI):
    def __init__(self, model_name: str, base_url: None, api_key: None, config: GenerateConfig) -> None:
        super().__init__(model_name, config=config)

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        return await answering.get()(Call(input, tools, tool_choice, config))

    def max_connections(self) -> int:
        return MAX_ROLLOUTS

    def tool_result_images(self) -> bool:  # the subject's own provider decides where they go
        return True

    def tool_result_documents(self) -> bool:
        return True


def stand_in() -> Model:
    """Under a new name each time, or inspect_ai's own cache could give one episode another's turn."""
    config = GenerateConfig(adaptive_connections=False)
    return get_model(f"anchorlab/{uuid4().hex}", config=config, memoize=False)
