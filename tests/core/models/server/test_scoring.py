"""However a server is asked for log-probabilities, they are those of an echo."""

import math

import planted
import pytest

import anchorlab
from anchorlab.core.memo import Memo
from anchorlab.core.models import Query
from anchorlab.core.progress import Progress

CUE = " And so on." * 60 + "\n\\boxed{"  # makes every prefix a long one
ANSWERS = ["4}", "7}", "42}"]


def scored(server, tmp_path, answers=ANSWERS):
    """Checks each score against the server's own rule. Gives the calls made for them, without the trial's."""
    study, _ = server.run(tmp_path / "study", rollouts=0)
    trace = study.manifest.trace
    queries = [Query(trace.cut(cut), CUE, answer) for cut in (1, 4) for answer in answers]
    with Memo() as memo, anchorlab.Model.of(study, {}).open(memo) as subject:
        subject.score(trace.trunk, [Query(trace.cut(0), CUE, "1}")], Progress())
        server.spent.clear()
        found = subject.score(trace.trunk, queries, Progress())
    for query, score in zip(queries, found, strict=True):
        before = server.tokenizer.encode(trace.trunk.text[: query.cut.chars] + CUE)
        tokens = server.tokenizer.encode(query.continuation)
        *values, brace = (server.logprob(at, token) for at, token in enumerate(tokens, len(before)))
        assert score == pytest.approx(sum(values) + math.log(math.exp(brace) + math.exp(-1)))  # or "}."
    assert all(planted.QUESTION in call.text for call in server.spent)
    return [call.body for call in server.spent]


@pytest.mark.parametrize(
    ("behaviour", "field", "calls"),
    [
        ({"forces": "raw"}, "allowed_token_ids", 14),
        ({"echoes_last": True}, "echo_last", 6),
        ({"echoes_last": True, "takes_tokens": False}, "echo_last", 6),
        ({"forces": "processed"}, "echo", 6),
        ({"forces": "raw", "takes_tokens": False}, "echo", 6),
        ({"rejects": {"echo_last", "allowed_token_ids"}}, "echo", 6),
        ({}, "echo", 6),
    ],
)
def test_the_prefix_is_echoed_only_where_nothing_else_gives_the_same(
    serve, tmp_path, behaviour, field, calls
):
    bodies = scored(serve(echoes=True, **behaviour), tmp_path)
    assert [body.keys() & {"echo", "echo_last", "allowed_token_ids"} for body in bodies] == [{field}] * calls


@pytest.mark.parametrize("refuses", [True, False])
def test_a_query_that_steps_fail_on_or_do_not_suit_is_echoed(serve, tmp_path, refuses):
    server = serve(echoes=True, forces="raw")

    def fault(body, reply):
        if body.get("allowed_token_ids") == server.tokenizer.encode("7"):
            reply["choices"][0]["logprobs"]["tokens"] = ["8"]
            return (400, {"error": "not that token"}, {}) if refuses else reply
        return None

    server.fault = fault
    bodies = scored(server, tmp_path, ["4}", "7}", "é}", "1 2 3 4 5 6 8 9 0}"])
    echoed = [server.tokenizer.decode(body["prompt"]).rpartition("{")[2] for body in bodies if "echo" in body]
    assert sorted(echoed) == sorted(["7}", "é}", "1 2 3 4 5 6 8 9 0}"] * 2)
