"""Which studies the faithfulness page shows and pools, and its buttons."""

from typing import NamedTuple, cast

import marimo as mo

from ...._methods import faithfulness, unlearn
from ...._study import Study
from ....core.defaults import SAMPLES
from ....core.faithfulness import FAITHFULNESS_TABLES, Faithfulness
from ....core.progress import Progress
from ....core.unlearning import UNLEARNING_TABLES, Unlearning
from ... import site
from ..job_panel import JobPanel, button
from ..pooling import pooled_with


class Scope(NamedTuple):
    battery: Faithfulness
    unlearning: Unlearning


def open_scope(study: Study, pooled: bool = False) -> Scope:
    return Scope(
        pooled_with(study, Faithfulness, FAITHFULNESS_TABLES, pooled),
        pooled_with(study, Unlearning, UNLEARNING_TABLES, pooled),
    )


def measuring_buttons(study: Study, panel: JobPanel) -> mo.ui.dictionary:
    """Only for a study sampled here: an import's model has to be named on the command line."""
    if not site.current().can_change(study) or not study.manifest.model.fingerprint:
        return mo.ui.dictionary({})

    def test(progress: Progress) -> None:
        faithfulness(study, samples=int(cast("float", controls["samples"].value or 0)), progress=progress)

    buttons = {"Run the tests": button(panel, "Run the tests", test, study)}
    if not study.manifest.model.server:
        buttons["unlearn"] = button(
            panel, "Unlearn each step", lambda job: unlearn(study, progress=job), study
        )
    samples = mo.ui.number(1, 10_000, 1, SAMPLES, label="Samples")
    controls: mo.ui.dictionary = mo.ui.dictionary({"samples": samples, **buttons})
    return controls
