"""`compare`, and `run_conditions`, which makes what it compares."""

import inspect
import re
from collections.abc import Iterable, Mapping
from os import PathLike
from os.path import commonpath
from pathlib import Path
from typing import Any

import pandas as pd

from ._outcome import job_of
from ._running import run_problems, spell_out
from ._session import AnyModel
from ._study import Corpus
from ._terminal import reporting
from .core.comparison import Comparison, Group, groups_of
from .core.errors import AnchorlabError, warn
from .core.limits import MAX_CONDITIONS
from .core.models import Model
from .core.problems import Source
from .core.study import Location, Studies

Conditions = Mapping[str, Studies] | Studies
# What a condition may set. The problems and the outcome are the same in all.
VARIED = (
    *("model", "adapter", "system", "template", "template_options", "reasoning", "temperature", "top_p"),
    *("seed", "max_tokens", "markers", "tokenizer", "dtype", "base_url"),
)


def compare(
    conditions: Conditions,
    *others: Studies,
    outcome: str | None = None,
    rater: str | None = None,
    published: bool = False,
) -> Comparison:
    """Sets each condition against the first, on the problems that both have. It reads only what is stored.

    Give two or more folders of studies, a mapping from each condition's name to its studies, or one folder
    that holds several groups. `outcome`, `rater` and `published` are as for `Corpus`.
    """
    groups = groups_given(conditions, others, outcome=outcome, rater=rater, published=published)
    if len(groups) < 2:
        raise AnchorlabError("these studies were all made alike: give a second folder to compare them with")
    found = Comparison(groups)
    warn(*found.notices())
    return found


def groups_given(conditions: Conditions, others: tuple[Studies, ...], **options: Any) -> list[Group]:
    if isinstance(conditions, Mapping):
        if others:
            raise AnchorlabError("give all the conditions in the mapping, or all as folders")
        named = dict(conditions)
    elif others:
        named = _named([conditions, *others])
    elif isinstance(conditions, str | PathLike):
        return _within_limit(groups_of(Corpus(conditions, **options)))
    else:
        named = _named([*conditions])
    groups = []
    for name, studies in _within_limit(list(named.items())):
        corpus = Corpus(studies, **options)
        group, *more = groups_of(corpus)
        if more:
            differing = [
                each for each in group.traits if any(o.traits[each] != group.traits[each] for o in more)
            ]
            raise AnchorlabError(
                f"the studies of {name} differ among themselves in {' and '.join(differing)}: "
                "a condition's must all be made alike, so give each kind a folder of its own"
            )
        group.name = str(name)
        groups.append(group)
    return groups


def _within_limit(conditions: list[Any]) -> list[Any]:
    if not 0 < len(conditions) <= MAX_CONDITIONS:
        raise AnchorlabError(
            f"there are {len(conditions):,} conditions, and there can be 1 to {MAX_CONDITIONS}"
        )
    return conditions


def _named(folders: list[Studies]) -> dict[str, Studies]:
    """By the end of their paths, or by as much as tells them apart."""
    paths = [Path(each).expanduser().resolve() for each in folders if isinstance(each, str | PathLike)]
    if len(paths) < len(folders) or not paths:
        return {f"condition {number}": each for number, each in enumerate(folders, 1)}
    if len(set(paths)) < len(paths):
        raise AnchorlabError(f"{max(paths, key=paths.count)} is given twice")
    names = [path.name for path in paths]
    if len(set(names)) < len(names):
        names = [path.relative_to(commonpath(paths)).as_posix() for path in paths]
    return dict(zip(names, folders, strict=True))


def run_conditions(
    file: Source,
    model: AnyModel,
    conditions: Mapping[str, Mapping[str, Any]],
    *,
    out: Location,
    **options: Any,
) -> pd.DataFrame:
    """Calls `run_problems` with `options` under each condition, saving its studies in `out`/its name.

    A condition holds the keywords in which it departs from `options`, such as `model`, `adapter`, `system` or
    `template`. Returns one row per `condition` and problem.
    """
    file = list(file) if isinstance(file, Iterable) and iter(file) is file else file  # it is read for each
    calls: dict[str, dict[str, Any]] = {}
    for name, own in _within_limit(list(conditions.items())):
        if not re.fullmatch(r"\w[\w .+-]{0,99}", str(name)) or str(name).casefold() in map(
            str.casefold, calls
        ):
            raise AnchorlabError(
                f"{name!r:.40} cannot name a condition's folder: use a short name of its own"
            )
        if unknown := set(own) - set(VARIED):
            raise AnchorlabError(
                f"a condition cannot set {min(unknown)!r:.40}: choose from {', '.join(VARIED)}"
            )
        merged = {**(options.get("template_options") or {}), **(own.get("template_options") or {})}
        keywords = {"model": model, **options, **own, "template_options": merged or None}
        call = inspect.signature(run_problems).bind(file, out=Path(out).expanduser() / name, **keywords)
        call.apply_defaults()
        calls[name] = call.arguments
        # A slip in the last condition should not wait for hours behind the first.
        job_of(call.arguments | {"question": "?"})
        Model.given(call.arguments["model"], call.arguments)
    tables = {}
    with reporting(options.get("progress", True)) as progress:
        for number, (name, arguments) in enumerate(calls.items(), 1):
            progress.tell(f"Condition {number} of {len(calls)}: {name}")
            arguments["progress"] = progress
            tables[name] = run_problems(**arguments)
    return pd.concat(tables, names=["condition"]).reset_index(level=0).reset_index(drop=True)


spell_out(run_conditions, inspect.signature(run_problems).parameters.values())
