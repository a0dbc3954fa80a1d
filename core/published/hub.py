"""Traces in a dataset on the hub. Listing all its 28,000 files would take longer than fetching a trace."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path, PurePosixPath

from ..errors import AnchorlabError, first_line, warn
from .layout import SOLUTION, USUAL_SAMPLING, Choice, Found, Place

_MODELS = ("deepseek-r1-distill-qwen-14b", "deepseek-r1-distill-llama-8b")
_DEEPEST = 5  # folders down to a solution's: the authors have three, and forks put theirs under others
_NUMBERED = re.compile(r"(problem|scenario|question|chunk)_\d+")


@dataclass(frozen=True)
class _Dataset:
    repository: str
    commit: str | None

    def read(self, file: PurePosixPath) -> bytes | None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError

        try:
            copy = hf_hub_download(self.repository, str(file), repo_type="dataset", revision=self.commit)
            return Path(copy).read_bytes()
        except RemoteEntryNotFoundError:
            return None
        except Exception as error:
            raise AnchorlabError(f"cannot fetch {file}: {first_line(error)}") from error

    def listed(self, folder: PurePosixPath) -> tuple[list[PurePosixPath], list[str]]:
        """Its folders, and the names of its files."""
        from huggingface_hub import HfApi, RepoFolder

        folders, names = [], []
        path = str(folder) if folder.parts else None
        for entry in HfApi().list_repo_tree(self.repository, path, repo_type="dataset", revision=self.commit):
            name = PurePosixPath(entry.path).name
            if not isinstance(entry, RepoFolder):
                names.append(name)
            elif name not in ("", ".."):
                folders.append(folder / name)
        return sorted(folders), names

    def found(self, place: Place, names: list[str]) -> Found:
        return Found(place, lambda: nullcontext(self.read), names)


def on_hub(repository: str, choice: Choice, revision: str | None) -> list[Found]:
    from huggingface_hub import HfApi

    if not choice.problems:
        raise AnchorlabError(f"name the problems to fetch from {repository}: all of it is tens of gigabytes")
    try:
        # One commit for every file, even if the dataset changes meanwhile.
        commit = HfApi().dataset_info(repository, revision=revision, expand=["sha"]).sha
    except Exception as error:  # the hub's client raises its own, httpx's and the system's
        raise AnchorlabError(f"cannot reach the dataset {repository}: {first_line(error)}") from error
    dataset = _Dataset(repository, commit)
    try:
        listed = list(_traces(dataset, PurePosixPath(), choice))
    except Exception as error:  # a mirror may serve files and no listings
        warn(f"Cannot list {repository} ({first_line(error)}), so only {USUAL_SAMPLING} is looked in.")
        listed = [
            dataset.found(place, [])
            for problem in choice.problems
            for place in _usual_places(problem, choice)
            if dataset.read(place.folder / "base_solution.json")
        ]
    found: dict[Place, Found] = {}
    for problem in choice.problems:
        own = [trace for trace in listed if replace(choice, problems=[problem]).admits(trace.place)]
        # A problem that is nowhere keeps one place, to be named as broken while the others arrive.
        found |= {
            trace.place: trace for trace in own or [dataset.found(_usual_places(problem, choice)[0], [])]
        }
    return list(found.values())


def _traces(dataset: _Dataset, folder: PurePosixPath, choice: Choice) -> Iterator[Found]:
    """Lists one folder at a time, and none that holds only rollouts or traces that were not chosen."""
    for inner in dataset.listed(folder)[0]:
        if inner.name.endswith(SOLUTION):
            if replace(choice, problems=()).admits(Place(inner / "any")):
                for place in filter(choice.admits, map(Place, dataset.listed(inner)[0])):
                    yield dataset.found(place, dataset.listed(place.folder)[1])
        elif (
            len(inner.parts) < _DEEPEST and SOLUTION not in inner.name and not _NUMBERED.fullmatch(inner.name)
        ):
            yield from _traces(dataset, inner, choice)


def _usual_places(problem: str, choice: Choice) -> list[Place]:
    name = problem if "_" in problem else f"problem_{problem}"
    return [
        Place(PurePosixPath(model, USUAL_SAMPLING, solution + SOLUTION, name))
        for model, solution in product(choice.models or _MODELS, choice.solutions or ("correct", "incorrect"))
    ]
