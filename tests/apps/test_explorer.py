"""The explorer in Chromium: on a phone, by keyboard, beside another study, and taking its next step."""

import re
import shutil

import pytest
from browsing import expect_to_fit, field, press, serving
from playwright.sync_api import expect

import anchorlab
from anchorlab.apps.examples import FOLDER as EXAMPLES
from anchorlab.apps.views.page import static
from anchorlab.core.stats import written, written_rate


def test_the_export_on_a_phone_and_by_keyboard(visit, tmp_path):
    study = anchorlab.Study(EXAMPLES / "5-backups")
    page = visit(study.save(tmp_path / "a.html").as_uri())
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator(".al-headline")).to_have_text(study.finding().headline)
    expect(page.locator(".panel[data-drawn]")).to_have_count(1)
    expect(page.locator('[data-role="call"] summary').last).to_contain_text('delete({"path"')
    expect(page.locator(".graph")).to_be_hidden()

    page.get_by_label("Show the other methods").check()
    page.get_by_role("button", name="side by side").press("Enter")
    expect(page.get_by_role("button", name="side by side")).to_be_focused()
    expect(page.locator(".panel[data-drawn]")).to_have_count(6)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert not re.search("accuracy|helps|succeed", page.locator(".explorer").inner_text(), re.IGNORECASE)

    for _ in range(4):
        page.get_by_label("Zoom in").press("Enter")
    expect(page.get_by_label("Zoom in")).to_be_focused()
    page.locator(".graph").evaluate("graph => graph.scrollIntoView()")
    expect(page.locator(".graph .selected")).to_be_in_viewport()
    (square := page.locator('[data-side="with"] .squares button').first).press("Enter")
    expect(page.locator(".rollout")).to_be_visible()
    expect(square).to_be_focused()

    shares = [hits / n for n in (8, 40, 200) for hits in range(n + 1)]
    numbers = [first - second for first in shares for second in (0, 0.125, 0.3, 0.625)]
    both = "[numbers.map((each) => number(each)), shares.map(percent)]"
    script = f"([numbers, shares]) => {{ {static('dom.js')}; return {both}; }}"
    shown, rates = page.evaluate(script, [numbers, shares])
    assert [text.replace("−", "-") for text in shown] == list(map(written, numbers))
    assert rates == list(map(written_rate, shares))


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer")
    for name in ("3-gift-card-right", "4-gift-card-wrong"):
        shutil.copytree(EXAMPLES / name, folder / name)
    with serving("app", folder, "--headless") as server:
        yield server


def test_compare_shares_its_method_and_leads_to_the_evidence(app, visit):
    page = visit(f"{app.origin}/compare/?study=3-gift-card-right&more=yes")
    left, right = (page.locator(".explorer").nth(side) for side in (0, 1))
    expect(right.locator(".al-headline")).to_contain_text("lowers accuracy")
    right.get_by_role("button", name="forced", exact=True).click()
    expect(left.locator(".forced[data-drawn]")).to_be_visible()
    right.locator(".squares button").first.click()
    expect(right.locator(".rollout")).to_be_visible()
    expect_to_fit(page, 800)
    above, below = left.bounding_box(), right.bounding_box()
    assert above["y"] + above["height"] <= below["y"]


def test_the_trace_page_opens_with_the_finding_and_its_button(app, visit):
    page = visit(f"{app.origin}/trace/?study=3-gift-card-right&threshold=0.7")
    # The page itself brings the finding, unless the address has settings that could change it.
    for more, is_brought in [("", True), ("&rollouts=5", False)]:
        sent = page.request.get(f"{app.origin}/trace/?study=3-gift-card-right{more}").text()
        assert ("from 50% to 100%" in sent) == is_brought
    expect(page.locator(".al-finding blockquote")).to_contain_text("The total cost of the notebooks")
    expect(page.locator(".curve[data-drawn]")).to_be_visible()
    expect(page.locator("marimo-slider")).to_have_count(1)  # the one that is not at its default
    field(page, "Rollouts").fill("0")
    press(page, "Remove it")
    expect(page.locator(".job")).to_contain_text("Rollouts must be a whole number")
    expect_to_fit(page, 390)
    assert "anchorlab " not in "".join(page.locator(".al-next, .explorer").all_inner_texts())
