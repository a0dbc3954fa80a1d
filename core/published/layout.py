"""Where a trace lies in the authors' folders: MODEL/[temperature_T_top_p_P/]SOLUTION/PROBLEM."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

TRACE_FILES = {"base_solution.json", "problem.json", "scenario.json", "chunks.json", "chunks_labeled.json"}
USUAL_SAMPLING = "temperature_0.6_top_p_0.95"
SOLUTION = "_base_solution"
_FORCED = "_forced_answer"
_SAMPLING = re.compile(r"temperature_(\d+(?:\.\d+)?)_top_p_(\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Place:
    """A trace's folder. Copied out of the layout, it has no model or solution."""

    folder: PurePosixPath

    @property
    def is_side_run(self) -> bool:
        """Forced answers are read with their trace, and the authors' sanity runs not at all."""
        return self.folder.parent.name.endswith((_FORCED, f"{SOLUTION}_sanity"))

    @property
    def forced_folder(self) -> PurePosixPath:
        return self.folder.parent.parent / (self.folder.parent.name + _FORCED) / self.folder.name

    @property
    def solution(self) -> str | None:
        name = self.folder.parent.name
        return name.removesuffix(SOLUTION) if name.endswith(SOLUTION) else None

    @property
    def sampling(self) -> tuple[float, float] | None:
        found = _SAMPLING.fullmatch(self.folder.parent.parent.name)
        return (float(found[1]), float(found[2])) if found else None

    @property
    def model(self) -> str | None:
        above = self.folder.parent.parent
        return ((above.parent if self.sampling else above).name or None) if self.solution else None

    @property
    def name(self) -> PurePosixPath:
        """Where its study goes. The website and the dataset agree on it."""
        sampling = self.folder.parent.parent.name if self.sampling else None
        parts = [
            self.model,
            sampling != USUAL_SAMPLING and sampling,
            self.solution and self.folder.parent.name,
        ]
        return PurePosixPath(*(part for part in parts if part), self.folder.name or "trace")


Read = Callable[[PurePosixPath], bytes | None]  # a file's content, or None if there is no such file


class Found(NamedTuple):
    place: Place
    files: Callable[[], AbstractContextManager[Read]]
    names: Sequence[str] = ()  # of the files in its folder


@dataclass(frozen=True)
class Choice:
    """Which traces to import. An empty collection means all."""

    problems: Collection[str] = ()
    models: Collection[str] = ()
    solutions: Collection[str] = ()

    def admits(self, place: Place) -> bool:
        name = place.folder.name
        return (
            not place.is_side_run
            and (not self.problems or name in self.problems or name.rpartition("_")[2] in self.problems)
            and (not self.models or place.model in self.models)
            and (not self.solutions or place.solution in self.solutions)
        )
