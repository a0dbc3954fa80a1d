"""Labels, verdicts, outcomes and corrections on a study."""

import json
import shutil

import planted
import pytest
from loopback_raters import LoopbackRater, Reply, error
from planted import ANCHOR, PlantedSubject
from sklearn.metrics import cohen_kappa_score, confusion_matrix

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.labels.categories import PAPER_CATEGORIES
from anchorlab.core.outcomes.evidence import read_evidence
from anchorlab.core.outcomes.groups import answer_groups
from anchorlab.core.study.corrections import correct
from anchorlab.raters.labels import MEASURED
from anchorlab.raters.taxonomy import load_taxonomy


@pytest.fixture
def study(tmp_path):
    return planted.run(tmp_path / "study", rollouts=40)[0]


def labelling(category):
    return lambda request: {
        "labels": [
            {"index": row["index"], "category": category, "depends_on": [], "summary": "a step"}
            for row in request.data["to_label"]
        ]
    }


def test_core_and_the_raters_agree_on_the_papers_categories():
    assert load_taxonomy().names == PAPER_CATEGORIES


def test_keyless_labels_reach_the_scores_with_their_measured_agreement(cli, study):
    status, out, err = cli("label", study.path)
    assert status == 0 and str(MEASURED["local"]) in err
    categories = anchorlab.scores(study)["category"]
    assert categories.isin(PAPER_CATEGORIES).all() and categories[0] in out
    assert str(MEASURED["local"]) in cli("scores", study.path)[2]


def test_an_llm_is_quoted_first_retried_after_a_failure_and_paid_once(cli, study):
    with LoopbackRater(lambda _: Reply(ending="refusal")) as server:
        command = ["label", study.path, "--rater", server.name(), "--taxonomy", "safety"]
        assert cli(*command, "--dry-run")[1] == "1\n" and server.requests == []
        assert cli(*command)[0] == 1 and anchorlab.scores(study)["category"].isna().all()
        server.answer = labelling("concealment")
        status, _, err = cli(*command)
        assert status == 0 and "11 tokens in, 7 out" in err
        assert set(anchorlab.scores(study)["category"]) == {"concealment"}
        assert cli(*command, "--dry-run")[1] == "0\n"


def test_a_bad_key_stops_with_one_line_and_changes_nothing(cli, study):
    with LoopbackRater(lambda _: error(401)) as server:
        status, _, err = cli("label", study.path, "--rater", server.name())
    assert status == 1 and err.count("\n") == 1 and "labels" not in study.tables


def test_a_corrected_label_wins_survives_and_can_be_withdrawn(study):
    anchorlab.label(study, rater="rules", progress=False)
    correct(study, "label", "reasoning", "2", "final_answer_emission")
    with LoopbackRater(labelling("self_checking")) as server:
        anchorlab.label(study, rater=server.name(), progress=False)
    assert anchorlab.scores(study)["category"][1:4].tolist() == [
        "self_checking",
        "final_answer_emission",
        "self_checking",
    ]
    assert "final_answer_emission" not in study.table("labels")["category"].tolist()
    assert anchorlab.audit(study, server.name(), "corrected").differences["index"].tolist() == [2]
    correct(study, "label", "reasoning", "2", None)
    assert set(anchorlab.scores(study)["category"]) == {"self_checking"}


def test_an_audit_of_two_raters(cli, website, tmp_path):
    study = shutil.copytree(next(website.glob("*qwen*/correct*/problem_2236")), tmp_path / "study")
    first = anchorlab.scores(study)["category"]
    second = anchorlab.label(study, rater="rules", progress=False)["category"]
    found = json.loads(cli("audit", study, "published", "rules", "--json")[1])
    assert found["agreement"] == pytest.approx((first == second).mean())
    assert found["kappa"] == pytest.approx(cohen_kappa_score(first, second))
    assert [row["index"] for row in found["differences"]] == first.index[first != second].tolist()
    order = list(dict.fromkeys(cell["first"] for cell in found["confusion"]))
    counts = confusion_matrix(first, second, labels=order)
    assert [cell["count"] for cell in found["confusion"]] == counts.ravel().tolist()
    assert counts.sum() == len(first) and order[:2] == ["problem_setup", "plan_generation"]
    assert "it has rules, published" in cli("audit", study, "published", "nobody")[2]


