"""Which studies the attention page pools, and its controls."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, cast

import marimo as mo

from ...._methods import look_inside
from ...._study import Internals, Study
from ....core.attention import ATTENTION_TABLES
from ....core.defaults import GAP, MAX_GAP, TOP_K
from ....core.errors import AnchorlabError
from ....core.memo import digest
from ....core.study import setup
from ... import site
from ..job_panel import JobPanel

_MOST_K = 128
_BUTTONS = {
    "attention": "Measure attention",
    "suppression": "Suppress each sentence",
    "layer_ablation": "Ablate by layer",
}


class Scope(NamedTuple):
    internals: Internals
    name: str  # of the study on show, among `internals`

    @property
    def study(self) -> Study:
        return cast("Study", self.internals.studies[self.name])


def open_scope(study: Study, pooled: bool) -> Scope:
    """With `pooled`, every study of the same setup that the same model was looked into for."""
    internals = _internals(site.current(), study.path, pooled, site.current().stamp())
    return Scope(
        internals, next(name for name, other in internals.studies.items() if other.path == study.path)
    )


@lru_cache(maxsize=8)
def _internals(shown: site.Site, path: Path, pooled: bool, stamp: object) -> Internals:
    own = Internals(path)
    fingerprints = set(own.models()["fingerprint"])
    if not pooled or len(fingerprints) != 1:
        return own
    alike = digest(setup(Study(path).manifest))
    measured = [
        other
        for other, entry in shown.peers(path).items()
        if entry.setup == alike and any(table.name in entry.tables for table in ATTENTION_TABLES)
    ]
    return _shared(tuple(other for other in measured if _fingerprints(other, stamp) == fingerprints), stamp)


@lru_cache(maxsize=5000)
def _fingerprints(path: Path, stamp: object) -> set[str]:
    try:
        return set(Internals(path).models()["fingerprint"])
    except AnchorlabError:  # its own page says what is wrong with it
        return set()


@lru_cache(maxsize=2)
def _shared(paths: tuple[Path, ...], stamp: object) -> Internals:
    return Internals(paths)


def pooling_control() -> mo.ui.dropdown:
    scopes = {"all traces of this model": True, "this trace": False}
    return mo.ui.dropdown(scopes, value=next(iter(scopes)), label="Over", allow_select_none=False)


def scoring_controls() -> mo.ui.dictionary:
    return mo.ui.dictionary(
        {
            "gap": mo.ui.slider(1, MAX_GAP, value=GAP, label="Gap", show_value=True, debounce=True),
            "k": mo.ui.slider(
                1, _MOST_K, value=TOP_K, label="Receiver heads", show_value=True, debounce=True
            ),
            "depth_control": mo.ui.checkbox(label="Depth control"),
        }
    )


def measuring_buttons(study: Study, panel: JobPanel) -> mo.ui.dictionary:
    """Only for a study sampled here: an import's model has to be named on the command line."""

    def button(method: str, title: str) -> mo.ui.button:
        def start(_: object) -> None:
            panel.start(title, lambda progress: look_inside(study, method, progress=progress))

        return mo.ui.button(label=title, on_change=start)

    offered = _BUTTONS if study.manifest.model.fingerprint and site.current().can_change(study) else {}
    return mo.ui.dictionary({method: button(method, title) for method, title in offered.items()})
