"""Which studies the attention page pools, and its controls."""

from typing import NamedTuple, cast

import marimo as mo

from ...._methods import look_inside
from ...._study import Internals, Study
from ....core.attention import ATTENTION_TABLES
from ....core.defaults import GAP, MAX_GAP, TOP_K
from ... import site
from ...jobs import Work
from ..job_panel import JobPanel, button
from ..pooling import pooled_with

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
    measured = any(table in study for table in ATTENTION_TABLES)
    internals = pooled_with(study, Internals, ATTENTION_TABLES, pooled and measured)
    names = [name for name, other in internals.studies.items() if other.path == study.path]
    return Scope(internals, names[0]) if names else open_scope(study, False)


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

    def measuring(method: str) -> Work:
        return lambda job: look_inside(study, method, progress=job)

    offered = _BUTTONS if study.manifest.model.fingerprint and site.current().can_change(study) else {}
    return mo.ui.dictionary({name: button(panel, offered[name], measuring(name), study) for name in offered})
