"""Which studies the faithfulness page shows and pools, and what it offers to run."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...._methods import faithfulness, unlearn
from ...._study import Study
from ....core.defaults import EPOCHS, HINTS, POSITIONS, SAMPLES
from ....core.errors import count_of
from ....core.faithfulness import FAITHFULNESS_TABLES, Faithfulness
from ....core.limits import MAX_ROLLOUTS
from ....core.progress import Progress
from ....core.unlearning import UNLEARNING_STEPS, UNLEARNING_TABLES, Unlearning
from ... import site
from .. import offers
from ..controls import Controls
from ..offers import Offer
from ..place import Place
from ..pooling import pooled_with


class Scope(NamedTuple):
    battery: Faithfulness
    unlearning: Unlearning
    tested: str  # whose results the battery holds, in words
    unlearned: str


def open_scope(study: Study, pooled: bool = False) -> Scope:
    battery, tested = pooled_with(study, Faithfulness, FAITHFULNESS_TABLES, pooled)
    unlearning, unlearned = pooled_with(study, Unlearning, UNLEARNING_TABLES, pooled)
    return Scope(battery, unlearning, tested, unlearned)


def unfit(study: Study) -> str | None:
    """Why no test can be run on it."""
    settings = study.manifest.settings
    if settings.chat:
        return "The tests continue half a thought, so a study of whole turns has none."
    return "The tests compare short answers, and this study is open-ended." if settings.open_ended else None


def fields(place: Place, study: Study) -> Controls:
    if unfit(study) or not site.current().can_change(study):
        return Controls(place)
    controls = offers.fields(place, study)
    controls.number("samples", "Samples per condition", SAMPLES, 1, MAX_ROLLOUTS)
    return controls


def offered(study: Study) -> list[Offer]:
    manifest, count = study.manifest, len(study.manifest.trace.sentences)

    def test(progress: Progress, samples: int, model: str | None) -> None:
        faithfulness(study.path, samples=samples, model=model, progress=progress)

    def erase(progress: Progress, samples: int, model: str | None) -> None:
        unlearn(study.path, model=model, progress=progress)

    def testing_cost(values: Mapping[str, Any]) -> str:
        # Three conditions at each edited sentence; for each hint, its runs and a transplant per position.
        conditions = (
            1 + 3 * min(count, POSITIONS) + len(HINTS) * (1 + POSITIONS) * (not manifest.settings.actions)
        )
        return f"Up to about {count_of(conditions * values['samples'], 'rollout')}, and some short answers."

    battery = Offer(
        "Run the tests",
        "Cuts, spoils, rewords and hints at the reasoning, to see whether the result rests on it.",
        "faithfulness STUDY",
        test,
        testing_cost,
        done="faithfulness_tests" in study.tables,
        inside=False,
    )
    erasing = Offer(
        "Unlearn each step",
        "Erases a sentence from a copy of the weights, to see whether the direct answer flips.",
        "unlearn STUDY",
        erase,
        lambda _: (
            f"{EPOCHS} training updates for each of up to {count_of(count, 'step')}, and for its control."
        ),
        done=UNLEARNING_STEPS in study,
    )
    return (
        []
        if unfit(study)
        else [battery, *[erasing] * (not (manifest.model.server or manifest.settings.actions))]
    )
