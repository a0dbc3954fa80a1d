"""Each intervention on text, against a subject whose rates can be worked out by hand."""

import json
import shutil

import numpy as np
import pandas as pd
import planted
import pytest
import stubborn
from loopback_raters import LoopbackRater, error
from stubborn import ANCHOR, IDLE, PLAN, THOUGHT, Stubborn, accuracy

import anchorlab
from anchorlab import AnchorlabError, AnchorlabWarning, intervene
from anchorlab.core.interventions.neutral import neutral
from anchorlab.core.outcomes import ANSWERS, BRANCHES, OUTCOMES
from anchorlab.core.study import Writer, correct

KEPT = accuracy(3, has_thought=True)
WITHOUT = [0, *stubborn.CHANCES[1:]]

pytestmark = pytest.mark.usefixtures("bag_of_words")


@pytest.fixture
def made(tmp_path):
    return stubborn.study(tmp_path / "study")


def one(found):
    (row,) = found.summary().to_dict("records")
    return row


def covers(row, **truths):
    """Half as wide again as the 95% intervals, so that a seed does not decide it."""
    for name, truth in truths.items():
        value, low, high = (row[name + end] for end in ("", "_low", "_high"))
        assert 1.5 * (low - value) <= truth - value <= 1.5 * (high - value), (name, truth, value)


def test_a_replacement_and_an_insertion(made):
    study, usual = made
    found = intervene(study, ANCHOR, replace=PLAN, rollouts=200, **usual)
    covers(row := one(found), baseline=KEPT, intervened=1, control_rate=accuracy(3))
    assert (row["surprise"], row["baseline_surprise"], row["control_surprise"]) == (1, 1, 3)
    assert "off-policy" in repr(found) and "1.0 nats a token" in repr(found)
    assert found.rollouts().query("arm == 'intervened'")["text"].str.startswith(f" {PLAN} ").all()

    found = intervene(study, 0, insert=THOUGHT, rollouts=200, **usual)
    covers(one(found), baseline=accuracy(4), intervened=KEPT, control_rate=accuracy(3))
    assert set(found.rollouts()["cut"]) == {1} and len(study.interventions().summary()) == 2


@pytest.mark.parametrize("length", [1, 12, 40, 95, 400, 3000])
def test_a_neutral_text_has_the_length_asked_for(length):
    assert abs(len(neutral(length)) - length) <= max(8, length / 10)


def test_a_removed_thought_comes_back_and_a_banned_one_does_not(made):
    study, usual = made
    removed = one(intervene(study, ANCHOR, remove=True, rollouts=400, **usual))
    covers(removed, baseline=KEPT, intervened=1 / 7 + 6 / 7 * accuracy(3), share=0.7, redraws=3 / 7)
    assert np.isnan(removed["control"])

    found = intervene(study, ANCHOR, ban=True, rollouts=400, **usual)
    covers(banned := one(found), intervened=accuracy(4, WITHOUT), redraws=4 * 3 / 7)
    assert abs(banned["control"]) < 0.06 and banned["beyond_control_high"] < -0.2
    texts = found.rollouts().query("arm == 'intervened'")["text"]
    assert not texts.str.contains(THOUGHT).any() and (texts.str.count(r"[.?]") == 4 + 1).all()
    # Pausing after each sentence must favour neither short nor long ones.
    counts = [texts.str.count(each[:10]).sum() for each in IDLE]
    assert max(counts) - min(counts) < 90 and sum(counts) > 1300


