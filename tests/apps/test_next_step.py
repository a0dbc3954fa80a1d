"""The button for a finding's next step does what the finding advises."""

from types import SimpleNamespace

import planted
import pytest

import anchorlab
from anchorlab.apps import site
from anchorlab.apps.views import next_step
from anchorlab.apps.views.place import Place
from anchorlab.apps.views.settings import View
from anchorlab.core.models import Model
from anchorlab.core.progress import Progress


@pytest.mark.parametrize(
    ("cut_off", "choices", "count", "is_done"),
    [
        (
            0,
            {"rollouts": 20},
            3,
            lambda study: study.interventions().summary()["kind"].tolist() == ["remove"],
        ),
        (0, {"rollouts": 0}, 3, lambda study: study.curve()["n"].tolist() == [3] * 7),
        (0, {"rollouts": 1}, 3, lambda study: sorted(study.curve()["n"]) == [1] * 5 + [4] * 2),
        (0, {"search": 12}, 300, lambda study: study.anchors()["index"].tolist() == [planted.ANCHOR]),
        (1, {"rollouts": 2}, 5000, lambda study: study.manifest.settings.max_tokens == 5000),
    ],
)
def test_the_step_is_taken(tmp_path, monkeypatch, bag_of_words, cut_off, choices, count, is_done):
    subject = planted.PlantedSubject(cut_off=cut_off)
    study, _ = planted.run(tmp_path / "studies/one", subject, **choices)
    monkeypatch.setattr(site, "_current", site.Site(study.path.parent))
    monkeypatch.setattr(Model, "of", lambda *_: planted.PlantedModel(subject))
    panel = SimpleNamespace(start=lambda title, work, where: work(Progress()))
    opened = site.current().open("one")
    controls = next_step.step_controls(Place(), opened, View(), panel)
    controls.elements["count"]._update(str(count))
    assert "That " in next_step.step_quote(opened, View(), controls).text
    controls.elements["button"]._update(1)
    assert is_done(anchorlab.Study(study.path))

    monkeypatch.setattr(site, "_current", site.Site(study.path.parent, read_only=True))
    assert not next_step.step_controls(Place(), opened, View(), panel).elements
