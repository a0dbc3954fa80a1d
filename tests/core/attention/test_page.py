import re
import shutil

import numpy as np
import pytest
import tiny
from browsing import choose, expect_to_fit, serving, slide
from playwright.sync_api import expect

from anchorlab import Study
from anchorlab._methods import look_inside
from anchorlab.apps import site
from anchorlab.apps.views import offers
from anchorlab.apps.views.controls import Controls
from anchorlab.apps.views.markup import typeset
from anchorlab.apps.views.place import Place
from anchorlab.apps.views.whitebox import charts, scope, sections
from anchorlab.core.progress import Progress

SCORING = {"gap": 4, "k": 1, "depth_control": False}


@pytest.fixture
def show(monkeypatch):
    def opened(folder, name, pooled=True, **options):
        monkeypatch.setattr(site, "_current", site.Site(folder, **options))
        return scope.open_scope(Study(folder / name), pooled)

    return opened


def test_pooling_takes_only_studies_that_the_same_model_was_looked_into_for(corpus, tmp_path, show):
    look_inside([corpus / "q0", corpus / "q1"], progress=False)
    look_inside(corpus / "q2", model=tiny.save(tmp_path / "other"), progress=False)
    assert list(show(corpus, "q1").internals.studies) == ["q0", "q1"]
    for name, pooled in [("q1", False), ("q2", True), ("q3", True)]:
        assert list(show(corpus, name, pooled).internals.studies) == [name]


def test_an_unmeasured_study_gets_a_button_for_each_method_or_else_its_command(corpus, show):
    shown, fields = show(corpus, "q0"), Controls(Place())
    assert sections.head_picker(Place(), shown, SCORING) is None
    assert sections.receivers(shown, SCORING) is sections.layers(shown) is sections.patching(shown) is None
    offered = scope.offered(shown, SCORING)
    assert len(offers.buttons(offered, shown.study, fields, None)) == 5
    next(offer for offer in offered if offer.title == "Patch each head").work(Progress(), model=None)
    assert "head_patching" in shown.study.tables and len(scope.offered(shown, SCORING)) == 4

    shown = show(corpus, "q0", read_only=True)
    assert offers.buttons(offered, shown.study, fields, None) == []
    listed = offers.listing(offered, [], shown.study, fields).text
    assert all(flag in listed for flag in ("--suppression", "--ablate-layers", "--patch", "--ablate"))


def test_a_gap_too_wide_for_the_trace_is_explained(measured, show):
    shown, scoring = show(measured, "q0"), SCORING | {"gap": 9}
    assert sections.head_picker(Place(), shown, scoring) is None
    assert "needs 13 sentences" in sections.receivers(shown, scoring).text


def test_suppression_lists_the_sentence_that_the_receivers_attend_to(measured, show):
    shown = show(measured, "q0")
    attended = shown.internals.sentences("q0", **SCORING).nlargest(1, "receiver").iloc[0]
    last = sections.suppression(shown, SCORING).text.partition("attend to most")[2]
    assert f"{attended['suppression']:.3g}" in last and typeset(attended["text"]) in last


def test_the_clickable_map_has_no_column_of_nulls_which_marimo_would_garble(measured, show):
    heads = show(measured, "q0", pooled=False).internals.heads()
    assert heads["kurtosis_low"].isna().all() and charts.head_map(heads, "kurtosis").data.notna().all(
        axis=None
    )


def test_a_long_traces_matrix_is_drawn_in_blocks_within_marimos_limit():
    matrix = np.random.default_rng(0).random((599, 599))
    chart = charts.sentence_matrix(matrix, ["A sentence."] * 599, "attention", "later", "earlier")
    row = chart.data.values[2]
    assert (row["i"], row["j"]) == (6, [0, 3, 6])
    assert row["attention"][1] == pytest.approx(matrix[6:9, 3:6].mean(), abs=1e-3)
    assert row["attention"][2] == pytest.approx(matrix[6:9, 6:9][np.tril_indices(3)].mean(), abs=1e-3)
    assert len(chart.to_json()) < 2 * 10**6


def test_the_page_in_a_browser(measured, tmp_path, visit):
    folder = shutil.copytree(measured, tmp_path / "studies")
    (folder / "q0" / "suppression.parquet").unlink()
    with serving("app", folder, "--headless") as app:
        page = visit(f"{app.origin}/attention/?study=q0", height=3000)
        expect(page.get_by_text("over 4 traces of 4 problems (q0, q1, q2, q3)")).to_be_visible()
        expect(page.get_by_text("Layer 1, head 2.")).to_be_visible()
        expect(page.get_by_role("cell", name="receivers")).to_be_visible()

        page.locator("marimo-vega canvas").first.click(position={"x": 100, "y": 18})
        expect(page.get_by_text("Layer 0, head 0.")).to_be_visible()
        expect(page).to_have_url(re.compile(r"head=0\.0"))
        expect_to_fit(page, 1024)

        choose(page, "Over", "this trace")
        expect(page.get_by_text("One problem cannot show")).to_be_visible()
        expect(page.get_by_text("Layer 0, head 0.")).to_be_visible()
        slide(page, "Gap", "End")
        expect(page.get_by_text("a gap of 32 needs 36 sentences")).to_be_visible()

        page.get_by_role("button", name="Suppress each sentence").click()
        expect(page.get_by_text("The sources with the highest mean score")).to_be_visible()
        expect(page.get_by_role("cell", name="7 <img src=x>.")).to_be_visible()
        expect(page.get_by_text("a gap of 32 needs 36 sentences")).to_be_visible()
        assert page.locator("img[src=x]").count() == 0
        page.close()
