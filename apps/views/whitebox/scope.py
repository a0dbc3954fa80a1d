"""Which studies the attention page pools, its controls, and what it offers to run."""

from os.path import commonpath
from pathlib import Path
from typing import NamedTuple, cast

from ...._methods import look_inside
from ...._study import Internals, Study
from ....core.attention import ATTENTION_TABLES
from ....core.defaults import ABLATION_ROLLOUTS, GAP, MAX_GAP, TOP_K
from ....core.errors import count_of
from ....core.progress import Progress
from ....core.study import Manifest
from ... import site
from ..controls import Controls
from ..offers import Offer
from ..place import Place
from ..pooling import pooled_with
from .wording import Scoring

_MOST_K = 128


class Scope(NamedTuple):
    internals: Internals
    name: str  # of the study on show, among `internals`
    whose: str  # the pooled studies, in words

    @property
    def study(self) -> Study:
        return cast("Study", self.internals.studies[self.name])


def open_scope(study: Study, pooled: bool) -> Scope:
    measured = any(table in study for table in ATTENTION_TABLES)
    internals, whose = pooled_with(study, Internals, ATTENTION_TABLES, pooled and measured)
    names = [name for name, other in internals.studies.items() if other.path == study.path]
    return Scope(internals, names[0], whose) if names else open_scope(study, False)


def scoring_controls(place: Place) -> Controls:
    controls = Controls(place)
    controls.slider("gap", "Gap", range(1, MAX_GAP + 1), GAP)
    controls.slider("k", "Receiver heads", range(1, _MOST_K + 1), TOP_K)
    controls.checkbox("depth_control", "Depth control")
    return controls


def offered(scope: Scope, scoring: Scoring) -> list[Offer]:
    """What the study lacks. Heads are chosen over all the pooled studies, so their methods run on all."""
    study, pool = (
        scope.study,
        [each.path for each in scope.internals.studies.values() if not site.faults(each)],
    )
    sentences, traces = (
        count_of(len(study.manifest.trace.sentences), "sentence"),
        count_of(len(pool), "trace"),
    )
    # By method: its table, button, command, what it shows, and what it takes.
    methods = {
        "attention": (
            *("head_kurtosis", "Measure attention", "attention STUDY"),
            *("Finds the heads that attend to a few sentences.", "One pass over the trace."),
        ),
        "suppression": (
            *("suppression", "Suppress each sentence", "attention STUDY --suppression"),
            *("Hides a sentence, to see which later ones change.", f"One pass for each of {sentences}."),
        ),
        "layer_ablation": (
            *("layer_ablation", "Ablate by layer", "attention STUDY --ablate-layers"),
            *("Finds the layers at which the answer reads the reasoning.", "A few passes for each layer."),
        ),
        "head_patching": (
            *("head_patching", "Patch each head", "heads FOLDER --patch"),
            "Finds the heads that carry the reasoning into the answer.",
            f"One short pass for each of the model's heads, often hundreds, on {traces}.",
        ),
        "head_ablation": (
            *("head_ablation", "Silence the receivers", "heads FOLDER --ablate"),
            "Compares fresh answers without the receiver heads, and without as many random ones.",
            f"{count_of(3 * ABLATION_ROLLOUTS * len(pool), 'rollout')}, on {traces}.",
        ),
    }

    def offer(method: str, title: str, command: str, about: str, cost: str) -> Offer:
        paths = pool if method.startswith("head_") else [study.path]

        def work(progress: Progress, model: str | None) -> None:
            look_inside(paths, method, model=model, progress=progress, **scoring)

        return Offer(
            title, about, command, work, lambda _: cost, where=Path(commonpath(paths or [study.path]))
        )

    lacking = {method: said for method, (table, *said) in methods.items() if table not in study.tables}
    return [offer(method, *said) for method, said in lacking.items() if _fits(method, study.manifest)]


def _fits(method: str, manifest: Manifest) -> bool:
    settings = manifest.settings
    needs = dict.fromkeys(("layer_ablation", "head_patching"), settings.boxed)
    needs["head_ablation"] = bool(manifest.target) and not settings.open_ended
    return needs.get(method, True) and not settings.chat
