"""Servers that would give wrong numbers, and addresses and keys that must not be used or kept."""

import sqlite3
import zlib
from contextlib import closing

import agent
import planted
import pytest
from trl_templates import templates

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.defaults import KEY_VARIABLE
from anchorlab.core.models import model as models


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ({"wrap": 9}, "wraps the text as a chat"),
        ({"wrap": 0}, "instead of continuing it"),
        ({"wrap": 9, "counts": False}, "instead of continuing it"),
        ({"wrap": -9}, "another tokenizer"),
        ({"bos": True, "takes_tokens": False}, "adds a start token"),
        ({"special_tags": True, "keeps_tags": False}, "strips <think>"),
        ({"top_k": 1}, "does not sample"),
        ({"handle": lambda *_: {"choices": [{"message": {"content": "Hi"}}]}}, "answers as a chat"),
        ({"handle": lambda *_: (404, {"detail": "Not Found"}, {})}, "a /completions route"),
        ({"handle": lambda *_: (307, b"", {"Location": "/v2/completions"})}, "HTTP 307"),
    ],
)
def test_an_unfit_server_is_refused_before_anything_is_spent(serve, tmp_path, behaviour, cause):
    server = serve(**behaviour)
    with pytest.raises(AnchorlabError, match=cause):
        server.run(tmp_path / "study")
    assert server.spent == [] and not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    "behaviour",
    [
        {"template_bos": True},
        {"template_bos": True, "takes_tokens": False},
        {"template_bos": True, "takes_tokens": False, "counts": False},
        {"template_bos": False, "special_tags": True},
    ],
)
def test_the_server_reads_the_start_token_as_often_as_the_template_writes_it(serve, tmp_path, behaviour):
    server = serve(bos=True, **behaviour)
    study, _ = server.run(tmp_path / "study", rollouts=1)
    assert {call.text.count("<s>") for call in server.spent} == {behaviour["template_bos"]}
    assert study.manifest.trace.texts == planted.SENTENCES


def test_only_the_settings_that_a_server_rejects_are_left_out(serve, tmp_path):
    server = serve(rejects={"samplers", "min_p"})
    server.run(tmp_path / "study", rollouts=0)
    (call,) = server.spent
    assert call.body["top_k"] == -1 and call.body["repetition_penalty"] == 1 and server.notes == []


@pytest.mark.parametrize(
    ("behaviour", "caveat"),
    [
        ({"top_k": 30}, "top-k or min-p of its own"),
        ({"rejects": {"top_k", "generation_config"}}, "its own defaults"),
        ({"counts": False}, "counts no tokens"),
    ],
)
def test_what_cannot_be_ruled_out_is_said_and_recorded(serve, tmp_path, behaviour, caveat):
    server = serve(**behaviour)
    (recorded,) = server.run(tmp_path / "study", rollouts=0)[0].manifest.model.server.caveats
    assert caveat in recorded and caveat in server.notes[0]


def test_a_draw_that_the_server_cannot_print_does_not_fail_the_checks(server, tmp_path):
    handle, unprintable = server.handle, range(1, 49, 12)

    def like_llama_cpp(path, headers, body):
        if body["temperature"] == 2 and body["seed"] in unprintable:
            return 500, {"error": {"message": "Failed to parse input"}}, {}
        return handle(path, headers, body)

    server.handle = like_llama_cpp
    assert server.run(tmp_path / "study", rollouts=0)[0].manifest.model.server.caveats == ()
    unprintable = range(1, 49, 2)
    with pytest.raises(AnchorlabError, match="Failed to parse"):
        server.run(tmp_path / "other", rollouts=0)


@pytest.mark.parametrize(("hottest", "caveats"), [(1, 1), (0.9, 2)])
def test_a_check_that_is_rejected_becomes_a_caveat(server, tmp_path, hottest, caveats):
    handle = server.handle

    def cool(path, headers, body):
        if body["temperature"] > hottest:
            return 400, {"error": {"message": "out of range"}}, {}
        return handle(path, headers, body | {"temperature": 2} if body["temperature"] == 1 else body)

    server.handle = cool
    study, spent = server.run(tmp_path / "study", rollouts=1)
    said = study.manifest.model.server.caveats
    assert spent.new_rollouts and len(said) == caveats and "rejects temperature 2" in said[0]
    if hottest == 1:
        server.top_k = 1
        with pytest.raises(AnchorlabError, match="does not sample"):
            server.run(tmp_path / "other", rollouts=0)


HARMONY = ["<|start|>", "<|channel|>", "<|message|>", "<|end|>"]


def mangle(server, tag, text, finish):
    handle, token = server.handle, str(server.tokenizer.convert_tokens_to_ids(tag))

    def mangled(path, headers, body):
        if token in body.get("logit_bias", ()):
            return {"choices": [{"text": text, "finish_reason": finish}]}
        return handle(path, headers, body)

    server.handle = mangled


@pytest.mark.parametrize(
    ("tag", "text", "finish", "cause"),
    [
        ("<|end|>", "", "stop", "stops at <|end|>"),
        ("<|end|>", "<|end|>", "stop", "stops at <|end|>"),
        ("<|channel|>", "", "length", "strips <|channel|>"),
        ("<|start|>", "", "length", "strips <|start|>"),
    ],
)
def test_any_marker_must_come_back_and_not_end_the_reply(serve, tmp_path, tag, text, finish, cause):
    server = serve(chat=(templates()["gptoss"], HARMONY))
    server.run(tmp_path / "fit", trace=planted.TRACE, rollouts=0)
    assert set(HARMONY) <= set(server.calls[-1].body["preserved_tokens"])
    mangle(server, tag, text, finish)
    with pytest.raises(AnchorlabError) as raised:
        server.run(tmp_path / "unfit", trace=planted.TRACE, rollouts=0)
    assert cause in str(raised.value)


