"""What is sent to a well-behaved server, and what is made of its replies."""

import math
import threading

import pandas as pd
import planted
import pytest
from planted import ANCHOR, SENTENCES
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import anchorlab
from anchorlab.core.memo import Memo
from anchorlab.core.models.local.tokens import Tokens
from anchorlab.core.models.subject import Query
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trace import split_trace

CUTS = len(SENTENCES) + 1


def test_the_planted_anchor_is_found_and_no_seed_repeats(server, tmp_path):
    study, spent = server.run(tmp_path / "study", rollouts=30)
    scores = anchorlab.scores(study)
    assert scores["text"].tolist() == SENTENCES and spent.new_rollouts == 30 * CUTS
    assert scores.index[scores["anchor"]].tolist() == [ANCHOR]
    for method in ("resampling", "forced"):
        assert (
            scores[f"{method}_low"][ANCHOR]
            < planted.AFTER - planted.BEFORE
            < scores[f"{method}_high"][ANCHOR]
        )
    seeds = [call.body["seed"] for call in server.spent]
    assert len(set(seeds)) == len(seeds) == 1 + 2 * 30 * CUTS and max(seeds) < 2**31
    assert server.notes == [] and study.manifest.model.server.caveats == ()

    # The server wrote on after each forced box.
    forced = study.table("forced")
    assert (forced["text"].str.removesuffix(".") == forced["answer"] + "}").all()


def test_prefixes_are_slices_of_one_sequence_sent_in_sweeps_with_every_setting(server, tmp_path):
    study, _ = server.run(tmp_path / "study", trace=planted.TRACE, concurrency=1, temperature=0.7, top_p=0.9)
    trace = study.manifest.trace
    expected = []
    for cut in range(CUTS):
        prefix = list(trace.trunk.tokens[: trace.cut(cut).tokens])
        cue = server.tokenizer.encode(
            "\n" * (0 < cut < CUTS - 1) + "</think>\n\nThe final answer is \\boxed{"
        )
        expected += [prefix, prefix + cue]
    sent = [call.body["prompt"] for call in server.spent]
    assert sent == expected * 3
    neutral = {"top_k": -1, "min_p": 0, "repetition_penalty": 1, "skip_special_tokens": False}
    for call in server.spent:
        assert (neutral | {"temperature": 0.7, "top_p": 0.9}).items() <= call.body.items()


def test_a_long_cold_prefix_is_sent_alone_first(server, tmp_path):
    server.run(tmp_path / "study", trace=planted.TRACE, system="Be careful. " * 40, rollouts=2)
    limits = [call.body["max_tokens"] for call in server.spent]
    assert limits[0] == 1 and limits.count(1) == 1


def test_calls_overlap_up_to_the_limit_and_no_further(server, tmp_path):
    lock, full, counts = threading.Lock(), threading.Event(), {"now": 0, "most": 0}

    def hold(body, reply):
        with lock:
            counts["now"] += 1
            counts["most"] = max(counts.values())
        if counts["most"] == 6:
            full.wait(0.2)  # time for a seventh to arrive
            full.set()
        full.wait(5)
        with lock:
            counts["now"] -= 1

    server.fault = hold
    server.run(tmp_path / "study", trace=planted.TRACE, concurrency=6)
    assert counts["most"] == 6


def test_a_repeat_calls_nothing_and_a_top_up_draws_only_the_rest(server, tmp_path):
    server.run(tmp_path / "study", rollouts=2)
    server.calls.clear(), server.spent.clear()
    assert server.run(tmp_path / "study", rollouts=2)[1].new_rollouts == 0 and server.calls == []
    topped, spent = server.run(tmp_path / "study", rollouts=3)
    assert spent.new_rollouts == CUTS and len(server.spent) == 2 * CUTS
    at_once, _ = server.run(tmp_path / "other", rollouts=3, cache=tmp_path / "fresh", concurrency=1)
    pd.testing.assert_frame_equal(topped.table("rollouts"), at_once.table("rollouts"))

    server.stop()
    assert server.run(tmp_path / "offline", rollouts=3)[1].cached_rollouts == 3 * CUTS


def test_a_new_study_at_another_address_shares_no_cache(serve, tmp_path):
    first, second = serve(), serve()
    first.run(tmp_path / "study", rollouts=1)
    assert second.run(tmp_path / "other", rollouts=1)[1].cached_rollouts == 0


def test_an_unmarked_answer_is_asked_for(server, tmp_path):
    server.planted = planted.PlantedSubject(ending="It is %s or so.")
    rollouts = server.run(tmp_path / "study")[0].table("rollouts")
    assert rollouts["answer_cued"].all()
    assert (rollouts["text"].str.extract(r"It is (\S+) or so")[0] == rollouts["answer"]).all()


def test_the_end_of_turn_token_ends_a_rollout(server, tmp_path):
    def write_on(body, reply):
        reply["choices"][0] |= {
            "text": reply["choices"][0]["text"] + "<end>\\boxed{0}",
            "finish_reason": "length",
        }

    server.fault = write_on
    rollouts = server.run(tmp_path / "study")[0].table("rollouts")
    assert (rollouts["finish"] == "stop").all() and set(rollouts["answer"]) <= {"42", "42.0", "36", "48"}


def test_the_limit_shrinks_to_what_the_context_has_left(serve, tmp_path):
    server = serve(context=270)
    study, _ = server.run(tmp_path / "study", trace=planted.TRACE, template="{question}")
    assert max(len(call.tokens) + call.body["max_tokens"] for call in server.spent) == 270
    cut_off = study.table("rollouts").query("finish == 'length'")
    assert cut_off["answer"].isna().all()


def test_a_cut_is_not_put_where_text_would_be_encoded_otherwise():
    backend = Tokenizer(models.BPE({c: n for n, c in enumerate([*"ABab.Ċć", "ĊĊ"])}, [("Ċ", "Ċ")]))
    backend.pre_tokenizer, backend.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    codec, text = Tokens(PreTrainedTokenizerFast(tokenizer_object=backend)), "Aaaaaaaaaaaa.\n\nBbbbbbbbbbbb."
    plain = codec.of_continuation(text)

    def survives(encoding):
        cut = split_trace("", text, encoding)[1]
        return codec.tokenizer.encode(text[: cut.start]) == plain.tokens[: cut.token_start]

    assert survives(codec.stable(text, plain)) and not survives(plain)


@pytest.mark.parametrize("takes_tokens", [True, False])
def test_log_probabilities_are_those_of_the_continuation(serve, tmp_path, takes_tokens):
    server = serve(echoes=True, takes_tokens=takes_tokens)
    study, _ = server.run(tmp_path / "study", rollouts=0)
    trace, cue = study.manifest.trace, "\n\\boxed{"
    queries = [Query(trace.cut(cut), cue, "42}") for cut in (1, 4)]
    with Memo() as memo, anchorlab.Model.of(study, {}).open(memo) as subject:
        found = subject.score(trace.trunk, queries, Progress())
    for query, score in zip(queries, found, strict=True):
        tokens = server.tokenizer.encode(trace.trunk.text[: query.cut.chars] + cue + "42}")
        four, two, brace = (server.logprob(at, tokens[at]) for at in range(len(tokens) - 3, len(tokens)))
        assert score == pytest.approx(four + two + math.log(math.exp(brace) + math.exp(-1)))  # or "}."
