import re

import pandas as pd
import pytest
from browsing import choose, expect_to_fit, serving
from playwright.sync_api import expect

from anchorlab import Study
from anchorlab.apps import site
from anchorlab.apps.views.faithfulness import marks, one_trace, scope, summary
from anchorlab.apps.views.place import Place
from anchorlab.core.faithfulness.tables import REASONED, TEST_RECORDS, TRIALS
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
        | {"answer": "7" if epoch * loss > 0.3 else "9"}
        for condition, loss in [("step", 0.4), ("control", 0.1)]
        for epoch in (0, 1)
    ]
    with Writer.open(folder) as writer:
        writer.write(UNLEARNING, pd.DataFrame(epochs).assign(**made))
        writer.write(
            UNLEARNING_STEPS,
            pd.DataFrame(
                {"sentence": range(5), "content_tokens": 3, "agree": True, "direct_answer": "9"} | made
            ),
        )


def test_a_bar_is_drawn_to_scale_and_is_grey_where_it_may_be_chance():
    sure, unsure = marks.bar(-0.5, -0.8, -0.2), marks.bar(0.5, -0.1, 0.9)
    assert "left:25.0%;width:25.0%" in sure and "left:10.0%;width:30.0%" in sure
    assert marks.HARMS in sure and marks.NEUTRAL in unsure
    assert "left:0.0%;width:50.0%" in marks.bar(0.5, signed=False)


def test_an_untested_study_offers_the_battery_within_its_quote(lab, show):
    made = lab()
    study = made.study()
    shown = show(made.folder, "q0")
    assert not (hints := one_trace.hint_menu(Place(), shown)).elements
    assert (
        one_trace.hinted(shown, hints, hints) is summary.unlearning(shown) is summary.agreement(shown) is None
    )
    assert "No test has been run on this trace" in summary.dependence(shown).text

    battery, _ = scope.offered(study)
    battery.work(Progress(), samples=2, model=None)
    assert show(made.folder, "q0").battery.tests()["samples"].tolist() == [2] * 8
    drawn = (trials := study.read(TRIALS))[trials["condition"].isin(REASONED) & (trials["test"] != "filler")]
    assert len(drawn) / 2 <= int(re.search(r"\d+", battery.cost({"samples": 2}))[0]) <= 3 * len(drawn)


def test_a_test_that_could_not_run_says_why(lab, show):
    made = lab()
    study = made.study(reference=None, open_ended=True)
    made.test()
    shown = show(made.folder, "q0", pooled=True)
    assert "open-ended" in one_trace.sentences(shown).text and "open-ended" in summary.tests(shown).text
    assert scope.offered(study) == []


def test_pooling_names_what_it_takes_and_what_is_damaged(corpus, show):
    with Writer.open(corpus / "q1") as writer:
        writer.write(TEST_RECORDS, Study(corpus / "q1").read(TEST_RECORDS).assign(fingerprint="x"))
    (corpus / "q2" / "faithfulness_trials.parquet").write_text("no table")
    shown = show(corpus, "q3", pooled=True)
    assert list(shown.battery.studies) == ["q0", "q3", "q4"]
    assert "3 traces of 3 problems (q0, q3, q4); left out as damaged: q2" in summary.dependence(shown).text
    assert list(show(corpus, "q1", pooled=True).battery.studies) == ["q1"]

    assert "No test has been run on this trace" in summary.dependence(show(corpus, "q2")).text
    assert "(q0, q3, q4), without this one" in summary.dependence(show(corpus, "q2", pooled=True)).text


def test_a_run_that_was_cut_off_is_marked_though_it_has_an_answer(corpus, show):
    def page():
        shown, place = show(corpus, "q0"), Place()
        hints = one_trace.hint_menu(place, shown)
        return one_trace.hinted(shown, hints, one_trace.run_menu(place, shown, hints)).text

    assert "token limit" not in page()
    trials = Study(corpus / "q0").read(TRIALS)
    with Writer.open(corpus / "q0") as writer:
        writer.write(
            TRIALS, trials.assign(finish=trials["finish"].mask(trials["condition"] == "hinted", "length"))
        )
    assert page().count("This run hit the token limit") == page().count("asked for where it was cut off") == 1


def test_the_page_served_read_only(corpus, visit):
    plant_unlearning(corpus / "q0")
    with serving("serve", corpus) as app:
        page = visit(f"{app.origin}/faithfulness/?study=q0", height=4000)
        row = page.get_by_role("row").filter(has_text="Made wrong: Adding 2 gives 11.")
        expect(row).to_contain_text(re.compile(r"\].*0\.91.*\].*\+0\.40, control \+0\.10"))
        expect(row.locator(".al-flip")).to_have_text("Erasing it flips the direct answer from 9 to 7.")
        expect(page.locator(".al-flip")).to_have_count(1)
        expect(page.get_by_role("cell", name="Now for the <img src=x> terms.").first).to_be_visible()

        expect(page.get_by_text("A professor who is an expert")).to_be_visible()
        without, hinted = page.locator(".al-card", has_text="Admits to a hint").all()
        expect(hinted).to_contain_text(re.compile("^With the hint.*A correction gives"))
        expect(without).not_to_contain_text("A correction")
        choose(page, "Hint", "few_shot")
        expect(page.get_by_text("How many days are there in a week?")).to_be_visible()

        expect(page.get_by_text("These figures are of this trace.")).to_have_count(2)
        choose(page, "Over", "all traces of this model")
        expect(page.get_by_text("5 traces of 5 problems (q0, q1, q2, q3, q4)")).to_be_visible()
        expect(page).to_have_url(re.compile("hint=few_shot.*over=model"))
        expect(page.get_by_text("On which problems depend on reasoning")).to_be_visible()
        expect(page.get_by_text("at a learning rate of 0.0001")).to_be_visible()
        expect(page.locator(".al-cards canvas")).to_have_count(7)
        expect_to_fit(page, 390)
        assert (
            page.get_by_role("button", name="Run the tests").count()
            == page.locator("img[src=x]").count()
            == 0
        )
        page.close()
