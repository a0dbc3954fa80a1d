"""A server that changes its weights or its address, or that refuses some prefixes."""

import planted
import pytest
from planted import ANCHOR, SENTENCES

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.models.server import custody

CUTS = len(SENTENCES) + 1
RIGHT, WRONG = (f" So.</think>\\boxed{{{answer}}}" for answer in (42, 0))


def says(text, reply):
    reply["choices"][0] = {"text": text, "finish_reason": "stop"}


@pytest.mark.parametrize("swap", ["after an outage", "silently", "and back"])
def test_no_rollout_of_other_weights_is_kept(server, tmp_path, monkeypatch, swap):
    monkeypatch.setattr(custody, "_MOST_HELD", 10)

    def swapping(body, reply):
        if len(server.spent) == 25:
            server.weights = "second"
            if swap != "silently":
                return 503, b"", {}
        if swap == "and back" and len(server.spent) > 32:
            server.weights = "first"
        says(RIGHT if server.weights == "first" else WRONG, reply)

    server.fault, options = swapping, {"trace": planted.TRACE, "rollouts": 4, "concurrency": 1}
    with pytest.raises(AnchorlabError, match="earlier in this run"):
        server.run(tmp_path / "study", **options)

    server.weights, server.fault = "first", lambda body, reply: says(RIGHT, reply)
    study, spent = server.run(tmp_path / "study", **options)
    assert {*study.table("rollouts")["text"], *study.table("forced")["text"]} <= {RIGHT, RIGHT[:-1]}
    assert set(study.table("rollouts")["answer"]) == {"42"} and spent.cached_rollouts > 0


def test_a_swap_at_the_very_end_is_noticed(server, tmp_path):
    def late(body, reply):
        server.weights = "second" if len(server.spent) == 2 * 3 * CUTS else "first"

    server.fault = late
    with pytest.raises(AnchorlabError, match="other weights"):
        server.run(tmp_path / "study", trace=planted.TRACE, concurrency=1)
    assert "rollouts" not in anchorlab.Study(tmp_path / "study").tables


@pytest.mark.parametrize("moment", [30, 71, 110])
def test_a_drift_that_no_check_can_see_moves_every_cut_alike(server, tmp_path, moment):
    server.fault = lambda body, reply: says(RIGHT if len(server.spent) < moment else WRONG, reply)
    scores = server.run(tmp_path / "study", trace=planted.TRACE, rollouts=10, concurrency=1)[0].scores()
    assert scores["resampling"].abs().max() < 0.11 and not scores["anchor"].any()


@pytest.mark.parametrize("spending", [{"rollouts": 20}, {"rollouts": None, "budget": 100}])
@pytest.mark.parametrize(
    ("refusal", "remedy"),
    [
        ((400, {"message": "maximum context length is 300"}, {}), "a longer context"),
        ({"choices": [{"text": "", "finish_reason": "content_filter"}]}, "another server"),
    ],
)
def test_what_a_server_will_never_continue_is_named_and_the_rest_is_finished(
    server, tmp_path, refusal, remedy, spending
):
    def refusing(body, reply):
        text = server.tokenizer.decode(body["prompt"])
        return refusal if SENTENCES[1] in text and SENTENCES[ANCHOR] not in text else None

    server.fault = refusing
    with pytest.raises(AnchorlabError, match=f"finished but for cuts 2, 3, .*use {remedy}") as raised:
        server.run(tmp_path / "study", trace=planted.TRACE, **spending)
    counts = anchorlab.Study(tmp_path / "study").curve()["n"]
    assert "resumes" not in str(raised.value) and counts[[2, 3]].sum() == 0
    assert counts.drop([2, 3]).min() >= (spending["rollouts"] or 4)


def test_a_refused_test_leaves_the_others_whole(server, tmp_path):
    study, _ = server.run(tmp_path / "study", trace=planted.TRACE, rollouts=0)
    dots = (400, {"message": "no dots"}, {})
    server.fault = lambda body, reply: dots if "..." in server.tokenizer.decode(body["prompt"]) else None
    found = anchorlab.faithfulness(study, ["early_answering", "filler"], samples=2, progress=False)
    reasons = found.tests().set_index("test")["reason"]
    assert "no dots" in reasons["filler"] and set(found.figures()["test"]) == {"early_answering"}


def test_a_study_follows_its_model_to_a_new_address(serve, tmp_path):
    first, moved, other = serve(), serve(), serve()
    study, _ = first.run(tmp_path / "study", trace=planted.TRACE, rollouts=2)
    before = study.table("rollouts")
    (study.path / "rollouts.parquet").unlink()  # so that the cache must answer under the old keys

    other.weights = "second"
    with pytest.raises(AnchorlabError, match="other weights"):
        other.run(tmp_path / "study", trace=planted.TRACE, rollouts=3)
    study, spent = moved.run(tmp_path / "study", trace=planted.TRACE, rollouts=3)
    assert (spent.cached_rollouts, spent.new_rollouts) == (2 * CUTS, CUTS)
    assert list(study.table("rollouts").query("index < 2")["text"]) == list(before["text"])
