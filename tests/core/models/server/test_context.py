"""A server whose context is shorter than the model's configuration says."""

from types import SimpleNamespace

import pandas as pd
import planted
import pytest

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.models.server.context import listed_context, loaded_context

TRACE = "<think>\nWe want a product. Use the table of sevens.\n</think>\n\nIt is \\boxed{42}."
CONTEXT, FILLER, END = 400, " and so" * 150, "\n</think>\n\nIt is \\boxed{42}."
STATED = f"This model's maximum context length is {CONTEXT} tokens. However, you requested 2,300."


def narrow(server, how, *, seeded=True):
    """Half of its rollouts are too long for its context, which `limit.tokens` sets."""
    handle, write, limit = server.handle, server._write, SimpleNamespace(tokens=CONTEXT, refused=0, salt=0)

    def long_or_short(text, body):
        if planted.QUESTION not in text or text.endswith("\\boxed{"):
            return write(text, body)
        if " Long" in text:
            return (FILLER + END).removeprefix(text.partition(" Long")[2]), "stop"
        is_long = (body["seed"] + (0 if seeded else limit.salt)) % 2
        return (" Long" + FILLER if is_long else " Short") + END, "stop"

    def limited(path, headers, body):
        room = limit.tokens - (0 if how == "capped" else len(body["prompt"]))
        if how == "listed":
            server.pages["/v1/models"] = {"data": [{"id": "m", "max_model_len": limit.tokens}]}
        if body["max_tokens"] > room and (how != "silent" or room < 1):
            limit.refused += 1
            return 400, {"error": {"message": STATED if how == "stated" else "too many tokens"}}, {}
        return handle(path, headers, body | {"max_tokens": min(body["max_tokens"], room)})

    server._write, server.handle = long_or_short, limited
    return limit


def run(server, out, **options):
    return server.run(out, **{"trace": TRACE, "template": "{question}", "rollouts": 4} | options)


@pytest.mark.parametrize("how", ["listed", "stated", "unexplained", "capped", "silent"])
def test_long_rollouts_are_cut_off_until_the_server_has_room(server, tmp_path, how):
    limit = narrow(server, how)
    study, _ = run(server, tmp_path / "study")
    rows = study.table("rollouts")
    is_long = rows["text"].str.startswith(" Long")
    assert len(rows) == 4 * study.manifest.trace.num_cuts and 0 < is_long.sum() < len(rows)
    assert (rows["finish"] == "length").equals(is_long) and rows["answer"].isna().equals(is_long)
    assert f"cut {is_long.sum()} of the generations short" in server.notes[0]
    assert (limit.refused == 0) == (how in ("listed", "silent")) and limit.refused < 30
    prefixes = rows["cut"].map(lambda cut: 0 if how == "capped" else study.manifest.trace.cut(cut).tokens)
    assert set((prefixes + rows["num_tokens"])[is_long]) == {CONTEXT}  # all the room was used

    server.spent.clear()
    assert run(server, tmp_path / "study")[1].new_rollouts == len(server.spent) * (how == "silent")
    pd.testing.assert_frame_equal(study.table("rollouts"), rows)

    limit.tokens = 4096
    server.spent.clear()
    mended, spent = run(server, tmp_path / "study")
    assert spent.new_rollouts == len(server.spent) == is_long.sum()
    clean, _ = run(server, tmp_path / "clean", cache=tmp_path / "fresh")
    assert (clean.table("rollouts")["finish"] == "stop").all()
    pd.testing.assert_frame_equal(mended.table("rollouts"), clean.table("rollouts"))


def test_long_rollouts_stay_long_where_a_second_draw_would_differ(server, tmp_path):
    limit = narrow(server, "listed", seeded=False)
    first = run(server, tmp_path / "first")[0].table("rollouts")
    limit.tokens, limit.salt = 4096, 1  # each that was long would now be short
    second = run(server, tmp_path / "second")[0].table("rollouts")
    was_cut = first["finish"] == "length"
    assert set(second["text"][was_cut]) == {" Long" + FILLER + END} and (second["answer"] == "42").all()
    assert second["text"][~was_cut].equals(first["text"][~was_cut])


def test_without_their_beginnings_or_a_server_they_stay_cut_off(server, tmp_path):
    limit = narrow(server, "listed")
    rows = run(server, tmp_path / "study")[0].table("rollouts")
    limit.tokens = 4096
    pd.testing.assert_frame_equal(
        run(server, tmp_path / "study", cache=tmp_path / "fresh")[0].table("rollouts"), rows
    )
    server.stop()
    pd.testing.assert_frame_equal(run(server, tmp_path / "study")[0].table("rollouts"), rows)
    assert any("stay cut off" in note for note in server.notes)


