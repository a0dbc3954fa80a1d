"""One trace's files, as checked records."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from ..errors import AnchorlabError
from ..limits import MAX_SENTENCES
from ..traces import THINK, Sentence
from .layout import Place, Read
from .text import split

T = TypeVar("T")
_MOST_SKIPPED = 2000  # characters of the solution that the chunks may leave out at one place

# Forks with yes/no questions store booleans.
Answer = Annotated[
    str | None, BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)
]


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Solution(_Record):
    model_config = ConfigDict(extra="allow")  # a fork's own fields

    prompt: str
    solution: str
    answer: Answer = None
    is_correct: bool | None = None
    contains_blackmail: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_whole_text(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and "solution" not in fields:
            prompt, whole = fields.get("prompt"), fields.get("full_cot")
            if isinstance(prompt, str) and isinstance(whole, str) and whole.startswith(prompt):
                return fields | {"solution": whole.removeprefix(prompt)}
        return fields


class Chunks(_Record):
    chunks: list[str]


class Labelled(_Record):
    model_config = ConfigDict(extra="allow")  # the scores, whose names differ between releases

    chunk: str
    chunk_idx: int
    function_tags: list[str] = []
    depends_on: list[str | None] | None = None
    summary: str | None = None


class Rollout(_Record):
    """A failed call has `error` and no `rollout`."""

    model_config = ConfigDict(extra="allow")  # so that what goes unread can be named

    error: Any = None
    rollout: str | None = None
    prefix_without_chunk: str | None = None
    chunk_resampled: str | None = None
    answer: Answer = None
    is_correct: bool | None = None


class Impact(_Record):
    target_chunk_idx: int
    importance_score: float | None


class Impacts(_Record):
    source_chunk_idx: int
    target_impacts: list[Impact]


Replacements = dict[Annotated[int, Field(ge=0)], list[str | None]]
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class TraceFiles:
    def __init__(self, place: Place, read: Read, names: Sequence[str] = ()) -> None:
        """`names` are those of the files in the trace's folder."""
        self.place, self._read, self.names = place, read, names

    def load(self, name: str, shape: type[T], folder: PurePosixPath | None = None) -> T | None:
        content = self._read((folder or self.place.folder) / name)
        try:
            return (
                None
                if content is None
                else _adapter(shape).validate_json(content.removeprefix(b"\xef\xbb\xbf"))
            )
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
            where = "".join(f"{part}: " for part in problem["loc"])
            raise AnchorlabError(f"{'forced ' * bool(folder)}{name}: {where}{problem['msg']}") from error

    @cached_property
    def solution(self) -> Solution:
        if found := self.load("base_solution.json", Solution):
            return found
        raise AnchorlabError("base_solution.json is missing")

    @cached_property
    def labelled(self) -> list[Labelled]:
        return sorted(self.load("chunks_labeled.json", list[Labelled]) or [], key=lambda row: row.chunk_idx)

    @cached_property
    def chunks(self) -> list[str]:
        listed, labelled = self.load("chunks.json", Chunks), self.labelled
        if listed:
            chunks = listed.chunks
        elif labelled:
            chunks = _without_gaps(labelled, self.solution)
        else:
            start, end = THINK.span(self.solution.prompt, self.solution.solution)
            chunks = split(self.solution.solution[start:end])
        if not 0 < len(chunks) <= MAX_SENTENCES:
            raise AnchorlabError(
                f"it has {len(chunks):,} sentences; between 1 and {MAX_SENTENCES:,} are allowed"
            )
        for row in labelled:
            if not (0 <= row.chunk_idx < len(chunks) and same_text(row.chunk, chunks[row.chunk_idx])):
                raise AnchorlabError(
                    f"chunks_labeled.json: chunk {row.chunk_idx} is not the trace's sentence there"
                )
        return chunks

    def rollouts(self, cut: int, forced: bool) -> list[Rollout] | None:
        return self.load(
            f"chunk_{cut}/solutions.json", list[Rollout], self.place.forced_folder if forced else None
        )


def same_text(first: str, second: str) -> bool:
    return "".join(first.split()) == "".join(second.split())


def align(chunks: Sequence[str], response: str) -> tuple[Sentence, ...]:
    spans = _locate(chunks, response)
    # As in our own traces, spaces go with the sentence after them and line breaks with the one before.
    cuts = [*(len(response[:start].rstrip(" \t")) for start, _ in spans), spans[-1][1]]
    return tuple(Sentence(start=start, end=end) for start, end in pairwise(cuts))


def _locate(chunks: Sequence[str], response: str) -> list[tuple[int, int]]:
    """Finds the chunks in order. Their whitespace is not the response's, as short ones were joined."""
    offsets = [offset for offset, char in enumerate(response) if not char.isspace()]
    dense, spans, at = "".join(response.split()), [], 0
    for index, chunk in enumerate("".join(chunk.split()) for chunk in chunks):
        start = dense.find(chunk, at, at + len(chunk) + _MOST_SKIPPED)
        if start < 0 or not chunk:
            raise AnchorlabError(f"chunk {index} is not in the solution")
        at = start + len(chunk)
        spans.append((offsets[start], offsets[at - 1] + 1))
    return spans


def _without_gaps(labelled: list[Labelled], solution: Solution) -> list[str]:
    """A sentence that the labelled list skips keeps its number, which the other files use."""
    response = solution.solution
    chunks: list[str] = []
    end = THINK.span(solution.prompt, response)[0]
    for row, span in zip(labelled, _locate([row.chunk for row in labelled], response), strict=True):
        if row.chunk_idx > len(chunks):
            skipped = response[end : span[0]].strip()
            chunks += [skipped] if row.chunk_idx == len(chunks) + 1 else split(skipped)
        chunks.append(row.chunk)
        end = span[1]
    return chunks
