"""Which studies a page pools with the one on show, and how it says so."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from ...core.errors import AnchorlabError, count_of
from ...core.memo import digest
from ...core.study import Results, Study, Table, setup
from .. import site
from .controls import Controls

R = TypeVar("R", bound=Results)
_MOST_NAMED = 8
_MOST_CHECKED = 50  # studies whose tables are read through in search of damage


def pooling_menu(controls: Controls, pooled: bool) -> Controls:
    """`pooled` is the page's default."""
    controls.menu(
        "over",
        "Over",
        {"this trace": "trace", "all traces of this model": "model"},
        "model" if pooled else "trace",
    )
    return controls


def pooled_with(
    study: Study, kind: Callable[..., R], tables: Collection[Table], pooled: bool
) -> tuple[R, str]:
    """The results of the study's group, and whose they are. Without any, it gets its setup's first group."""
    shown, alike, names = site.current(), digest(setup(study.manifest)), {table.name for table in tables}
    peers = shown.peers(study.path) if pooled else {}
    holding = [path for path, entry in peers.items() if entry.setup == alike and names & {*entry.tables}]
    among = {
        path: site.salvaged(path, len(holding) <= _MOST_CHECKED or path == study.path) for path in holding
    }
    groups = {path: group for path, each in among.items() if (group := _group(kind, each))}
    wanted = groups.get(study.path) or next(iter(groups.values()), None)
    if not (paths := [path for path in groups if groups[path] == wanted]):
        return _results(kind, (site.salvaged(study.path),)), "this trace"

    whose = f"{count_of(len(paths), 'trace')} of "
    whose += count_of(len({among[path].manifest.question for path in paths}), "problem")
    whose += f" ({listed([peers[path].name for path in paths])})" + ", without this one" * (
        study.path not in paths
    )
    if paths == [study.path]:
        whose = "this trace alone, as no other of its kind has them"
    damaged = [
        entry.name
        for path, entry in peers.items()
        if entry.error or names & getattr(among.get(path), "hidden", set())
    ]
    whose += f"; left out as damaged: {listed(damaged)}" * bool(damaged)
    return _results(kind, tuple(among[path] for path in paths)), whose


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (
        len(names) > _MOST_NAMED
    )


@lru_cache(maxsize=5000)
def _group(kind: Any, study: Study) -> str | None:
    try:
        traits = (results := kind(study)).traits(*results.studies)
    except AnchorlabError:  # its own page says what is wrong with it
        return None
    return traits and digest(traits)


@lru_cache(maxsize=16)
def _results(kind: Any, studies: tuple[Study, ...]) -> Any:
    return kind(studies)
