import pickle
import shutil
import sqlite3

import diskcache
import pytest
import tiny

from anchorlab.core.weights import folder_fingerprint


def test_a_damaged_entry_is_computed_again(memo):
    memo.set("key", "first")
    with sqlite3.connect(memo.folder / "cache.db") as database:
        database.execute("UPDATE Cache SET value = ?", [b"garbage"])
    assert memo.recall("key", lambda: "second") == "second"
    assert memo.recall("key", lambda: "third") == "second"


def test_a_pickled_entry_is_never_loaded(memo, monkeypatch):
    with diskcache.Cache(str(memo.folder)) as other:
        other.set("key", {"pickled": True})
    monkeypatch.setattr(pickle, "load", lambda *_: pytest.fail("unpickled"))
    assert memo.get("key") is None


def test_the_fingerprint_follows_the_weights_not_the_folder(memo, tmp_path):
    first = folder_fingerprint(tiny.save(tmp_path / "a"), memo)
    assert folder_fingerprint(shutil.copytree(tmp_path / "a", tmp_path / "b"), memo) == first
    assert folder_fingerprint(tiny.save(tmp_path / "a", seed=1), memo) != first
