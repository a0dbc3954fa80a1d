"""A rollout's answer is its own, and studies that earlier rules read are never mixed in unseen."""

import json
import shutil
import warnings
from pathlib import Path

import pandas as pd
import planted
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from planted import SENTENCES, PlantedSubject

import anchorlab
from anchorlab import AnchorlabWarning
from anchorlab.core.outcomes.answers import RULES, rollout_answer
from anchorlab.core.published.files import Rollout
from anchorlab.core.published.records import rollout_rows
from anchorlab.core.resampling import misread_notices
from anchorlab.core.traces.trace import Trace, split_trace

TRACE = " ".join([SENTENCES[0], "Six sixes make \\boxed{36}.", *SENTENCES[2:], "It is \\boxed{42}."])
EARLIER = "earlier rules"


def untagged():
    """It boxes a step on the way, and never its rollouts' answers."""
    return PlantedSubject(TRACE, ending="It is %s or so.")


@pytest.fixture
def old(tmp_path):
    """That subject's study as release 385e0cf wrote it."""
    return shutil.copytree(Path(__file__).parents[2] / "formats/1-untagged", tmp_path / "old" / "study")


def files(folder):
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*")}


def said(rows):
    return rows["text"].str.extract(r"It is (\S+) or so")[0].tolist()


def test_a_box_in_the_prefix_is_not_the_rollouts_answer(tmp_path):
    study, _ = planted.run(tmp_path / "study", untagged())
    assert study.table("rollouts")["answer"].tolist() == said(study.table("rollouts"))
    assert anchorlab.scores(study).query("anchor")["index"].tolist() == [planted.ANCHOR]


@pytest.mark.parametrize(
    ("prefix", "text", "thinking", "answer"),
    [
        ("So \\boxed{1}. Go on.", " It makes two.", False, None),
        ("So \\boxed{1}.\n\n", "\\boxed{2}", False, "2"),
        ("So \\boxed{1}. Go on.", "", False, None),
        ("First \\boxed{1}. Then \\boxed{2}.", "\n", False, "2"),
        ("<answer>1</answer> Or not.", " Who knows.", False, None),
        ("So \\boxed{1}.", " Or \\boxed{2}.</think>Done.", True, None),
        ("So \\boxed{1}.", "</think>\\boxed{3}", True, "3"),
        ("So.</think>\\boxed{1}. Or", " not.", True, None),
    ],
)
def test_only_what_it_writes_counts_unless_it_adds_nothing(prefix, text, thinking, answer):
    assert rollout_answer(prefix, text, thinking) == answer


def test_an_old_study_says_so_and_opening_it_changes_nothing(old, cli):
    before = files(old)
    with pytest.warns(AnchorlabWarning, match=f"130 answers were read by {EARLIER}"):
        assert anchorlab.scores(old)["resampling"].tolist()[2:] == [0, 0, 0, 0, 1]
    with pytest.warns(AnchorlabWarning, match=EARLIER):
        anchorlab.faithfulness(old, []).figures()
    assert EARLIER in cli("scores", old, "--format", "csv")[2] and files(old) == before


def test_judge_reads_it_as_a_new_run_would(old, tmp_path):
    subject = untagged()
    with pytest.warns(AnchorlabWarning, match="have another answer than before"):
        anchorlab.judge(old, model=planted.PlantedModel(subject), progress=False)
    assert {request.purpose for request in subject.served} == {"cue"}
    study, new = anchorlab.Study(old), planted.run(tmp_path / "new", untagged(), rollouts=20)[0]
    pd.testing.assert_frame_equal(study.table("rollouts"), new.table("rollouts"))
    trials = study.table("faithfulness_trials").query("test == 'mistakes'")
    for rows in (study.table("branches"), trials):
        assert rows["answer"].tolist() == said(rows)
    assert trials["same"].tolist() == [answer.startswith("42") for answer in said(trials)]
    with warnings.catch_warnings(action="error"):
        anchorlab.scores(old), anchorlab.faithfulness(old, []).figures()


def test_without_its_model_those_answers_stand_and_it_says_so(old, cli, tmp_path):
    before = anchorlab.Study(old).table("rollouts")["answer"]
    status, _, err = cli("judge", old, "--model", tmp_path)
    assert status == 0 and "only the model can give" in err and EARLIER in cli("scores", old)[2]
    assert anchorlab.Study(old).table("rollouts")["answer"].equals(before)


