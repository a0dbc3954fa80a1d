import os
from pathlib import Path

import pytest
from hypothesis import settings

from anchorlab.core.memo import Memo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's cache or keys."""
    monkeypatch.setenv("ANCHORLAB_CACHE", str(tmp_path / "cache"))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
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
