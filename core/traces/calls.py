"""How a model writes tool calls. A format is plain strings, so that a study can store it."""

import re
from collections.abc import Sequence

from .call_layout import CallLayout
from .call_reading import MARKER, CallReader
from .conversation import Tool, ToolCall


class CallFormat(CallLayout):
    """`read` and `write` are each other's inverse."""

    @property
    def start(self) -> str:
        """The text that begins a call, up to the tool's name."""
        return self.lead("")

    @property
    def tokens(self) -> tuple[str, ...]:
        """The markers that must reach us for calls to be read."""
        sample = self.write("text", [ToolCall(name="name", arguments={"key": "value"})] * 2)
        found = MARKER.findall(sample)
        return tuple(dict.fromkeys(each for each in found if not re.search(r"[=\"](name|key)\b", each)))

    def lead(self, content: str) -> str:
        """A turn that says `content` and then calls a tool, up to the tool's name."""
        name = "placeholder" + "x" * len(content)
        return self.write(content, [ToolCall(name=name)]).partition(name)[0]

    def read(self, text: str, tools: Sequence[Tool] = ()) -> tuple[str, tuple[ToolCall, ...]]:
        """The plain reply and the calls in what follows the reasoning's closing marker."""
        return CallReader(self, tools).read(text)
