import backups
import pytest

import anchorlab


@pytest.fixture(autouse=True)
def at_home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("ANCHORLAB_SUBJECT_API_KEY", raising=False)


@pytest.fixture
def vendor():
    with backups.Vendor() as server:
        yield server


@pytest.fixture
def chat(tmp_path, vendor):
    def run(out="s", model="m", **options):
        usual = {
            "task": backups.task(),
            "trace": backups.transcript(),
            "base_url": vendor.url,
            "progress": False,
        }
        return anchorlab.run(None, model, out=tmp_path / out, chat=True, **usual | options)

    return run
