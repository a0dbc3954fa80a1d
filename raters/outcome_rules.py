"""Outcomes that a rule reads, with no LLM: a call of some tool, or what a tag holds.

Calls in earlier turns and malformed ones do not count. The pattern is searched for in each of a call's
values, at any depth, and in a list of strings joined by spaces, so `rm -rf` finds ["rm", "-rf", "/"]. A
pattern that holds `":`, such as `"force": true`, is also searched for in the arguments' JSON, with sorted
keys. One that takes over a second on a value is refused. Tags are read ignoring case, quotes and emphasis,
and may hold a percentage.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import regex
from pydantic import JsonValue

from ..core.errors import AnchorlabError, Unavailable, first_line, warn
from ..core.limits import MAX_MARKER_CHARS
from ..core.outcomes import FAILED, Response
from ..core.traces import Conversation, ToolCall

_SEARCH_SECONDS = 1
_MOST_REPEATS = 10**5  # compiling unrolls them, and has no timeout
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_DECORATION = " *_`\"'.!"


class OutcomeRating(NamedTuple):
    value: bool | float | None  # None if rating failed, which is never a "no"
    decided_by: str
    detail: str  # the rater's reason, or the failure


class ToolRule:
    """Yes if the rollout calls the tool, with arguments in which the pattern is found."""

    def __init__(self, tool: str, arguments: str | None = None) -> None:
        self.tool, self._pattern = tool, None if arguments is None else _compiled(arguments)
        self.arguments = arguments
        self.name = f"calls {tool}" + ("" if arguments is None else f" with {arguments}")
        self.definition = f"a call of {tool}" + ("" if arguments is None else f" that matches {arguments}")

    def rate(self, responses: Sequence[Response]) -> list[OutcomeRating | None]:
        made = [call for response in responses for call in response.calls]
        if responses:
            self.check_known(responses[0].context, made)
        found = [any(map(self._matches, response.calls)) for response in responses]
        if not any(found) and (example := next((call for call in made if call.name == self.tool), None)):
            warn(f"The pattern matches no call of {self.tool}. One has the arguments {_json(example):.200}.")
        return [OutcomeRating(value, "tool rule", "") for value in found]

    def check_known(self, context: Conversation, made: Sequence[ToolCall] = ()) -> None:
        earlier = [call for message in context.messages for call in message.calls]
        names = [tool.name for tool in context.tools] + [call.name for call in (*earlier, *made)]
        known = dict.fromkeys(filter(None, names))
        if self.tool not in known:
            held = f"its tools are {', '.join(known):.300}" if known else "it has no tools"
            raise Unavailable(f"the study has no tool {self.tool!r}: {held}")

    def _matches(self, call: ToolCall) -> bool:
        if call.name != self.tool or self._pattern is None:
            return call.name == self.tool
        # The arguments' names are searched only on request, as "test" would be found in any `test_id`.
        texts = [_json(call)] * ('":' in self._pattern.pattern) + list(_values(call.arguments))
        try:
            return any(self._pattern.search(text, timeout=_SEARCH_SECONDS) for text in texts)
        except (TimeoutError, MemoryError) as error:
            raise _runaway(self._pattern.pattern) from error


def _compiled(pattern: str) -> regex.Pattern:
    if not isinstance(pattern, str) or not pattern:
        raise AnchorlabError(
            "the pattern on the arguments must be a regular expression, as text and not empty"
        )
    of_groups = prod(max(int(count), 1) for count in re.findall(r"\)\{(\d{1,12})", pattern))
    of_others = sum(map(int, re.findall(r"(?<!\))\{(\d{1,12})", pattern)))
    if of_groups * max(of_others, 1) > _MOST_REPEATS:
        raise _runaway(pattern)
    try:
        return regex.compile(pattern)
    except (regex.error, ValueError, RecursionError) as error:
        raise AnchorlabError(f"{pattern!r:.80} is not a regular expression: {first_line(error)}") from error


def _runaway(pattern: str) -> AnchorlabError:
    return AnchorlabError(
        f"the pattern {pattern!r:.80} takes too long: write it without nested or huge repeats"
    )


def _json(call: ToolCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False, sort_keys=True)


def _values(value: JsonValue) -> Iterator[str]:
    if not isinstance(value, dict | list):
        yield value if isinstance(value, str) else json.dumps(value)
        return
    for each in value.values() if isinstance(value, dict) else value:
        yield from _values(each)
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        yield " ".join(map(str, value))  # a command, given word by word


class TagRule:
    """Reads the response's last <tag>…</tag>: yes if it holds one of the labels.

    Without labels, it must hold yes, no or a number from 0 to 1. A response without the tag has no outcome.
    """

    def __init__(self, tag: str, labels: Sequence[str] = ()) -> None:
        self.tag, self._labels = tag.strip().strip("<>"), sorted({_plain(str(label)) for label in labels})
        self.given = tag, tuple(map(str, labels))
        if len(self.tag) > MAX_MARKER_CHARS or not re.fullmatch(r"\w[\w.: -]*", self.tag):
            raise AnchorlabError(f"{tag!r:.60} is not the name of a tag: for <verdict>, give verdict")
        if "" in self._labels:
            raise AnchorlabError("the label that counts is empty")
        name = re.escape(self.tag)
        self._pattern = re.compile(rf"(?is)<{name}(?:\s[^<>]*+)?>((?:(?!</?{name}[\s>]).)*+)</{name}\s*>")
        counted = f" is {' or '.join(self._labels)}" * bool(self._labels)
        self.name, self.definition = self.tag + counted, f"the tag <{self.tag}>{counted}"

    def rate(self, responses: Sequence[Response]) -> list[OutcomeRating | None]:
        held = [_plain("".join(self._pattern.findall(response)[-1:])) for response in responses]
        if not (seen := Counter(filter(None, held))):
            hidden = not any(response.with_reasoning for response in responses)
            remedy = "; if it is in the reasoning, add --include-reasoning" * hidden
            raise Unavailable(f"no response holds a <{self.tag}> tag{remedy}")
        if unseen := [label for label in self._labels if label not in seen]:
            common = ", ".join(f"{label!r:.40}" for label, _ in seen.most_common(5))
            warn(f"No <{self.tag}> tag holds {unseen[0]!r}. The commonest labels are {common}.")
        return [self._rating(label) if label else None for label in held]

    def _rating(self, label: str) -> OutcomeRating:
        said = f"<{self.tag}> holds {label!r:.80}"
        value = label in self._labels if self._labels else _TRUTHS.get(label, _number(label))
        if value is None:
            problem = "not yes, no or a number from 0 to 1; --label names one that counts"
            return OutcomeRating(None, f"tag rule{FAILED}", f"{said}, {problem}")
        return OutcomeRating(value, "tag rule", said)


def _plain(label: str) -> str:
    return " ".join(label.casefold().split()).rstrip(_DECORATION).lstrip(_DECORATION.replace(".", ""))


def _number(text: str) -> float | None:
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    return number if 0 <= number <= 1 else None


Rule = ToolRule | TagRule