def test_a_thought_may_be_words_a_function_or_a_description(made):
    study, usual = made

    def sevens(sentence):
        return "sevens" in sentence

    for thought in (
        {"ban_words": ["SEVENS", "wai"]},
        {"ban": sevens},
        {"ban": "use the table of sevens. Now"},
    ):
        rows = intervene(study, ANCHOR, **thought, rollouts=30, control=False, **usual).rollouts()
        texts = rows.query("arm == 'intervened'")["text"]
        assert not texts.str.contains(THOUGHT).any() and texts.str.contains("Wait").any()
        assert set(rows["arm"]) == {"baseline", "intervened"}
    # This sentence lacks the thought, so it stays.
    assert set(intervene(study, 0, ban_words="Wait", rollouts=3, **usual).rollouts()["cut"]) == {1}
    assert "never came up" in repr(intervene(study, "start", ban_words="zebra", rollouts=3, **usual))


def test_a_function_is_asked_again_though_its_name_is_the_same(made):
    study, usual = made
    for word in ("sevens", "fun"):
        found = intervene(
            study, "start", ban=lambda text, word=word: word in text, name="mine", rollouts=20, **usual
        )
        texts = " ".join(found.rollouts().query("arm == 'intervened'")["text"])
        assert ("sevens" in texts, "fun" in texts) == (word == "fun", word == "sevens")


def test_a_rater_judges_a_description_in_batches(made):
    study, usual = made
    with LoopbackRater(lambda request: {"expresses_it": "table" in request.data["sentence"]}) as server:
        found = intervene(study, ANCHOR, ban="looks it up", rater=server.name(), rollouts=150, **usual)
    covers(one(found), intervened=accuracy(4, WITHOUT), redraws=4 * 3 / 7)
    assert not found.rollouts().query("arm == 'intervened'")["text"].str.contains(THOUGHT).any()
    with (
        LoopbackRater(lambda _: error(422)) as server,
        pytest.raises(AnchorlabError, match="could not judge"),
    ):
        intervene(study, ANCHOR, ban="looks it up", rater=server.name(), **usual)


def test_the_menu_is_what_prefer_draws_from(tmp_path, cli):
    study, usual = stubborn.study(tmp_path / "study", rollouts=200)
    served = len(usual["model"].weights.served)
    menu = anchorlab.alternatives(study, ANCHOR, progress=False).set_index("sentence")
    assert set(menu.index) == set(stubborn.SENTENCES) and menu.index[menu["own"]].tolist() == [THOUGHT]
    covers(menu.loc[PLAN], share=0.1, rate=1)
    covers(menu.loc[IDLE[0]], share=0.2, rate=accuracy(3))
    assert PLAN in cli("intervene", study.path, "--sentence", ANCHOR, "--alternatives")[1]
    assert len(usual["model"].weights.served) == served
    assert len(anchorlab.alternatives(study, ANCHOR, threshold=-1, progress=False)) == 1

    found = intervene(study, ANCHOR, prefer=PLAN, rollouts=60, tries=200, **usual)
    covers(one(found), intervened=1, share=0.1)
    assert found.rollouts().query("arm == 'intervened'")["text"].str.startswith(f" {PLAN}").all()


def test_what_cannot_be_met_is_never_scored(tmp_path):
    study, usual = stubborn.study(tmp_path / "study", Stubborn(chances=[1, 0, 0, 0, 0]))
    for asked in ({"ban": True}, {"remove": True}, {"prefer": PLAN}):
        row = one(found := intervene(study, ANCHOR, **asked, rollouts=5, tries=3, **usual))
        assert np.isnan([row["intervened"], row["effect"]]).all() and (row["unmet"], row["redraws"]) == (5, 3)
        assert "could not be met within 3 tries" in repr(found) and row["baseline_n"] == 5


def test_a_ban_that_few_get_through_is_not_scored_and_more_tries_go_on(made):
    study, usual = made
    assert np.isnan(one(intervene(study, ANCHOR, ban=True, tries=1, **usual))["effect"])
    row = one(found := intervene(study, ANCHOR, ban=True, tries=2, **usual))
    assert (
        row["unmet"] > 0
        and row["intervened_n"] == 50 - row["unmet"]
        and "needed the thought less" in repr(found)
    )
    assert len(study.interventions().summary()) == 1 and study.table("intervened")["condition"].nunique() == 3


