import json
import runpy
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, strategies as st
from loopback_raters import PROVIDERS, LoopbackRater, Reply

from anchorlab.core.errors import AnchorlabError
from anchorlab.core.memo import Memo
from anchorlab.core.progress import Cancelled, Progress
from anchorlab.core.stats import agreement_and_kappa
from anchorlab.raters.labels import KEYLESS, MEASURED, label, label_sentences, pending
from anchorlab.raters.local import example_traces
from anchorlab.raters.taxonomy import load_taxonomy
from anchorlab.raters.windows import WINDOW, Windows

NAMES = load_taxonomy().names
COLUMNS = ["index", "category", "depends_on", "summary", "rater", "error"]
TRACE = {
    "Okay, so the problem asks how many eggs are left in the crate.": "problem_setup",
    "Let me start by working out the total.": "plan_generation",
    "I recall that a dozen means twelve.": "fact_retrieval",
    "7 * 12 - 30 = 54": "active_computation",
    "Wait, I'm not sure the cracked ones were counted.": "uncertainty_management",
    "Let me double-check the subtraction.": "self_checking",
    "To sum up, most of the eggs remain.": "result_consolidation",
    "The final answer is \\boxed{54}.": "final_answer_emission",
}


def planted(count):
    """Each sentence says its own category, so that a record in the wrong row shows."""
    return [f"{NAMES[index % 7]} {{{{{index}}}}}" for index in range(count)]


def read_off(request):
    records = [
        {
            "index": sentence["index"],
            "category": sentence["text"].split()[0],
            "depends_on": [sentence["index"] - 1],
            "summary": sentence["text"],
        }
        for sentence in request.data["to_label"]
    ]
    return {"labels": records[::-1]}