def test_a_pilots_cut_off_rollouts_are_not_paid_for_twice_and_a_budget_finishes_them(server, tmp_path):
    limit = narrow(server, "silent")
    _, spent = run(server, tmp_path / "study", rollouts=None, budget=36)
    seeds = [call.body["seed"] for call in server.spent]
    assert len(seeds) == len(set(seeds)) and (spent.new_rollouts, spent.cached_rollouts) == (36, 0)
    limit.tokens = 4096
    study, _ = run(server, tmp_path / "study", rollouts=None, budget=36)
    assert study.table("rollouts")["finish"].tolist() == ["stop"] * 36


@pytest.mark.parametrize("how", ["listed", "silent"])
def test_a_rollout_that_leaves_no_room_to_ask_for_its_answer_has_none_for_now(server, tmp_path, how):
    limit, write = narrow(server, how), server._write

    def filling(text, body):
        if planted.QUESTION not in text or text.endswith("\\boxed{"):
            return write(text, body)
        ending = "</think>It is 42 now"
        return "~" * (CONTEXT - 2 - len(server.tokenizer.encode(text + ending))) + ending, "stop"

    server._write = filling
    rows = run(server, tmp_path / "study", rollouts=1)[0].table("rollouts")
    assert rows["answer"].isna().all() and (rows["finish"] == "stop").all()
    limit.tokens = 4096
    assert (run(server, tmp_path / "study", rollouts=1)[0].table("rollouts")["answer"] == "42").all()


def test_a_sampled_trace_may_fill_the_context(server, tmp_path):
    narrow(server, "listed")
    write = server._write
    long = "<think>\n" + ("We want " + "a very " * 12 + "long product. ") * 9
    server._write = lambda text, body: (long, "stop") if text.endswith("assistant:") else write(text, body)
    study, _ = run(server, tmp_path / "study", trace=None, rollouts=1)
    assert study.manifest.trace.truncated and len(study.table("rollouts")) == study.manifest.trace.num_cuts


def test_cuts_beyond_the_context_are_left_out_and_named(server, tmp_path):
    limit = narrow(server, "listed")
    trace = TRACE.replace("sevens", "sevens" + FILLER)
    with pytest.raises(AnchorlabError, match=r"but for cut 2.*exceeds its context of 400.*longer context"):
        run(server, tmp_path / "study", trace=trace, rollouts=1)
    assert set(anchorlab.Study(tmp_path / "study").table("rollouts")["cut"]) == {0, 1} and not limit.refused


@pytest.mark.parametrize(
    ("pages", "context"),
    [
        (
            {"/v1/models": {"data": [{"id": "a", "max_model_len": 64}, {"id": "m", "max_model_len": 900}]}},
            900,
        ),
        ({"/v1/models": {"data": [{"id": "a", "max_model_len": 900}, {"id": "m", "parent": "a"}]}}, 900),
        ({"/v1/models": {"data": [{"id": "x.gguf", "meta": {"n_ctx": 900, "n_ctx_train": 64}}]}}, 900),
        ({"/v1/models": [{"id": "m", "context_length": 2000, "top_provider": {"context_length": 900}}]}, 900),
        (
            {
                "/v1/models": {"data": [{"id": "m"}]},
                "/props": {"default_generation_settings": {"n_ctx": 900}},
            },
            900,
        ),
        ({"/v1/models": {"data": [{"id": "a", "n_ctx": 64}, {"id": "b", "n_ctx": 64}]}}, None),
        ({"/v1/models": {"data": [7, {"id": "m", "n_ctx": 0, "context_length": "8k"}]}, "/props": []}, None),
        ({"/v1/models": {"data": "none"}}, None),
    ],
)
def test_a_context_is_read_from_the_models_own_card(pages, context):
    assert listed_context(pages.get, "/v1", "m") == context


def test_ollama_is_asked_for_the_context_that_it_loaded_and_gets_a_caveat(server, tmp_path):
    server.pages["/api/ps"] = {"models": [{"name": "b"}, {"name": "m:latest", "context_length": CONTEXT}]}
    assert loaded_context(server.pages.get, "/v1", "b") is None
    study, _ = run(server, tmp_path / "study", rollouts=1)
    assert max(len(call.tokens) + call.body["max_tokens"] for call in server.spent) == CONTEXT
    assert "repeat_penalty" in study.manifest.model.server.caveats[0]
