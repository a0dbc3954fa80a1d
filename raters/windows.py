"""Labelling by an LLM: the trace is cut into windows, each shown with its context.

A call labels up to 20 sentences. It also shows the question, the first three sentences, about 5,000
characters before the window and two sentences after it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from .prompts import Failure, Prompt
from .taxonomy import Taxonomy

WINDOW = 20
_OPENING, _AFTER = 3, 2  # sentences: later ones refer to the setup from any distance
# In characters. They keep a prompt's size bounded when a model rambles or loops without a full stop.
_BEFORE_BUDGET, _CONTEXT_SENTENCE, _OWN_SENTENCE, _QUESTION = 5_000, 400, 1_500, 8_000
_ENTRY_OVERHEAD = 24

_INSTRUCTIONS = """A language model reasoned about `question`, and its reasoning was cut into numbered \
sentences. Describe the role of every sentence in `to_label`. Those in `before` and `after` are \
context only.

Give one record for each sentence of `to_label`, in order, with:
- index: the sentence's number.
- category: the one below that best describes what the sentence does. Whether it is correct does not matter.
- depends_on: the numbers of the earlier sentences whose content it directly uses; empty if there are none.
- summary: what it does, in at most eight words.

Categories:
{categories}"""


@dataclass(frozen=True)
class Label:
    category: str
    depends_on: list[int]
    summary: str | None


class Windows:
    """The prompts for one trace, and the way back from their replies to one label per sentence."""

    def __init__(self, sentences: Sequence[str], question: str, taxonomy: Taxonomy) -> None:
        count = len(sentences)
        # All windows are one size, so that one schema can demand the exact number of records.
        # The last reaches back over the one before it to fill up.
        size = ceil(count / ceil(count / WINDOW)) if count else 1
        starts = [min(start, count - size) for start in range(0, count, size)]
        self._spans = [range(start, start + size) for start in starts]
        self.schema = _schema(taxonomy, size)
        listed = (
            f"- {c.name}: {c.description}" if c.description else f"- {c.name}" for c in taxonomy.categories
        )
        instructions = _INSTRUCTIONS.format(categories="\n".join(listed))
        self.prompts = [
            Prompt(instructions, _data(sentences, question, span), partial(_covers, span))
            for span in self._spans
        ]

    def labels(self, replies: Sequence[Any]) -> list[Label | Failure]:
        found: dict[int, Label | Failure] = {}
        for span, prompt, reply in zip(self._spans, self.prompts, replies, strict=True):
            if isinstance(reply, Failure):
                found |= {index: reply for index in span if index not in found}
                continue
            shown = {*span, *(entry["index"] for entry in prompt.data["before"])}
            for record in reply.labels:
                if not isinstance(found.get(record.index), Label):
                    # A link to a later or unseen sentence is a guess, but no reason to lose the category.
                    earlier = sorted(index for index in shown & {*record.depends_on} if index < record.index)
                    found[record.index] = Label(record.category, earlier, record.summary.strip() or None)
        return [found[index] for index in range(len(found))]


def _schema(taxonomy: Taxonomy, size: int) -> type[BaseModel]:
    literal: Any = Literal
    record: Any = create_model(
        "SentenceLabel", index=int, category=literal[taxonomy.names], depends_on=list[int], summary=str
    )
    return create_model("SentenceLabels", labels=(list[record], Field(min_length=size, max_length=size)))


def _covers(span: range, reply: Any) -> None:
    if sorted(record.index for record in reply.labels) != list(span):
        raise ValueError(f"give exactly one record for each index from {span[0]} to {span[-1]}")


def _data(sentences: Sequence[str], question: str, span: range) -> dict[str, Any]:
    def numbered(indices: Sequence[int], limit: int) -> list[dict[str, Any]]:
        return [{"index": index, "text": _shortened(sentences[index], limit)} for index in indices]

    first, budget = span.start, _BEFORE_BUDGET
    while first and budget > 0:
        first -= 1
        budget -= min(len(sentences[first]), _CONTEXT_SENTENCE) + _ENTRY_OVERHEAD
    return {
        "question": _shortened(question, _QUESTION),
        "before": numbered([*range(min(_OPENING, first)), *range(first, span.start)], _CONTEXT_SENTENCE),
        "to_label": numbered(span, _OWN_SENTENCE),
        "after": numbered(range(span.stop, min(span.stop + _AFTER, len(sentences))), _CONTEXT_SENTENCE),
    }


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"
