"""A server that takes long calls only as streams."""

import json

import pandas as pd
import planted
import pytest

from anchorlab.core.models.server.replies import Failure, Reply, read_reply


def stream(*events):
    return b": waiting\r\n\r\n" + b"".join(b"data: %s\r\n\r\n" % json.dumps(each).encode() for each in events)


def piece(text, finish=None, **more):
    return {"choices": [{"text": text, "finish_reason": finish, **more}]}


@pytest.mark.parametrize("takes_options", [True, False])
def test_a_demand_for_streams_is_met_and_gives_the_same_study(server, tmp_path, takes_options):
    options = {"trace": planted.TRACE, "rollouts": 2, "concurrency": 1}
    plain, _ = server.run(tmp_path / "plain", cache=tmp_path / "other", **options)
    refused = []

    def demanding(body, reply):
        if body["max_tokens"] > 1000 and not body.get("stream"):
            refused.append(body)
            return 400, {"error": "Above 1000, max_tokens needs stream=true"}, {}
        if "stream_options" in body and not takes_options:
            refused.append(body)
            return 422, {"detail": "unknown field stream_options"}, {}
        if not body.get("stream"):
            return reply
        (choice,) = reply["choices"]
        usage = [{"choices": [], "usage": reply["usage"]}] * takes_options
        events = stream(*map(piece, choice["text"]), piece("", choice["finish_reason"]), *usage)
        return 200, events + b"data: [DONE]\n\n", {}

    server.fault = demanding
    streamed, _ = server.run(tmp_path / "streamed", **options)
    assert len(refused) == 2 - takes_options and server.notes == []
    assert not any(call.body.get("stream") for call in server.calls if call.body["max_tokens"] <= 1000)
    pd.testing.assert_frame_equal(streamed.table("rollouts"), plain.table("rollouts"))


def test_the_pieces_of_a_stream_are_joined():
    first, second = (piece(text, logprobs={"tokens": [text]}) for text in ("é\u2028", " b"))
    usage = {"usage": {"prompt_tokens": 5, "completion_tokens": 2}}
    reply = read_reply(200, stream(first, second, piece(None, "length"), usage), None)
    assert reply == Reply("é\u2028 b", "length", 5, 2, {"tokens": ["é\u2028", " b"]})


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (stream(piece("So")), "broken"),
        (stream(piece("So")) + b"data: [DONE]\n\n", "broken"),
        (stream(piece("So")) + b'data: {"choi\n\n' + stream(piece("", "stop")), "broken"),
        (stream(piece("So"), {"error": "overloaded"}, piece("", "stop")), "broken"),
        (stream(piece("So"), piece("", "stop") | {"error": {"message": "lost"}}), "broken"),
        (stream({"error": {"code": 429}}), "busy"),
        (stream({"error": {"code": 400, "message": "too long"}}), "refused"),
        (stream(piece("So"), piece("", "content_filter")), "refused"),
        (stream(piece("", reasoning="Hmm"), piece("So", "stop")), "refused"),
        (stream({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}), "refused"),
    ],
)
def test_a_stream_that_goes_wrong_is_never_a_rollout(content, kind):
    with pytest.raises(Failure) as raised:
        read_reply(200, content, None)
    assert raised.value.kind == kind
