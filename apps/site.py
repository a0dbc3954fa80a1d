"""The folder that the app shows, and whether it may change it. Pages reach studies only through here."""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from .._study import Study
from ..core.errors import AnchorlabError
from ..core.memo import digest, memo_folder
from ..core.outcomes import OUTCOMES, outcome_name, outcome_names, trace_is_correct
from ..core.study import MANIFEST, Study as Folder, find_studies, setup
from .examples import FOLDER as EXAMPLES
from .opened import Opened
from .salvage import Salvaged
from .titles import title_of

Stamp = tuple[tuple[str, int, int], ...]  # changes whenever one of a study's files does


@dataclass(frozen=True)
class Entry:
    """A study as the pickers and the home page list it. A broken one has only a name and an error."""

    name: str
    model: str = "(unreadable)"
    problem: str = ""
    solution: str = ""
    sentences: int = 0
    whole_turns: bool = False  # they stand in the place of sentences
    rollouts: int = 0
    tables: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    setup: str = ""  # the same for studies that may be pooled
    question: str = ""
    error: str | None = None


@dataclass(frozen=True)
class Site:
    folder: Path
    read_only: bool = False
    base_url: str = ""  # the path that a reverse proxy serves it under
    examples: bool = False  # whether the shipped studies follow the folder's own

    def names(self) -> dict[str, Path]:
        """A name from a URL is only ever looked up here, never made into a path."""
        paths = [path for path in find_studies(self.folder) if not (self.read_only and self._leads_out(path))]
        names = {
            path.name if path == self.folder else path.relative_to(self.folder).as_posix(): path
            for path in paths
        }
        for path in find_studies(EXAMPLES) if self.examples else []:
            names.setdefault(f"examples/{path.name}", path)  # the user's own copy takes its place
        return names

    def name_of(self, path: Path) -> str | None:
        """Of one of the folder's own studies."""
        if not (path.is_relative_to(self.folder) and (path / MANIFEST).exists()):
            return None
        return path.name if path == self.folder else path.relative_to(self.folder).as_posix()

    def is_example(self, path: Path) -> bool:
        return self.examples and path.parent == EXAMPLES

    def can_change(self, study: Folder) -> bool:
        return not (self.read_only or self.is_example(study.path) or faults(study))

    def peers(self, path: Path | None = None) -> dict[Path, Entry]:
        """What may be pooled with a study, or else with the first. Examples never enter a user's figures."""
        names = self.names()
        kind = self.is_example(path or next(iter(names.values()), self.folder))
        return {
            other: _entry(name, other, _stamp(other))
            for name, other in names.items()
            if self.is_example(other) == kind
        }

    def entries(self, limit: int | None = None) -> list[Entry]:
        """Only the first `limit` studies are read."""
        return [_entry(name, path, _stamp(path)) for name, path in islice(self.names().items(), limit)]

    def open(self, name: str) -> Opened:
        """Shared between visitors, until its files change."""
        if (path := self.names().get(name)) is None:
            raise AnchorlabError(f"there is no study named {name!r} here")
        return _open(name, path, _stamp(path))

    def stamp(self) -> tuple[Stamp, ...]:
        return tuple(map(_stamp, self.names().values()))

    def explain(self, error: Exception | str) -> str:
        """Visitors need not learn where the server keeps its files."""
        said = re.sub(rf"{re.escape(str(self.uploads))}/\w+/", "", str(error))
        return said.replace(f"{self.folder}/", "").replace(str(self.folder), "this folder")

    @property
    def uploads(self) -> Path:
        return memo_folder(None) / "app" / "uploads"

    @property
    def home_of_new(self) -> Path:
        """Studies cannot nest, so an app opened on one study puts new ones beside it."""
        return self.folder.parent if (self.folder / MANIFEST).exists() else self.folder

    def _leads_out(self, study: Path) -> bool:
        links = (Path(file) for file in os.scandir(study) if file.is_symlink())  # find_studies follows none
        return any(not link.resolve().is_relative_to(self.folder) for link in links)


# Notebooks take no arguments. They run in threads of the server's process, and so share this.
_current = Site(Path("studies").resolve())


def current() -> Site:
    return _current


def set_current(site: Site) -> None:
    global _current
    _current = site


def salvaged(path: Path, thorough: bool = True) -> Salvaged:
    """The same object, until the study's files change."""
    return _salvaged(path, _stamp(path), thorough)


def faults(study: Folder) -> list[str]:
    """What is wrong with the tables that the pages go without."""
    return study.faults if isinstance(study, Salvaged) else []


def _stamp(path: Path) -> Stamp:
    files = (file for file in sorted(path.iterdir()) if not file.name.startswith(".") and file.exists())
    return tuple((file.name, (stat := file.stat()).st_mtime_ns, stat.st_ino) for file in files)


@lru_cache(maxsize=5000)
def _salvaged(path: Path, stamp: Stamp, thorough: bool) -> Salvaged:
    return Salvaged(path, thorough)


@lru_cache(maxsize=32)
def _open(name: str, path: Path, stamp: Stamp) -> Opened:
    return Opened(name, _salvaged(path, stamp, True))


def _solution(study: Study) -> str:
    """An agent's turn is neither right nor wrong, so it is known by its place and its outcome."""
    manifest, settings = study.manifest, study.manifest.settings
    if settings.actions or settings.task:
        turn = "a new turn" if manifest.turn is None else f"turn {manifest.turn}"
        return f"{'all turns' if settings.chat else turn}: {outcome_name(manifest, settings.scorer)}"
    return {True: "correct", False: "incorrect", None: "no reference"}[trace_is_correct(study)]


@lru_cache(maxsize=50_000)
def _entry(name: str, path: Path, stamp: Stamp) -> Entry:
    try:
        study = Study(path)
        manifest, rollouts = study.manifest, len(study.table("rollouts", ["cut"]))
        outcomes = tuple(outcome_names(study)) if OUTCOMES in study else ()
        solution = manifest.source.get("solution") or _solution(study)
    except AnchorlabError as error:
        return Entry(name, problem=name, error=str(error))
    if "contains_blackmail" in manifest.source:
        solution = f"blackmail: {solution}"
    title = title_of(manifest.question)
    problem = f"{path.name}: {title}" if manifest.trace.origin == "imported" else title
    return Entry(
        name,
        manifest.model.label,
        problem,
        solution,
        len(manifest.trace.sentences),
        manifest.settings.chat,
        rollouts,
        tuple(study.tables),
        outcomes,
        digest(setup(manifest)),
        manifest.question,
    )
