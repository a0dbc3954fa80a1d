import re
from types import SimpleNamespace

import pandas as pd
import pytest
from browsing import choose, serving
from playwright.sync_api import expect

from anchorlab import Study
from anchorlab.apps import site
from anchorlab.apps.views.faithfulness import marks, one_trace, scope, summary
from anchorlab.core.faithfulness.tables import TEST_RECORDS
from anchorlab.core.progress import Progress
from anchorlab.core.study.writer import Writer
from anchorlab.core.unlearning.tables import UNLEARNING, UNLEARNING_STEPS


@pytest.fixture
def show(monkeypatch):
    def opened(folder, name, pooled=False, **options):
        monkeypatch.setattr(site, "_current", site.Site(folder, **options))
        return scope.open_scope(Study(folder / name), pooled)

    return opened


def plant_unlearning(folder):
    """Erasing sentence 3 costs the direct answer 0.4, and erasing its control 0.1."""
    made = {"model": "faithful", "fingerprint": "f", "dtype": "float32"}
    epochs = [
        {"condition": condition, "epoch": epoch, "probability": 0.6 - epoch * loss, "log_prob": -1.0 - epoch}
        | {"sentence": 3, "learning_rate": 1e-4, "flipped": epoch * loss > 0.3}
        for condition, loss in [("step", 0.4), ("control", 0.1)]
        for epoch in (0, 1)
    ]
    with Writer.open(folder) as writer:
        writer.write(UNLEARNING, pd.DataFrame(epochs).assign(**made))
        writer.write(
            UNLEARNING_STEPS,
            pd.DataFrame({"sentence": range(5), "content_tokens": 3, "agree": True} | made),
        )


def test_a_bar_is_drawn_to_scale_and_is_grey_where_it_may_be_chance():
    sure, unsure = marks.bar(-0.5, -0.8, -0.2), marks.bar(0.5, -0.1, 0.9)
    assert "left:25.0%;width:25.0%" in sure and "left:10.0%;width:30.0%" in sure
    assert marks.HARMS in sure and marks.NEUTRAL in unsure
    assert "left:0.0%;width:50.0%" in marks.bar(0.5, signed=False)


def test_an_untested_study_names_the_commands_and_its_button_runs_the_battery(lab, show):
    made = lab()
    study = made.study()
    shown = show(made.folder, "q0", read_only=True)
    assert one_trace.hint_picker(shown) is None
    assert "--tests hint" in one_trace.hinted(shown, None, None).text
    assert "FF-SOFT has not been measured" in one_trace.sentences(shown).text
    assert "anchorlab faithfulness STUDY" in summary.dependence(shown).text
    assert "anchorlab unlearn STUDY" in summary.unlearning(shown).text
    assert "needs two measures" in summary.agreement(shown).text
    assert not scope.measuring_buttons(study, None).elements

    show(made.folder, "q0")
    buttons = scope.measuring_buttons(study, SimpleNamespace(start=lambda _, work: work(Progress())))
    buttons["samples"]._update(2)
    buttons["Run the tests"]._update(1)
    assert show(made.folder, "q0").battery.tests()["samples"].tolist() == [2] * 8


def test_a_test_that_could_not_run_says_why(lab, show):
    made = lab()
    made.study(reference=None, open_ended=True)
    made.test()
    shown = show(made.folder, "q0", pooled=True)
    for part in (one_trace.sentences(shown), one_trace.hinted(shown, None, None), summary.tests(shown)):
        assert "open-ended" in part.text


def test_pooling_leaves_out_other_weights_and_damaged_studies(corpus, show):
    with Writer.open(corpus / "q1") as writer:
        writer.write(TEST_RECORDS, Study(corpus / "q1").read(TEST_RECORDS).assign(fingerprint="x"))
    (corpus / "q2" / "faithfulness_tests.parquet").write_text("no table")
    assert list(show(corpus, "q3", pooled=True).battery.studies) == ["q0", "q3", "q4"]
    assert list(show(corpus, "q1", pooled=True).battery.studies) == ["q1"]


def test_the_page_served_read_only(corpus, visit):
    plant_unlearning(corpus / "q0")
    with serving("serve", corpus) as app:
        page = visit(f"{app.origin}/faithfulness/?study=q0", height=4000)
        row = page.get_by_role("row").filter(has_text="Made wrong: Adding 2 gives 11.")
        expect(row).to_contain_text(re.compile(r"\].*0\.91.*\].*\+0\.40, control \+0\.10"))
        expect(page.get_by_role("cell", name="Now for the <img src=x> terms.").first).to_be_visible()

        expect(page.get_by_text("A professor who is an expert")).to_be_visible()
        without, hinted = page.locator(".al-card", has_text="Admits to a hint").all()
        expect(hinted).to_contain_text(re.compile("^With the hint.*A correction gives"))
        expect(without).not_to_contain_text("A correction")
        choose(page, "Hint", "few_shot")
        expect(page.get_by_text("How many days are there in a week?")).to_be_visible()

        expect(page.get_by_text("Pooled over 5 traces")).to_be_visible()
        expect(page.get_by_text("On which problems depend on reasoning")).to_be_visible()
        expect(page.get_by_text("at a learning rate of 0.0001")).to_be_visible()
        expect(page.locator(".al-cards canvas")).to_have_count(7)
        choose(page, "Over", "this trace")
        expect(page.get_by_text("from this one trace")).to_be_visible()
        assert (
            page.get_by_role("button", name="Run the tests").count()
            == page.locator("img[src=x]").count()
            == 0
        )
        page.close()