@pytest.fixture
def server():
    with LoopbackRater(read_off) as running:
        yield running


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    """One store for the tests of the local labeller, so that it is fitted once."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on a busy machine, threads that wait for each other are far slower
    with Memo(tmp_path_factory.mktemp("labeller")) as store:
        yield store
    torch.set_num_threads(threads)


@pytest.mark.parametrize(("provider", "count"), list(zip(PROVIDERS, (1, 47, 1000), strict=True)))
def test_every_sentence_gets_its_own_record(server, memo, provider, count):
    sentences, options = planted(count), {"question": "Why?", "rater": server.name(provider), "memo": memo}
    calls = pending(sentences, **options)
    table = label(sentences, **options)
    assert calls == len(server.requests) == -(-count // WINDOW)
    assert list(table) == COLUMNS
    assert table["index"].tolist() == list(range(count))
    assert table["summary"].tolist() == sentences
    assert table["category"].tolist() == [sentence.split()[0] for sentence in sentences]
    assert table["depends_on"].tolist() == [[], *([index] for index in range(count - 1))]
    assert table["error"].isna().all()
    assert set(table["rater"]) == {server.rater(memo, provider).name}

    assert pending(sentences, **options) == 0
    pd.testing.assert_frame_equal(label(sentences, **options), table)
    assert len(server.requests) == calls


@given(st.integers(0, 500))
def test_windows_of_one_size_cover_any_trace(count):
    prompts = Windows(planted(count), "", load_taxonomy()).prompts
    spans = [[sentence["index"] for sentence in prompt.data["to_label"]] for prompt in prompts]
    assert {index for span in spans for index in span} == set(range(count))
    assert len(set(map(len, spans))) <= 1
    assert len(spans) == -(-count // WINDOW)


def test_a_window_has_context_of_bounded_size():
    data = Windows(["word " * 5_000] * 400, "long " * 50_000, load_taxonomy()).prompts[10].data
    before = [sentence["index"] for sentence in data["before"]]
    assert (before[:3], before[-2:]) == ([0, 1, 2], [198, 199])
    assert [sentence["index"] for sentence in data["after"]] == [220, 221]
    assert len(json.dumps(data)) < 50_000


SPOILED = {
    "skips one": lambda records: records[1:],
    "repeats one": lambda records: [records[1], *records[1:]],
    "renumbers": lambda records: [record | {"index": record["index"] - 20} for record in records],
    "invents a category": lambda records: [record | {"category": "musing"} for record in records],
}


@pytest.mark.parametrize("how", [*SPOILED, "refuses"])
def test_a_bad_window_fails_alone_and_is_asked_for_again(server, memo, how):
    def spoil(request):
        reply = read_off(request)
        if request.data["to_label"][0]["index"] != 20:
            return reply
        return Reply(ending="refusal") if how == "refuses" else {"labels": SPOILED[how](reply["labels"])}

    server.answer, sentences, rater = spoil, planted(60), server.rater(memo)
    table = label(sentences, rater=rater, memo=memo)
    assert table.index[table["category"].isna()].tolist() == list(range(20, 40))
    assert table.index[table["error"].notna()].tolist() == list(range(20, 40))

    server.answer = read_off
    assert pending(sentences, rater=rater, memo=memo) == 1
    assert label(sentences, rater=rater, memo=memo)["summary"].tolist() == sentences


def test_only_links_to_earlier_sentences_are_kept(server, memo):
    links = {"depends_on": [2, 0, 0, -1, 1, 99]}
    server.answer = lambda request: {"labels": [record | links for record in read_off(request)["labels"]]}
    assert label(planted(3), rater=server.name(), memo=memo)["depends_on"].tolist() == [[], [0], [0, 1]]


def test_the_users_taxonomy_reaches_the_rater(server, memo, tmp_path):
    path = tmp_path / "moods.csv"
    path.write_text("name,description\ncalm,Says {nothing} loudly\ncross,Grumbles\n")
    table = label(["cross now", "calm again"], rater=server.name(), taxonomy=path, memo=memo)
    assert table["category"].tolist() == ["cross", "calm"]
    assert "- calm: Says {nothing} loudly" in server.requests[0].instructions


def test_labelling_can_be_stopped(server, memo):
    progress = Progress()
    progress.stop.set()
    with pytest.raises(Cancelled):
        label(planted(3), rater=server.rater(memo), memo=memo, progress=progress)
    assert not server.requests


@pytest.mark.parametrize("rater", KEYLESS)
def test_keyless_labellers_know_a_plain_case_of_each_category(warm, rater, tmp_path):
    table = label(TRACE, rater=rater, memo=warm)
    assert table["category"].tolist() == list(TRACE.values())
    assert pending(TRACE, rater=rater, memo=warm) == 0
    table.to_parquet(tmp_path / "labels.parquet")
    assert pd.read_parquet(tmp_path / "labels.parquet")["summary"].isna().all()


@pytest.mark.parametrize("rater", KEYLESS)
def test_keyless_labellers_take_any_text(warm, rater):
    odd = ["", " \n", "答案是四十二。", "cut \ud83d", "9" * 50_000, "so " * 20_000]
    assert [category in NAMES for category in label(odd, rater=rater, memo=warm)["category"]] == [True] * 6
    empty = label([], rater=rater, memo=warm)
    assert (len(empty), list(empty)) == (0, COLUMNS)


@pytest.mark.parametrize("rater", KEYLESS)
def test_keyless_labellers_refuse_other_taxonomies(memo, rater):
    with pytest.raises(AnchorlabError, match="'safety' needs an LLM rater"):
        label(TRACE, rater=rater, taxonomy=load_taxonomy("safety"), memo=memo)


def test_bad_arguments(memo):
    with pytest.raises(AnchorlabError, match="use local, rules"):
        label(TRACE, rater="locale", memo=memo)
    with pytest.raises(AnchorlabError, match="not one string"):
        label_sentences("One sentence.")
    with pytest.raises(AnchorlabError, match="sentence 1 is not text"):
        label_sentences(["One.", None])


def test_the_local_labeller_is_fitted_once(warm, monkeypatch):
    monkeypatch.setenv("ANCHORLAB_CACHE", str(warm.folder))
    assert label_sentences(TRACE) == list(TRACE.values())
    monkeypatch.delattr("sklearn.linear_model.LogisticRegression")
    assert label_sentences(TRACE) == list(TRACE.values())


def test_the_local_labeller_reads_position(warm):
    sentence, filler = "So I need to find the number of apples.", ["3 + 4 = 7"] * 15
    categories = label([sentence, *filler, sentence, *filler], memo=warm)["category"]
    assert (categories[0], categories[16]) == ("problem_setup", "plan_generation")


def test_the_stated_figures_are_the_measured_ones(warm, published_data):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "labels.py"))
    traces = benchmark["published_traces"](published_data / "website.tar.xz", benchmark["SPLITS"]["held-out"])
    published = [category for trace in traces for category in trace.categories]
    for rater, stated in MEASURED.items():
        ours = [c for trace in traces for c in label(trace.sentences, rater=rater, memo=warm)["category"]]
        share, kappa = agreement_and_kappa(pd.Series(published), pd.Series(ours))
        assert share.n == stated.sentences
        assert (share.value, kappa.value) == pytest.approx((stated.agreement, stated.kappa), abs=0.005)
    assert MEASURED["local"].agreement > max(0.48, MEASURED["rules"].agreement)
    examples = {text for trace in example_traces() for _, text in trace}
    assert not examples & {sentence for trace in traces for sentence in trace.sentences}