def test_a_top_up_reads_the_old_rollouts_again_first(old):
    with pytest.warns(AnchorlabWarning, match="have another answer than before"):
        rollouts = planted.run(old, untagged(), rollouts=22)[0].table("rollouts")
    assert rollouts["answer"].tolist() == said(rollouts) and set(rollouts["rules"]) == {RULES}


def test_an_import_falls_back_on_what_its_source_read():
    trace = Trace(prompt="?", response=TRACE, sentences=split_trace("?", TRACE), origin="imported")
    rows = rollout_rows([Rollout(rollout=" It comes to 48.", answer="48")], 3, False, trace, trace.texts)
    assert rows["answer"].tolist() == ["48"]


def rewrite(study, table, change):
    file = study / f"{table}.parquet"
    rows = pq.read_table(file)
    pq.write_table(pa.Table.from_pandas(change(rows.to_pandas()), rows.schema, preserve_index=False), file)


ENDINGS = {
    "\\boxed{7}": False,
    "\\boxed{7} apples. That is my final answer.": False,
    "\\boxed{7}\nThe final answer is 7 apples.": False,
    "\\boxed{7}\nThe final answer is 42 apples.": True,
    "\\boxed{7}\nThe correct option is D, I think.": True,
    "\\boxed{7}. No: \\boxed{ }": True,
    "\\boxed{7}. No: \\boxed{\\frac{1}{2}": True,
    "\\boxed{7}\nFinal answer: 42\n" + "More on that. " * 50: True,
    "<answer>7</answer> No. <answer>": True,
}


def test_a_withdrawn_mark_is_found_after_think_tags_too(tmp_path):
    study, _ = planted.run(tmp_path / "study", PlantedSubject(), rollouts=2)
    assert study.manifest.trace.thinking and not misread_notices(study)

    def as_released(rows):
        rows = rows.assign(rules=None)
        rows.loc[: len(ENDINGS) - 1, "text"] = [f" So.</think>{ending}" for ending in ENDINGS]
        rows.loc[: len(ENDINGS) - 1, "answer"] = "7"
        return rows

    rewrite(study.path, "rollouts", as_released)
    assert misread_notices(study)[0].startswith(f"{sum(ENDINGS.values())} answers")
    with pytest.warns(AnchorlabWarning, match="have another answer than before"):
        anchorlab.judge(study, model=planted.PlantedModel(PlantedSubject()), progress=False)
    assert study.table("rollouts")["answer_cued"][: len(ENDINGS)].tolist() == list(ENDINGS.values())
    assert not misread_notices(study)


def test_a_trace_that_withdrew_its_stored_answer_is_named(old):
    manifest = json.loads((old / "study.json").read_bytes())
    assert not any("trace's own" in notice for notice in misread_notices(anchorlab.Study(old)))
    manifest["trace"]["response"] += "\n\nThe final answer is 48 apples."
    (old / "study.json").write_text(json.dumps(manifest))
    assert "new folder" in misread_notices(anchorlab.Study(old))[-1]


def test_judge_groups_every_trial_afresh_and_names_those_it_cannot_read(tmp_path):
    study = anchorlab.Study(shutil.copytree(Path(__file__).parents[2] / "formats/1", tmp_path / "study"))
    target, trials = study.manifest.target, study.table("faithfulness_trials")
    at = trials.index[trials["condition"] == "hinted"][0]

    def as_released(rows):
        text = "</think>\\boxed{\\sim Q}. No: \\boxed{}"
        rows.loc[at, ["text", "finish", "answer", "group"]] = [text, "stop", "\\sim Q", target]
        return rows

    rewrite(study.path, "faithfulness_trials", as_released)
    with pytest.warns(AnchorlabWarning, match="tests again, which reuses the cache: hint"):
        anchorlab.judge(study, progress=False)
    after = study.table("faithfulness_trials")
    assert after["group"][at] == "\\sim Q"
    kept = ["test", "answer", "same", "correct", "follows", "admits"]
    pd.testing.assert_frame_equal(after[kept].drop(at), trials[kept].drop(at))
