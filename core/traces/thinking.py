"""Where the reasoning lies in a response, in the markers of the model that wrote it."""

import re
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

# Brought traces are read into these, whatever markers they came in, and then put into the subject's.
OPEN, CLOSE = "<think>", "</think>"

TAG = re.compile(r"<[^<>\s]{1,60}>|\[/?[A-Z_]{2,30}\]|◁[^◁▷\s]{1,30}▷")


class Markers(BaseModel):
    """What a model writes around its reasoning and its reply, whitespace included.

    The defaults are those of every study that records none.
    """

    model_config = ConfigDict(frozen=True)

    opening: str = f"{OPEN}\n"
    closing: str = f"\n{CLOSE}\n\n"  # all that lies between the reasoning and the reply
    direct: str = ""  # what begins a reply that no reasoning precedes
    ending: str = ""  # what ends a reply, before the token that ends the turn
    call: str = ""  # what begins a tool call, and so ends the text of a turn that marks no reasoning

    @model_validator(mode="after")
    def _visible(self) -> Self:
        if not (self.opening.strip() and self.closing.strip()):
            raise ValueError("a reasoning marker is blank")
        return self

    @property
    def open(self) -> str:
        return self.opening.strip()

    @property
    def close(self) -> str:
        """What ends the reasoning, whether a reply or a tool call comes next."""
        tag = TAG.match(closing := self.closing.strip())
        return tag[0] if tag else closing

    @property
    def reply(self) -> str:
        """What follows `close` when a reply comes next."""
        return self.closing.partition(self.close)[2]

    @property
    def are_think_tags(self) -> bool:
        return (self.open, self.closing.strip(), self.direct) == (OPEN, CLOSE, "")

    def opened_by(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.open)

    def closed_by(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.closing.strip())

    def open_in(self, response: str) -> bool:
        return response.lstrip().startswith(self.open)

    def thinking(self, prompt: str, response: str) -> bool:
        """R1-Distill's template opens the reasoning in the prompt; Qwen3 and SmolLM3 do so themselves."""
        return self.opened_by(prompt) or self.open_in(response)

    def written_in(self, prompt: str, response: str) -> "Markers":
        """These, or think tags: a fine-tuned model may have left its template's markers behind."""
        return THINK if THINK.open_in(response) and not self.thinking(prompt, response) else self

    def span(self, prompt: str, response: str) -> tuple[int, int]:
        """The text inside the markers, or the whole reply of a model that wrote none."""
        if not self.thinking(prompt, response):
            start = len(self.direct) if response.startswith(self.direct) else 0
            return start, max(start, len(self._until_call(response)))
        start = response.index(self.open) + len(self.open) if self.open_in(response) else 0
        end = response.find(self.close, start)
        # Newlines after the opening marker belong to it, as they do in the templates.
        start = len(response) - len(response[start:].lstrip("\n"))
        return start, len(response) if end < 0 else end

    def reasoning_of(self, rollout: str) -> str:
        return self._until_call(rollout.partition(self.close)[0])

    def _until_call(self, text: str) -> str:
        return (text.partition(self.call)[0] if self.call else text).removesuffix(self.ending)

    def after(self, response: str, thinking: bool) -> str:
        """All that follows the reasoning: nothing while it is still open."""
        return response.partition(self.close)[2] if thinking or self.open_in(response) else response

    def reply_of(self, response: str, thinking: bool) -> str:
        """What the user is shown. Channels may hold more reasoning or a preamble before it."""
        rest = self.after(response, thinking)
        if header := self.reply.strip():
            rest = rest.rpartition(header)[2].partition(self.open)[0]
        return rest.removeprefix(self.direct).removesuffix(self.ending)

    def closed(self, reasoning: str, for_reply: bool = True) -> str:
        """What ends the reasoning after this much of it. Unless `for_reply`, a tool call may come next."""
        closing = (
            self.closing if for_reply or not self.reply.strip() else self.closing.removesuffix(self.reply)
        )
        return closing.lstrip("\n") if reasoning.endswith("\n") or not reasoning else closing

    def fit(self, prompt: str, response: str) -> str:
        """A brought trace in think tags, rewritten so that with the prompt it opens these markers once."""
        if not self.are_think_tags and not self.open_in(response):
            if THINK.open_in(response) or CLOSE in response:
                reasoning, closed, reply = response.strip().removeprefix(OPEN).partition(CLOSE)
                response = self.opening + reasoning.strip() + (self.closing + reply.strip()) * bool(closed)
            elif not self.opened_by(prompt):
                return self.direct + response
        if self.open_in(response) and self.opened_by(prompt):
            return response.lstrip().removeprefix(self.open).lstrip("\n")
        if not self.thinking(prompt, response) and self.close in response:
            return self.opening + response
        return response


THINK = Markers()