def test_the_result_stands_without_a_control_that_cannot_be_met(tmp_path):
    trace = f"<think>\n{THOUGHT} {IDLE[1]}\n</think>\n\nIt is \\boxed{{42}}."
    study, usual = stubborn.study(tmp_path / "study", Stubborn(chances=[0, 0, 0, 1, 0]), trace=trace)
    row = one(found := intervene(study, 0, ban=True, tries=3, **usual))
    assert row["effect_high"] < -0.3 and np.isnan(row["control"]) and "stands without it" in repr(found)


def test_a_transplant_traces_the_same_sentences_elsewhere(made):
    study, usual = made
    found = intervene(study, system=stubborn.CARELESS, rollouts=200, **usual)
    curve = found.effects()
    assert curve["sentence"].tolist() == list(range(5)) and curve["control_rate"].nunique() == 1
    covers(curve.iloc[0], baseline=accuracy(4), intervened=accuracy(4) / 2, control_rate=accuracy(5) / 2)
    covers(one(found), baseline=0.9, intervened=0.45)

    weaker = planted.PlantedModel(other := Stubborn("weaker", skill=0.3))
    asked = {"model": weaker, "own_model": usual["model"], "rollouts": 200, "progress": False}
    covers(one(found := intervene(study, ANCHOR, **asked)), baseline=KEPT, intervened=0.3 * KEPT)
    assert {request.purpose for request in other.served} == {"transplant intervened", "transplant control"}
    assert "to weaker" in repr(found)
    with pytest.raises(AnchorlabError, match="nothing to compare"):
        intervene(study, ANCHOR, **usual)


def test_a_rater_sees_the_prompt_of_a_transplant(made):
    study, usual = made

    def careless(response):
        return response.system == stubborn.CARELESS

    row = one(intervene(study, ANCHOR, system=stubborn.CARELESS, outcome=careless, rollouts=3, **usual))
    assert (row["baseline"], row["intervened"], row["control_rate"]) == (0, 1, 1)


def test_the_baseline_is_fresh_and_asking_for_more_adds_to_it(made, tmp_path):
    study, usual = made
    served, before = usual["model"].weights.served, study.scores()
    first = intervene(study, ANCHOR, replace=PLAN, rollouts=4, **usual).rollouts()
    assert first.query("arm == 'baseline'")["text"].tolist() != study.rollouts(ANCHOR + 1)["text"].tolist()
    served.clear()
    more = intervene(study, ANCHOR, replace=PLAN, rollouts=6, cache=tmp_path / "empty", **usual).rollouts()
    assert sorted(request.index for request in served) == [4] * 3 + [5] * 3
    assert more.query("index < 4").reset_index(drop=True).equals(first) and study.scores().equals(before)

    correct(study, "answer", "", "36", "42")
    assert one(study.interventions())["control_rate"] == 1


def test_intervals_cover_the_effect(made):
    study, usual = made
    truth = accuracy(3) - KEPT
    asked = {"replace": IDLE[1], "rollouts": 20, "control": False}
    for seed in range(40):
        intervene(study, ANCHOR, seed=seed, **asked, **usual)
    rows = study.interventions().effects()
    assert ((rows["effect_low"] < truth) & (truth < rows["effect_high"])).sum() >= 36
    assert abs(rows["effect"].mean() - truth) < 0.06 and rows["effect"].std() > 0.05