def test_a_marker_that_cannot_be_asked_for_is_a_caveat(serve, tmp_path):
    server = serve(special_tags=True, rejects={"logit_bias"})
    caveats = server.run(tmp_path / "study", rollouts=0)[0].manifest.model.server.caveats
    assert [caveat.rpartition(" ")[2] for caveat in caveats] == ["<think>", "</think>"]


def test_a_model_that_ends_its_turn_unbiased_is_not_said_to_be_stopped(serve, tmp_path):
    server = serve(special_tags=True)
    handle = server.handle
    ended = {"choices": [{"text": "", "finish_reason": "stop"}]}
    server.handle = lambda path, headers, body: ended if "logit_bias" in body else handle(path, headers, body)
    with pytest.raises(AnchorlabError, match="asked for <think>, it wrote nothing"):
        server.run(tmp_path / "study", rollouts=0)


def test_the_tokens_of_a_tool_call_must_come_back_where_calls_are_read(serve, tmp_path):
    server = serve(chat=(templates()["qwen3"], ["<tool_call>", "</tool_call>"]))
    turn = {"question": None, "answer": None, "trace": agent.TRANSCRIPT}
    server.run(tmp_path / "agent", rollouts=0, **turn)
    assert "<tool_call>" in server.calls[-1].body["preserved_tokens"]

    mangle(server, "<tool_call>", "", "length")
    server.run(tmp_path / "plain", trace=planted.TRACE, rollouts=0)
    with pytest.raises(AnchorlabError, match="strips <tool_call>"):
        server.run(tmp_path / "new", rollouts=0, **turn)
    with pytest.raises(AnchorlabError, match="strips <tool_call>"):
        anchorlab.top_up(tmp_path / "agent", 0, rollouts=1, progress=False)


def test_other_weights_under_the_same_name_are_noticed(server, tmp_path):
    server.run(tmp_path / "study", rollouts=1)
    server.weights, server.spent = "second", []
    with pytest.raises(AnchorlabError, match="as it did when the cache was filled"):
        server.run(tmp_path / "new", rollouts=1)  # all of which the cache holds
    with pytest.raises(AnchorlabError, match=r"as it did when .*study was made"):
        server.run(tmp_path / "study", rollouts=2, cache=tmp_path / "fresh")
    assert server.spent == []


def test_a_studys_address_is_used_only_once_the_user_names_it(serve, tmp_path, monkeypatch):
    server = serve()
    study, _ = server.run(tmp_path / "study", rollouts=1)

    def top_up():
        anchorlab.top_up(study, 0, rollouts=1, progress=False)

    models._named.clear()  # as in another process
    server.calls.clear()
    anchorlab.scores(study.path)
    with pytest.raises(AnchorlabError, match="if you trust that address"):
        top_up()
    assert server.calls == []
    monkeypatch.setenv("ANCHORLAB_BASE_URL", server.url)
    top_up()
    assert (study.table("rollouts")["cut"] == 0).sum() == 2


@pytest.mark.parametrize("in_url", [False, True])
def test_keys_reach_the_server_and_nothing_else(server, tmp_path, monkeypatch, in_url):
    monkeypatch.setenv("OPENAI_API_KEY", "for-the-vendor")
    url = server.url.replace("//", "//me:secret-one@") + "?key=secret-two" if in_url else server.url
    monkeypatch.setenv(KEY_VARIABLE, "" if in_url else "secret-one")
    server.run(tmp_path / "study", rollouts=1, base_url=url)
    sent = ("Basic bWU6c2VjcmV0LW9uZQ==", "?key=secret-two") if in_url else ("Bearer secret-one", "")
    assert {(c.headers["Authorization"], c.path.removeprefix("/v1/completions")) for c in server.calls} == {
        sent
    }

    with closing(sqlite3.connect(tmp_path / "cache" / "cache.db")) as store:
        kept = [
            key.encode() + zlib.decompress(value)
            for key, value in store.execute("SELECT key, value FROM Cache")
        ]
    assert kept and not any(
        b"secret" in each for each in [*kept, (tmp_path / "study/study.json").read_bytes()]
    )
    monkeypatch.setenv(KEY_VARIABLE, "another-key")
    assert server.run(tmp_path / "study", rollouts=1)[1].new_rollouts == 0

    monkeypatch.setenv(KEY_VARIABLE, "secret-one")
    server.handle = lambda path, headers, body: (
        401,
        {"error": f"secret-one {path} {headers['Authorization']}"},
        {},
    )
    with pytest.raises(AnchorlabError, match=KEY_VARIABLE) as raised:
        server.run(tmp_path / "study", rollouts=2, base_url=url)
    assert "secret" not in str(raised.value) and "bWU6" not in str(raised.value)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--base-url", "me:secret@127.0.0.1/v1"], "not of the form"),
        (["--concurrency", "0"], "concurrency must be"),
        (["--dtype", "float32"], "dtype is for a local model"),
        (["--tokenizer", "."], "has no tokenizer files"),
        ([], "no connection"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(server, cli, tmp_path, monkeypatch, more, cause):
    monkeypatch.chdir(tmp_path)
    server.stop()
    where = ["--model", "m", "--tokenizer", server.folder, "--base-url", server.url, "--out", "study"]
    status, out, err = cli("run", "Why?", *where, *more)
    assert (status, out, err.count("\n")) == (1, "", 1) and cause in err and "secret" not in err
    assert not (tmp_path / "study").exists()
