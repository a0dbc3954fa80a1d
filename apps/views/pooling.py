"""Which studies a page pools with the one on show."""

from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import marimo as mo

from ...core.errors import AnchorlabError
from ...core.memo import digest
from ...core.study import Results, Study, Table, setup
from .. import site
from . import page

R = TypeVar("R", bound=Results)


def pooling_control() -> mo.ui.dropdown:
    return page.menu({"all traces of this model": True, "this trace": False}, "Over")


def pooled_with(study: Study, kind: Callable[..., R], tables: Collection[Table], pooled: bool) -> R:
    """The results of the study's group. For a study that has none, those of the first group of its setup."""
    shown, alike = site.current(), digest(setup(study.manifest))
    stamp = shown.stamp()
    groups = {
        path: group
        for path, entry in (shown.peers(study.path) if pooled else {}).items()
        if entry.setup == alike and any(table.name in entry.tables for table in tables)
        if (group := _group(kind, path, stamp))
    }
    wanted = groups.get(study.path) or next(iter(groups.values()), None)
    return _results(kind, tuple(path for path in groups if groups[path] == wanted) or (study.path,), stamp)


@lru_cache(maxsize=5000)
def _group(kind: Any, path: Path, stamp: object) -> str | None:
    try:
        traits = (results := kind(path)).traits(*results.studies)
    except AnchorlabError:  # its own page says what is wrong with it
        return None
    return traits and digest(traits)


@lru_cache(maxsize=16)
def _results(kind: Any, paths: tuple[Path, ...], stamp: object) -> Any:
    return kind(paths)