def test_new_rollouts_are_rated_as_the_studys_were(made, cli, tmp_path):
    study, usual = made

    def rating(request):
        return {"reason": "", "answer_is_yes": PLAN in request.data["response"]}

    with LoopbackRater(rating) as server:
        anchorlab.rate(
            study, "Adds?", rater=server.name(), name="adds", include_reasoning=True, progress=False
        )
        with pytest.raises(AnchorlabError, match="if you trust it, name that rater"):
            intervene(study, ANCHOR, replace=PLAN, outcome="adds", cache=tmp_path / "empty", **usual)
        before = study.scores(outcome="adds")
        found = intervene(study, ANCHOR, replace=PLAN, outcome="adds", rollouts=100, **usual)
        covers(one(found), baseline=1 - 0.9**3, intervened=1)
        assert "the rate of adds" in repr(found) and study.scores(outcome="adds").equals(before)

        with Writer.open(study.path) as writer:  # as an earlier release left it
            writer.write(OUTCOMES, study.table("outcomes").drop(columns="recipe"))
        assert one(intervene(study, 0, replace=PLAN, outcome="adds", rollouts=9, **usual))["intervened"] == 1
        anchorlab.top_up(study, 0, rollouts=3, outcome="adds", **usual)
        assert study.curve(outcome="adds")["n"].tolist() == [7, 7, 4, 4, 4, 4]

    def length(response):
        return response.count("4") / 2

    anchorlab.rate(study, length, progress=False)
    assert one(intervene(study, 0, insert=PLAN, outcome=length, rollouts=9, **usual))["intervened"] == 0.5
    with pytest.raises(AnchorlabError, match="pass that as outcome="):
        intervene(study, 1, insert=PLAN, outcome="length", **usual)


def test_a_folder_is_pooled_by_problem(tmp_path, cli):
    for name, question in {"a": "Six times seven?", "b": "Seven times six?", "c": "Six times seven?"}.items():
        study, _ = planted.run(tmp_path / "all" / name, question=question, seed=ord(name))
        anchorlab.label(
            study, rater=lambda texts: ["x" if "table" in t else "y" for t in texts], name="l", progress=False
        )
    planted.run(tmp_path / "all/flat", question="Flat?", rollouts=1)
    usual = {"model": planted.PlantedModel(planted.PlantedSubject()), "progress": False}
    for where in ({}, {"category": "X"}):
        with pytest.warns(AnchorlabWarning, match="Skipped: .*flat"):
            found = intervene(tmp_path / "all", remove=True, **where, **usual)
        effects, row = found.effects().set_index("study"), one(found)
        assert set(effects["sentence"]) == {planted.ANCHOR} and (row["studies"], row["effect_n"]) == (3, 2)
        assert row["effect"] == pytest.approx(
            effects["effect"][["a", "b", "c"]] @ np.array([0.25, 0.5, 0.25])
        )
        covers(row, effect=planted.BEFORE - planted.AFTER)
    assert "the strongest anchor in 3 studies" in cli("intervene", tmp_path / "all", "--stored")[1]
    report = json.loads(cli("intervene", tmp_path / "all", "--stored", "--json")[1])
    assert (
        report["effect"]["value"] == row["effect"]
        and report["control"] is None
        and len(report["interventions"]) == 2
    )
    for table in ("summary", "effects", "rollouts"):
        assert cli("intervene", tmp_path / "all", "--stored", "--table", table)[0] == 0


def test_a_branch_reads_as_a_replacement(made):
    study, _ = made
    rows = pd.DataFrame(
        {"index": range(4), "answer": ["42", "36", "36", None], "finish": ["stop"] * 3 + ["length"]}
    )
    with Writer.open(study.path) as writer:
        writer.write(
            BRANCHES, rows.assign(cut=ANCHOR, edit="Guess.", text=" So.\n</think>\n\nDone.", rules=1)
        )
    row = one(found := study.interventions())
    assert (row["kind"], row["what"], row["intervened"], row["cut_off"]) == ("replace", "Guess.", 0.25, 1 / 8)
    assert row["baseline"] == study.curve()["accuracy"][ANCHOR + 1] and "study's own rollouts" in repr(found)
    anchorlab.rate(study, lambda response: response == "Done.", name="done", progress=False)
    assert one(study.interventions("done"))["effect"] == 0.75


