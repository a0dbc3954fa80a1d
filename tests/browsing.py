"""A running app, and visitors to it."""

import re
import signal
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from types import SimpleNamespace
from urllib.parse import urlsplit

import forking
import psutil
from playwright.sync_api import expect

PATIENCE = 90  # seconds: a busy machine is no failure
expect.set_options(timeout=PATIENCE * 1000)


@contextmanager
def serving(*arguments, python=None, env=None):
    """Runs `anchorlab ARGUMENTS` on a free port: in a new `python` or forked. Gives where it is."""
    with NamedTemporaryFile("w") as log:
        arguments, output = [*map(str, arguments), "--port", "0"], Path(log.name).read_text
        if python:
            pid = psutil.Popen(
                [python, "-m", "anchorlab.apps", *arguments], stdout=log, stderr=log, env=env
            ).pid
        else:
            pid = forking.start(arguments, log.name).pid
        process, deadline = psutil.Process(pid), time.monotonic() + PATIENCE
        try:
            while not (found := re.search(r"The app is at ((http://[^/]+)\S*)", output())):
                assert process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline, output()
                time.sleep(0.05)
            yield SimpleNamespace(address=found[1], origin=found[2], process=process)
        finally:
            process.send_signal(signal.SIGINT)
            for stuck in psutil.wait_procs([process], 15)[1]:
                stuck.kill()
                raise AssertionError("Ctrl-C did not stop the app")
        assert "Traceback" not in output(), output()


class Visitors:
    """They share the browser's cache, as loading the app's scripts is most of what a visit costs."""

    def __init__(self, chromium, executable):
        nowhere_else = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        self.context = chromium.launch(executable_path=executable, args=[nowhere_else]).new_context()
        self.context.set_default_timeout(PATIENCE * 1000)
        self.faults = []

    def visit(self, address, height=1000):
        page, own = self.context.new_page(), urlsplit(address).netloc
        page.set_viewport_size({"width": 1280, "height": height})

        def foreign(url):
            return urlsplit(url).scheme in ("http", "https") and urlsplit(url).netloc != own

        page.on("request", lambda request: foreign(request.url) and self.faults.append(request.url))
        page.on("console", self._logged)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.goto(address)
        return page

    def _logged(self, message):
        # The browser asks for an icon by itself, which the login page lacks.
        if message.type == "error" and not message.location["url"].endswith("/favicon.ico"):
            self.faults.append(message.text)

    def leave(self):
        faults = list(self.faults)  # closing a page is no fault of the app's
        for page in self.context.pages:
            page.close()
        self.context.clear_cookies()
        self.faults.clear()
        return faults


def choose(page, label, option):
    menu(page, label).select_option(option)


def slide(page, label, key):
    page.locator("marimo-slider").filter(has_text=label).get_by_role("slider").press(key)


def menu(page, label):
    return page.locator("marimo-dropdown").filter(has_text=label).first.locator("select")


def field(page, label):
    return page.locator("marimo-text").filter(has_text=label).first.locator("input")


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def expect_to_fit(page, width):
    """Nothing makes the page itself scroll sideways, or is cut off at its edge."""
    page.set_viewport_size({"width": width, "height": 900})
    frames = "[...document.querySelectorAll('#App, .output-area')]"
    page.wait_for_function(f"{frames}.every((it) => it.scrollWidth <= it.clientWidth + 1)")