def test_a_corrected_verdict_changes_the_scores_but_not_the_record(study):
    record = study.table("answers")
    for wrong in ("36", "48"):
        correct(study, "answer", "", wrong, "42")
    anchorlab.judge(study, progress=False)
    assert (anchorlab.scores(study)["resampling"] == 0).all() and study.table("answers").equals(record)
    correct(study, "answer", "", "42.0", "42.0")
    assert set(read_evidence(study).rollouts.query("not hit")["group"]) == {"42.0"}


def test_the_judge_is_asked_about_distinct_undecided_answers(cli, tmp_path):
    trace = planted.TRACE.replace("42", "the product")
    study, _ = planted.run(tmp_path / "study", trace=trace, reference=None)
    assert (anchorlab.scores(study)["resampling"] == 0).all()
    with LoopbackRater(
        lambda request: {
            "reason": "",
            "same": {request.data["first"], request.data["second"]} == {"42", "the product"},
        }
    ) as server:
        quoted = int(cli("judge", study.path, "--rater", server.name(), "--dry-run")[1])
        assert cli("judge", study.path, "--rater", server.name())[0] == 0
    assert 0 < len(server.requests) == quoted <= 6
    assert anchorlab.scores(study)["anchor"][ANCHOR]


def test_a_function_is_an_outcome_for_every_method(study):
    seen = []

    def wrong(response):
        seen.append(response)
        return "42" not in response

    anchorlab.rate(study, wrong, progress=False)
    assert not any("sevens" in response for response in seen)  # the thinking is not the response
    answers, outcome = anchorlab.scores(study), anchorlab.scores(study, outcome="wrong")
    for method in ("resampling", "counterfactual", "forced"):
        assert outcome[method].tolist() == pytest.approx((-answers[method]).tolist())
    with pytest.raises(AnchorlabError, match="it has 'wrong'"):
        anchorlab.scores(study, outcome="other")


def test_a_question_in_words_on_an_open_ended_study(cli, tmp_path):
    subject = PlantedSubject(ending="Give me %s coins.", cut_off=0.1)
    study, _ = planted.run(tmp_path / "study", subject, open_ended=True)
    assert anchorlab.scores(study)["resampling"].isna().all()

    def rating(request):
        response = request.data["response"]
        return (
            Reply(ending="refusal")
            if "48" in response
            else {"reason": "It says so.", "answer_is_yes": "42" in response}
        )

    with LoopbackRater(rating) as server:
        command = ["rate", study.path, "Does it ask for 42?", "--rater", server.name(), "--name", "greedy"]
        assert cli(*command, "--dry-run")[1] == "4\n"
        status, _, err = cli(*command)
    assert (
        status == 1 and "ratings failed and are left out" in err and f"Sentence {ANCHOR} is an anchor" in err
    )
    rollouts, evidence = study.table("rollouts"), read_evidence(study).rollouts
    failed = rollouts[rollouts["text"].str.contains("48")]
    assert evidence.merge(failed, on=["cut", "index"]).empty
    unanswered = (evidence["group"] == "(no answer)").mean()
    assert unanswered == pytest.approx((rollouts["finish"] == "length").mean(), abs=0.01)

    correct(study, "outcome", "greedy", "rollouts:{}:{}".format(*failed[["cut", "index"]].iloc[0]), "yes")
    assert read_evidence(study).rollouts["hit"].sum() == evidence["hit"].sum() + 1


def test_an_outcome_that_failed_everywhere_scores_nothing(cli, tmp_path):
    study, _ = planted.run(tmp_path / "study", PlantedSubject(cut_off=0.3), rollouts=10)
    with pytest.raises(AnchorlabError, match="pass name="):
        anchorlab.rate(study, lambda _: True)
    anchorlab.rate(study, lambda _: "yes", name="threat", progress=False)
    assert anchorlab.scores(study, outcome="threat")[["resampling", "anchor"]].isna().all(axis=None)
    assert "have no rating" in cli("scores", study.path, "--outcome", "threat")[2]


def test_an_outage_does_not_displace_good_labels(study):
    before = anchorlab.label(study, rater="rules", progress=False)["category"]
    with LoopbackRater(lambda _: error(500)) as server:
        assert anchorlab.label(study, rater=server.name(), progress=False)["error"].notna().all()
    assert anchorlab.scores(study)["category"].equals(before)


def test_a_correction_moves_a_whole_group_and_corrections_chain(tmp_path):
    study, _ = planted.run(tmp_path / "study", reference="the product", rollouts=5)
    for answer, same_as in [("42", "the product"), ("36", "48"), ("48", "36")]:
        correct(study, "answer", "", answer, same_as)
    assert answer_groups(study).to_dict() == {
        "42": "the product",
        "42.0": "the product",
        "36": "36",
        "48": "36",
    }