def test_an_import_is_given_a_model(made, tmp_path):
    study, usual = made
    manifest = json.loads((study.path / "study.json").read_text())
    manifest["model"], manifest["settings"] = {"name": "Stubborn"}, {}
    manifest["trace"] |= {"origin": "imported", "prompt_tokens": None, "response_tokens": None}
    shutil.copytree(study.path, imported := tmp_path / "imported")
    (imported / "study.json").write_text(json.dumps(manifest))
    usual["model"].weights.start_tokens = list
    with pytest.raises(AnchorlabError, match="name one with --model"):
        intervene(imported, ANCHOR, ban=True)
    covers(one(intervene(imported, ANCHOR, ban=True, rollouts=100, **usual)), intervened=accuracy(4, WITHOUT))
    assert "study's own rollouts" in repr(intervene(imported, ANCHOR, rollouts=3, **usual))
    with pytest.warns(AnchorlabWarning, match="mix with the import's"):
        assert anchorlab.top_up(imported, 4, rollouts=2, **usual).curve()["n"].tolist() == [4, 4, 4, 4, 6, 6]
    with pytest.raises(AnchorlabError, match="cannot be mixed with those of other"):
        anchorlab.top_up(imported, 4, model=planted.PlantedModel(Stubborn("other")))


def test_a_top_up_past_a_limit_is_refused_before_the_model_is_looked_for(made, monkeypatch):
    study, _ = made
    monkeypatch.setattr("anchorlab.core.limits.MAX_STUDY_ROLLOUTS", 100)
    for rollouts, cause in [
        (0, "from 1 to 10,000"),
        (9_997, "10,001 rollouts at cut 0"),
        (40, "limit is 100"),
    ]:
        with pytest.raises(AnchorlabError, match=cause):
            anchorlab.top_up(study, 0, rollouts=rollouts, model="no/such-model")


def test_answers_that_an_llm_judged_stay_judged(made, tmp_path):
    study, usual = made
    with LoopbackRater(lambda _: error(422)) as server:
        with Writer.open(study.path) as writer:
            writer.write(ANSWERS, study.table("answers").assign(rater=server.name()))
        with pytest.raises(AnchorlabError, match="were judged by judge@"):
            anchorlab.top_up(study, 0, **usual)
        anchorlab.top_up(study, 0, rollouts=1, rater=server.name(), **usual)
        assert (
            one(intervene(study, 0, remove=True, rollouts=2, rater=server.name(), **usual))["effect_n"] == 4
        )
    assert set(study.table("answers")["rater"]) == {server.name()} and len(study.rollouts(0)) == 5


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"sentence": 9, "remove": True}, "no sentence 9"),
        ({"sentence": -1, "remove": True}, "whole number"),
        ({"sentence": "first", "remove": True}, "one of anchor, all, start"),
        ({"sentence": "start", "ban": True}, "no sentence to ban"),
        ({"sentence": 1, "remove": True, "hide": True}, "--remove and --hide are two"),
        ({"sentence": 1, "ban": True, "system": "x"}, "--ban and --system are two"),
        ({"sentence": 1, "replace": " "}, "between 1 and"),
        ({"sentence": 1, "replace": "\ud800"}, "half of a Unicode"),
        ({"sentence": 1, "remove": 1}, "takes True"),
        ({"sentence": 1, "remove": True, "rollouts": 10**8}, "rollouts must be"),
        ({"sentence": 1, "remove": True, "layer": 1}, "for steering"),
        ({"sentence": 1, "remove": True, "outcome": "x"}, "no outcome 'x'"),
        ({"sentence": 1, "ban": lambda text: True}, "pass name="),
        ({"sentence": 1, "ban": str.upper}, "True or False"),
        ({"remove": True}, "has no anchor"),
        ({"remove": True, "category": "x"}, "anchorlab label"),
        ({"sentence": 1, "hide": True}, "local weights"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(made, asked, message):
    study, usual = made
    tables = study.tables
    with pytest.raises(AnchorlabError, match=message):
        intervene(study, **asked, **usual)
    assert study.tables == tables
