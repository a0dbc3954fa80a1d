"""A stored result is neither lost to a failure nor passed on to something else."""

import shutil

import planted
import pytest
from loopback_raters import LoopbackRater, error

import anchorlab
from anchorlab import AnchorlabError, AnchorlabWarning
from anchorlab.core.errors import printable
from anchorlab.core.study import correct, corrections

QUIET = {"progress": False}

pytestmark = pytest.mark.usefixtures("bag_of_words")


@pytest.fixture
def study(tmp_path):
    return planted.run(tmp_path / "all" / "study", rollouts=4)[0]


@pytest.fixture
def rater(tmp_path, monkeypatch):
    """After `break_down`, it refuses every call, and the cache is empty."""

    def reply(request):
        data = request.data
        if server.broken:
            return error(400)
        if "to_label" in data:
            label = {"category": "self_checking", "depends_on": [], "summary": "A step"}
            return {"labels": [label | {"index": each["index"]} for each in data["to_label"]]}
        same = {data.get("first"), data.get("second")} == {"42", "the product"}
        scores = dict.fromkeys(["validity", "coherence", "support"], 4)
        return {"reason": "So.", "same": same, "answer_is_yes": "42" in data.get("response", ""), **scores}

    def break_down():
        server.broken = True
        monkeypatch.setenv("ANCHORLAB_CACHE", str(tmp_path / "empty"))

    with LoopbackRater(reply) as server:
        server.broken, server.break_down = False, break_down
        yield server


def test_a_failing_judge_leaves_its_verdicts(rater, cli, tmp_path):
    study, _ = planted.run(tmp_path / "study", reference="the product", rollouts=10)
    anchorlab.judge(study, rater=rater.name(), **QUIET)
    before = study.curve()["accuracy"]
    rater.break_down()
    status, _, err = cli("judge", study.path, "--rater", rater.name())
    assert status == 1 and "fail" in err and before.max() > 0.5 and study.curve()["accuracy"].equals(before)


@pytest.mark.parametrize("named", [[], ["--name", "mine"]])
def test_a_failing_rater_leaves_its_ratings_and_labels(rater, cli, study, named):
    commands = [["rate", study.path, "Is it 42?", *named], ["label", study.path]]
    assert [cli(*command, "--rater", rater.name())[0] for command in commands] == [0, 0]
    before = [study.table(name) for name in ("outcomes", "labels")]
    rater.break_down()
    assert [cli(*command, "--rater", rater.name())[0] for command in commands] == [1, 1]
    assert before[0].equals(study.table("outcomes")) and before[1].equals(study.table("labels"))
    with pytest.raises(AnchorlabError, match="keeps its earlier"):
        anchorlab.rate(study, "Is it odd?", rater=rater.name(), name=before[0]["outcome"][0], **QUIET)


def test_a_failing_rater_leaves_a_faithfulness_tests_results(rater, study):
    options = {"model": planted.PlantedModel(planted.PlantedSubject()), "rater": rater.name(), "samples": 2}
    anchorlab.faithfulness(study, "direct", **options, **QUIET)
    rater.break_down()
    with pytest.warns(AnchorlabWarning, match="earlier results of direct stand"):
        figures = anchorlab.faithfulness(study, "direct", **options, **QUIET).figures()
    assert figures.set_index("figure")["value"]["validity"] == 4


@pytest.mark.parametrize("mend", ["judge", "run", "judge what is damaged"])
def test_lost_groups_are_made_again_from_the_rollouts(study, mend):
    before, file = study.scores(), study.path / "answers.parquet"
    file.write_text("?") if "damaged" in mend else file.unlink()
    with pytest.raises(AnchorlabError, match=r"`anchorlab judge` makes it again|delete it and repeat"):
        study.scores()
    planted.run(study.path, rollouts=4) if mend == "run" else anchorlab.judge(study, **QUIET)
    assert study.scores().equals(before)


@pytest.mark.parametrize("same_text", [True, False])
def test_ratings_and_matches_follow_the_text_of_a_rollout(study, same_text):
    anchorlab.rate(study, lambda response: "42" in response, name="mine", **QUIET)
    anchorlab.links(study, **QUIET)
    correct(study, "outcome", "mine", "rollouts:0:0", "yes")
    (study.path / "rollouts.parquet").unlink()
    if not same_text:
        shutil.rmtree(study.path.parent / ".cache")
    planted.run(study.path, planted.PlantedSubject(ending="Or \\boxed{%s}."), rollouts=4)
    kept = [len(study.rollouts(outcome="mine").dropna(subset="group")), len(study.table("matches"))]
    assert [*kept, len(corrections(study, "outcome", "mine"))] == ([28, 24, 1] if same_text else [0, 0, 0])


def test_another_outcome_of_one_name_does_not_inherit_corrections(study):
    def corrected(outcome):
        ratings = anchorlab.rate(study, outcome, name="mine", **QUIET)
        return (ratings["decided_by"] == "user").sum()

    corrected(lambda response: "42" in response)
    correct(study, "outcome", "mine", "rollouts:0:0", "yes")
    with pytest.warns(AnchorlabWarning, match="1 correction is set aside"):
        assert corrected(lambda response: "36" in response) == 0
    assert corrected(lambda response: "42" in response) == 1


def test_a_corpus_keeps_two_outcomes_of_one_name_apart_and_says_what_is_unrated(study):
    other, _ = planted.run(study.path.with_name("other"), question="Another?", rollouts=2)
    anchorlab.rate(study, lambda response: "42" in response, name="mine", **QUIET)
    anchorlab.rate(other, lambda response: "36" in response, name="mine", **QUIET)
    planted.run(other.path, question="Another?", rollouts=3)
    corpus = anchorlab.Corpus(study.path.parent, outcome="mine")
    assert len(corpus.groups) == 2 and "1 of 2 studies have rollouts without a rating" in str(
        corpus.notices()
    )


@pytest.mark.parametrize("file", ["rollouts.parquet", "labels.parquet", "study.json"])
def test_a_damaged_study_does_not_stop_the_others(study, cli, file):
    other, _ = planted.run(study.path.with_name("other"), question="Another?", rollouts=2)
    anchorlab.label(study.path.parent, rater="rules", **QUIET)
    expected = cli("corpus", other.path, "--format", "csv")[1]
    (study.path / file).write_text("?")
    status, out, err = cli("corpus", study.path.parent, "--format", "csv")
    assert (status, out) == (0, expected) and f"{file} is damaged" in err and "restore it" in err
    assert cli("scores", study.path.parent)[0] == 0


def test_no_text_can_reorder_the_terminal():
    controls = "".join(map(chr, [0x61C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]))
    assert printable(f"a{controls}b שלום") == "ab שלום"


def test_links_that_a_top_up_has_outgrown_are_named(study):
    anchorlab.links(study, **QUIET)
    planted.run(study.path, rollouts=5)
    with pytest.warns(AnchorlabWarning, match="leave out 6 newer rollouts"):
        study.scores()


def test_a_top_up_regroups_answers_that_earlier_rules_grouped(study):
    file, right = study.path / "answers.parquet", study.curve()["accuracy"]
    study.table("answers").drop(columns="rules").assign(group="42").to_parquet(file)
    assert not anchorlab.Study(study.path).curve()["accuracy"].equals(right)
    assert planted.run(study.path, rollouts=4)[0].curve()["accuracy"].equals(right)
