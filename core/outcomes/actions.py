"""Reading the action that a rollout takes, in the place of its answer.

The answer is a line for each call, "(reply)" or "(malformed call)", and its group is the tools' names. It is
null if the rollout is cut off or never closes its reasoning. In a turn that marks no reasoning, a forced
action is never a plain reply, since the call is begun for the model.
"""

from typing import NamedTuple

from ..study import Manifest
from ..traces import Tool, Trace, action_of


class Actions(NamedTuple):
    trace: Trace
    tools: tuple[Tool, ...]

    @classmethod
    def of(cls, manifest: Manifest) -> "Actions | None":
        """None for a study of answers."""
        context = manifest.context
        return cls(manifest.trace, context.tools) if manifest.settings.actions and context else None

    def read(self, response: str) -> str | None:
        return action_of(self.trace.message(response, self.tools))

    def cue(self, prefix: str) -> str:
        """What has the model act at once. Where no reasoning is marked, a call is begun for it."""
        trace = self.trace
        if trace.thinking:
            return trace.markers.closed(prefix, for_reply=False)
        if trace.calls is None or not trace.message(trace.response, self.tools).calls:
            return ""
        gap = trace.calls.gap if prefix.strip() and not prefix.endswith(trace.calls.gap) else ""
        return gap + trace.calls.start.rstrip(" ")
