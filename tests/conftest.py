import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from anchorlab.core.memo import Memo
from anchorlab.core.models.embeddings import Embedder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# These files start first, so that no worker is left alone with one at the end.
SLOW = ("browser", "crashes", "cluster", "install", "scores", "examples", "page", "real_server", "tutorial")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in SLOW)
    gc.freeze()  # the libraries are imported by now, and no collection need walk them again


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's cache or keys."""
    monkeypatch.setenv("ANCHORLAB_CACHE", str(tmp_path / "cache"))
    for name in (
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "ANCHORLAB_TOKEN",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def memo(isolated):
    with Memo() as store:
        yield store


@pytest.fixture(scope="session")
def published_data():
    folder = os.environ.get("ANCHORLAB_TEST_DATA")
    if not folder:
        pytest.skip("ANCHORLAB_TEST_DATA does not name the folder of published data")
    return Path(folder)


@pytest.fixture(scope="session")
def website(published_data, tmp_path_factory):
    """The website's traces, imported. Tests that change one must copy it."""
    import anchorlab

    folder = tmp_path_factory.mktemp("website")
    source = published_data / "website.tar.xz"
    report = anchorlab.import_studies(source, out=folder / "studies", cache=folder / "cache", progress=False)
    assert report["error"].isna().all()
    return folder / "studies"


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    import tiny

    return str(tiny.save(tmp_path_factory.mktemp("tiny")))


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its status, standard output and standard error."""
    from anchorlab.apps.cli import main

    def call(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return call


@pytest.fixture(scope="module")
def visitors():
    from browsing import Visitors
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright:
        yield Visitors(playwright.chromium, chromium)


@pytest.fixture
def visit(visitors):
    """Opens an address in a new page. A console error or a request to another host fails the test."""
    yield visitors.visit
    assert visitors.leave() == []


@pytest.fixture
def bag_of_words(monkeypatch):
    """Stands in for the embedder, and collects what it was given."""
    import planted

    texts = []
    monkeypatch.setattr(Embedder, "fingerprint", "planted")
    for method in ("__call__", "estimates"):
        monkeypatch.setattr(Embedder, method, lambda _, some: texts.extend(some) or planted.embed(some))
    return texts
