"""How fast the read-only app answers in Chromium, on a made-up trace of 300 sentences and 100 rollouts each.

    python benchmarks/explorer.py [--visitors 20]

Times are measured inside the page, until the frame after the change is drawn, and are given as a share
of their targets. Browser and server share the machine.
"""

import argparse
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from anchorlab.core.labels.categories import LABELS, PAPER_CATEGORIES
from anchorlab.core.outcomes import ANSWERS, FORCED, ROLLOUTS as ROLLOUT_TABLE, RULES
from anchorlab.core.published.tables import PUBLISHED_LINKS
from anchorlab.core.study.manifest import Manifest, Settings, StudiedModel
from anchorlab.core.study.writer import Writer
from anchorlab.core.traces.trace import Trace, split_trace

SENTENCES, ROLLOUTS = 300, 100
# Resolves with the milliseconds from the next click or key press until `done` holds and has been painted.
STOPWATCH = """(root, done) => {
  const drawn = () => Number(root.querySelector('.panel').dataset.drawn);
  const check = new Function('root', 'redrawn', `return ${done}`), before = drawn();
  window.elapsed = new Promise((resolve) => {
    const start = (event) => {
      const tick = () => check(root, drawn() > before)
        ? requestAnimationFrame(() => resolve(performance.now() - event.timeStamp)) : setTimeout(tick, 5);
      tick();
    };
    for (const name of ['pointerdown', 'keydown'])
      document.addEventListener(name, start, {once: true, capture: true});
  });
}"""


def make_study(folder: Path) -> None:
    rng = np.random.default_rng(0)
    response = " ".join(
        f"Step {n} gives $x_{{{n}}} = \\frac{{{n}}}{{7}}$, which we use next." for n in range(SENTENCES)
    )
    trace = Trace(
        prompt="Q", response=response, sentences=split_trace("Q", response), origin="imported", answer="0"
    )
    cuts, size = np.repeat(np.arange(SENTENCES + 1), ROLLOUTS), (SENTENCES + 1) * ROLLOUTS
    accuracy = np.repeat([0.3, 0.6, 0.4, 0.9], 76)[cuts]
    with Writer.open(folder) as writer:
        writer.create(
            Manifest(
                question="Q", reference="0", model=StudiedModel(name="none"), settings=Settings(), trace=trace
            )
        )
        writer.write(ANSWERS, pd.DataFrame({"answer": list("0123456"), "group": list("0123456")}))
        rows = pd.DataFrame(
            {
                "cut": cuts,
                "index": np.tile(np.arange(ROLLOUTS), SENTENCES + 1),
                "similarity": rng.random(size),
                "rules": RULES,
            }
        )
        rows["replacement"] = [f"Another way, number {n}." for n in rng.integers(40, size=size)]
        for table, length in [(ROLLOUT_TABLE, 1000), (FORCED, 2)]:
            answers = np.where(rng.random(size) < accuracy, 0, rng.integers(1, 7, size)).astype(str)
            writer.write(
                table, rows.assign(answer=answers, text=[rng.bytes(length).hex(" ", 4) for _ in range(size)])
            )
        labels = pd.DataFrame(
            {"index": range(SENTENCES), "category": rng.choice(PAPER_CATEGORIES, SENTENCES)}
        )
        writer.write(LABELS, labels.assign(rater="published", taxonomy="reasoning"))
        source, target = np.triu_indices(SENTENCES, 1)
        links = pd.DataFrame({"source": source, "target": target, "score": rng.normal(0, 0.1, len(source))})
        writer.write(PUBLISHED_LINKS, links.assign(method="resampling"))


@contextmanager
def serving(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "anchorlab.apps", "serve", folder, "--port", "0"]
    server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        address = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
        urlopen(address).close()
        yield address, psutil.Process(server.pid)
    finally:
        server.kill()


def first_view(page: Page, address: str | None, sought: str = ".curve[data-drawn]") -> float:
    """Seconds since the page was asked for. Without an address, it waits on in the page that is loading."""
    if address:
        page.goto(address, wait_until="commit")
    drawn = page.locator(sought)
    while not drawn.count():  # a locator's own waiting backs off to half a second
        time.sleep(0.03)
    return page.evaluate("performance.now()") / 1000


def response_time(page: Page, done: str, act: Callable[[], object]) -> float:
    time.sleep(1)
    page.locator(".explorer").evaluate(STOPWATCH, done)
    act()
    return page.evaluate("window.elapsed") / 1000


def report(name: str, seconds: list[float], target: float) -> None:
    spread = f" (median of {len(seconds)}, slowest {max(seconds):.2f})" if len(seconds) > 1 else ""
    print(
        f"{name}: {median(seconds):.2f} s{spread}, {median(seconds) / target:.0%} of {target} s", flush=True
    )


def measure(browser: Browser, address: str) -> None:
    page = browser.new_page(viewport={"width": 1280, "height": 1000})
    report("the finding, nothing cached", [first_view(page, address, ".al-finding")], 3)
    report("first view, nothing cached", [first_view(page, None)], 3)
    report("first view, later visits", [first_view(page, address) for _ in range(3)], 3)
    clicks = []
    for index in (5, 50, 120, 200, 290):
        row = page.locator(".sentence").nth(index)
        row.scroll_into_view_if_needed()
        clicks.append(
            response_time(page, f"root.querySelector('.details').dataset.sentence === '{index}'", row.click)
        )
    report("click, until the evidence shows", clicks, 0.2)
    page.get_by_text("Show the other methods").click()
    page.locator(".answers[data-drawn]").wait_for()
    for label in ("Similarity threshold", "Rollouts used"):
        slider = page.locator("marimo-slider").filter(has_text=label).get_by_role("slider")
        report(
            label,
            [response_time(page, "redrawn", lambda s=slider: s.press("ArrowLeft")) for _ in range(5)],
            0.5,
        )
    page.close()


def crowd(browser: Browser, address: str, visitors: int, server: psutil.Process) -> None:
    before, pages = server.memory_info().rss, [browser.new_page() for _ in range(visitors)]
    for number, page in enumerate(pages):
        first_view(page, address)
        page.locator(".sentence").nth(number).click()
    for number, page in enumerate(pages):
        page.locator(f".details[data-sentence='{number}']").wait_for()
    each = (server.memory_info().rss - before) / visitors
    print(
        f"{visitors} visitors at once each kept their own selection, at {each / 1e6:.0f} "
        f"MB each ({each / before:.0%} of the server)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=20)
    visitors = parser.parse_args().visitors
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        make_study(Path(folder, "study"))
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-headless-shell")
        )
        began = time.perf_counter()
        with serving(Path(folder)) as (address, server):
            report("server start", [time.perf_counter() - began], 5)
            time.sleep(3)
            measure(browser, f"{address}trace/")
            if visitors:
                crowd(browser, f"{address}trace/", visitors, server)


if __name__ == "__main__":
    main()
