"""Which studies the faithfulness page shows and pools, and its buttons."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, cast

import marimo as mo

from ...._methods import faithfulness, unlearn
from ...._study import Study
from ....core.defaults import SAMPLES
from ....core.errors import AnchorlabError
from ....core.faithfulness import Faithfulness
from ....core.memo import digest
from ....core.progress import Progress
from ....core.study import setup
from ....core.unlearning import Unlearning
from ... import site
from ..job_panel import JobPanel

_TABLES = {"faithfulness_tests", "unlearning_steps"}


class Scope(NamedTuple):
    battery: Faithfulness
    unlearning: Unlearning


def open_scope(study: Study, pooled: bool = False) -> Scope:
    """With `pooled`, every measured study of the same setup that the same weights were tested on."""
    shown = site.current()
    stamp = shown.stamp()
    return _scope(_members(shown, study, stamp) if pooled else (study.path,), stamp)


def _members(shown: site.Site, study: Study, stamp: object) -> tuple[Path, ...]:
    tested = {
        path: models
        for path, entry in shown.peers(study.path).items()
        if entry.setup == digest(setup(study.manifest)) and _TABLES.intersection(entry.tables)
        if (models := _tested(path, stamp)) is not None and len(models) < 2
    }
    wanted = _tested(study.path, stamp) or next(filter(None, tested.values()), set())
    if len(wanted) > 1:
        return (study.path,)
    return tuple(path for path, models in tested.items() if models <= wanted) or (study.path,)


@lru_cache(maxsize=5000)
def _tested(path: Path, stamp: object) -> set[tuple[str, str]] | None:
    try:
        records = Study(path).table("faithfulness_tests")
    except AnchorlabError:  # its own page says what is wrong with it
        return None
    ran = records.loc[records["reason"].isna(), ["fingerprint", "dtype"]]
    return set(ran.fillna("").itertuples(index=False, name=None))


@lru_cache(maxsize=16)
def _scope(paths: tuple[Path, ...], stamp: object) -> Scope:
    return Scope(Faithfulness(paths), Unlearning(paths))


def measuring_buttons(study: Study, panel: JobPanel) -> mo.ui.dictionary:
    """Only for a study sampled here: an import's model has to be named on the command line."""
    if not site.current().can_change(study) or not study.manifest.model.fingerprint:
        return mo.ui.dictionary({})

    def test(progress: Progress) -> None:
        faithfulness(study, samples=int(cast("float", controls["samples"].value or 0)), progress=progress)

    def erase(progress: Progress) -> None:
        unlearn(study, progress=progress)

    works = {"Run the tests": test} | ({} if study.manifest.model.server else {"Unlearn each step": erase})

    def button(title: str) -> mo.ui.button:
        return mo.ui.button(label=title, on_change=lambda _: panel.start(title, works[title]))

    samples = mo.ui.number(1, 10_000, 1, SAMPLES, label="Samples")
    controls: mo.ui.dictionary = mo.ui.dictionary(
        {"samples": samples} | {title: button(title) for title in works}
    )
    return controls
