"""The memo store when it is damaged or planted, and `anchorlab cache`."""

import json
import os
import pickle
import sqlite3

import diskcache
import planted
import pytest

from anchorlab.core.memo import Memo, memo_key

LARGE = os.urandom(50_000).hex()  # kept in a file of its own


def test_a_damaged_entry_is_computed_again(memo):
    memo.set("key", "first")
    with sqlite3.connect(memo.folder / "cache.db") as database:
        database.execute("UPDATE Cache SET value = ?", [b"garbage"])
    assert memo.recall("key", lambda: "second") == "second"
    assert memo.recall("key", lambda: "third") == "second"


@pytest.mark.parametrize("damage", [os.remove, lambda file: os.truncate(file, 100)])
def test_so_is_one_whose_file_is_damaged(memo, damage):
    memo.set("key", LARGE)
    assert memo.get("key") == LARGE
    damage(*memo.folder.rglob("*.val"))
    assert memo.recall("key", lambda: "second") == "second"


def test_a_run_draws_again_exactly_what_was_damaged(tmp_path):
    first, _ = planted.run(tmp_path / "first", rollouts=4)
    with sqlite3.connect(tmp_path / ".cache/cache.db") as database:
        damaged = "UPDATE Cache SET value = substr(value, 2) WHERE key LIKE 'generation%' AND rowid % 3 = 0"
        count = database.execute(damaged).rowcount
    second, _ = planted.run(tmp_path / "second", subject := planted.PlantedSubject(), rollouts=4)
    assert len(subject.served) == count > 0
    assert second.table("rollouts").equals(first.table("rollouts"))


def test_a_damaged_database_is_named(cli, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/cache.db").write_bytes(b"not a database" * 100)
    status, _, err = cli("cache")
    assert status == 1 and str(tmp_path / "cache") in err and "move it away" in err


@pytest.mark.parametrize("key", ["key", ("a", "pickled", "key")])
@pytest.mark.parametrize("value", [{"pickled": True}, {"pickled": LARGE}])
def test_a_pickled_entry_is_never_loaded(cli, memo, monkeypatch, key, value):
    with diskcache.Cache(str(memo.folder)) as other:
        other.set(key, value)
    monkeypatch.setattr(pickle, "load", lambda *_: pytest.fail("unpickled"))
    assert memo.get("key") is None
    assert cli("cache")[0] == cli("cache", "--clear", "--all")[0] == 0


def test_an_entry_cannot_name_a_file_outside(memo, tmp_path):
    memo.set("key", LARGE)
    next(memo.folder.rglob("*.val")).rename(tmp_path / "mine")
    with sqlite3.connect(memo.folder / "cache.db") as database:
        database.execute("UPDATE Cache SET filename = '../mine'")
    assert memo.recall("key", lambda: "second") == "second"
    assert (tmp_path / "mine").exists()


@pytest.fixture
def listing(cli, memo):
    for fingerprint, name in [("a" * 32, "org/small"), ("b" * 32, "org/small"), ("c" * 32, "org/large")]:
        memo.name(fingerprint, name)
        for index in range(3):
            memo.set(memo_key("generation", fingerprint, index=index), "text")
    memo.set(memo_key("sentence-attention", "c" * 32), LARGE)
    memo.set(memo_key("unlearned-epoch", f"{'c' * 32}+{'d' * 32}"), 1)
    memo.set(memo_key("rating", "openai/judge"), "{}")
    return lambda *more: json.loads(cli("cache", "--format", "json", *more)[1])


def test_the_listing_is_by_model_and_kind(listing, memo):
    rows = listing()
    assert {(row["model"], row["fingerprint"], row["kind"], row["entries"]) for row in rows} == {
        ("org/small", "aaaaaaaa", "generation", 3),
        ("org/small", "bbbbbbbb", "generation", 3),
        ("org/large", "cccccccc", "generation", 3),
        ("org/large", "cccccccc", "sentence-attention", 1),
        ("org/large", "cccccccc", "unlearned-epoch", 1),
        ("openai/judge", "", "rating", 1),
    }
    assert rows[0]["bytes"] == pytest.approx(next(memo.folder.rglob("*.val")).stat().st_size, abs=200)


@pytest.mark.parametrize(
    ("chosen", "left"),
    [
        (["--model", "org/small"], 6),
        (["--model", "aaaaaaaa"], 9),
        (["--model", "org/large", "--kind", "generation"], 9),
        (["--kind", "rating", "--kind", "generation"], 2),
        (["--all"], 0),
    ],
)
def test_clearing_takes_what_is_listed_and_no_more(listing, memo, chosen, left):
    before, listed = listing(), listing(*chosen)
    assert listing("--clear", *chosen) == listed
    assert listing() == [row for row in before if row not in listed]
    assert sum(row["entries"] for row in listing()) == left
    assert any(memo.folder.rglob("*.val")) == bool(left)


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ([], "say what to clear"),
        (["--model", "org/small", "--model", "typo"], "'typo'"),
        (["--kind", "x"], "'x'"),
    ],
)
def test_a_mistake_clears_nothing(cli, listing, chosen, cause):
    before = listing()
    status, _, err = cli("cache", "--clear", *chosen)
    assert status == 1 and cause in err and listing() == before


def test_a_run_names_its_model_and_looking_makes_no_cache(cli, tmp_path):
    assert "There is no cache" in cli("cache")[2] and not (tmp_path / "cache").exists()
    planted.run(tmp_path / "study", rollouts=1)
    with Memo(tmp_path / ".cache") as memo:
        assert memo.get(memo_key("name", "planted")) == "planted"
