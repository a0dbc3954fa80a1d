"""A corpus reports no noise as importance, and pools only what is alike."""

import shutil

import numpy as np
import planted
import pytest

import anchorlab
from anchorlab import AnchorlabWarning


def labelled(out, *subject, **options):
    study, _ = planted.run(out, *subject, **{"question": f"Question {out.name}?", "rollouts": 8} | options)
    anchorlab.label(study, rater="rules", progress=False)
    return study


def resampling(folder, table="importance", **options):
    return getattr(anchorlab.Corpus(folder, **options), table)().query("score == 'resampling'")


def test_where_nothing_matters_the_excess_is_nothing(tmp_path, monkeypatch):
    for name in ("BEFORE", "AFTER"):
        monkeypatch.setattr(planted, name, 0.5)
    for number in range(14):
        labelled(tmp_path / str(number), budget=70)
    rows = anchorlab.Corpus(tmp_path).importance().query("score in ('resampling', 'resampling_distance')")
    assert (rows["low"] > 0.05).all() and (rows["excess_low"] < 0).all() and (rows["excess"] < 0).any()
    sentences = anchorlab.Corpus(tmp_path).sentences()
    assert abs(sentences["resampling_excess"].mean()) < 0.04 < 0.12 < sentences["resampling"].abs().mean()


def test_the_excess_is_the_size_less_its_mean_under_shuffling(tmp_path):
    study, rng = labelled(tmp_path / "study", rollouts=20), np.random.default_rng(0)
    row, rollouts = anchorlab.Corpus(study).sentences().iloc[planted.ANCHOR], study.rollouts()
    both = rollouts[rollouts["cut"].isin([planted.ANCHOR, planted.ANCHOR + 1])]
    groups = np.array([rng.permutation(both["group"].to_numpy(str)) for _ in range(4000)])
    gaps = {
        name: np.abs((groups[:, :20] == name).mean(1) - (groups[:, 20:] == name).mean(1))
        for name in set(both["group"])
    }
    assert row["resampling_excess"] == pytest.approx(abs(row["resampling"]) - gaps["42"].mean(), abs=0.006)
    assert row["resampling_distance_excess"] == pytest.approx(
        row["resampling_distance"] - sum(gaps.values()).mean() / 2, abs=0.006
    )
    assert row["resampling_excess"] > 0.4 and row["text"] == planted.SENTENCES[planted.ANCHOR]


@pytest.mark.parametrize("difference", ["system prompt", "weights", "temperature", "outcome"])
def test_studies_that_differ_are_split_and_it_is_said(difference, tmp_path, cli):
    subject, options = (
        planted.PlantedSubject(),
        {
            "system prompt": {"system": "Be brief."},
            "temperature": {"temperature": 1},
            "outcome": {"open_ended": True},
        },
    )
    if difference == "weights":
        subject.record = subject.record._replace(fingerprint="retrained")
    alike = [labelled(tmp_path / "all" / name) for name in "ab"]
    other = labelled(tmp_path / "all" / "c", subject, **options.get(difference, {}))
    anchorlab.rate(other, lambda response: "42" in response, name="right", progress=False)
    with pytest.warns(AnchorlabWarning, match=f"differ in {difference}"):
        table = resampling(tmp_path / "all")
    found = sorted(rows["value"].tolist() for _, rows in table.groupby("group"))
    assert found == sorted(resampling(each)["value"].tolist() for each in (alike, other))
    status, _, err = cli("corpus", tmp_path / "all", "--figure", tmp_path / "figure.svg")
    assert status == 0 and "split into 2 groups" in err


@pytest.mark.parametrize("table", ["importance", "controlled"])
def test_copies_count_once(table, tmp_path):
    for name in "abc":
        labelled(tmp_path / name)
    before = resampling(tmp_path, table)
    for copy in range(3):
        shutil.copytree(tmp_path / "a", tmp_path / f"copy{copy}")
    with pytest.warns(AnchorlabWarning, match="copies of another study: copy0, copy1, copy2"):
        assert resampling(tmp_path, table).equals(before)


def test_the_traces_of_a_problem_share_its_vote(tmp_path):
    same = [
        labelled(
            tmp_path / str(seed),
            question="The same?",
            trace=f"<think>Step {seed} first. " + planted.TRACE[8:],
            seed=seed,
        )
        for seed in range(3)
    ]
    other = labelled(tmp_path / "other", trace="<think>Step 9 first. " + planted.TRACE[8:])
    first, second, both = (
        resampling(each).set_index("category")["value"] for each in (same, other, tmp_path)
    )
    assert both.tolist() == pytest.approx(((first + second) / 2).tolist())


def test_a_rated_outcome_reaches_it(tmp_path, cli):
    rated, _ = (labelled(tmp_path / name) for name in "ab")
    anchorlab.rate(rated, lambda response: "36" in response, name="low", progress=False)
    with pytest.warns(AnchorlabWarning, match="1 of 2 studies are left out"):
        rows = anchorlab.Corpus(tmp_path, outcome="low").sentences()
    assert rows["resampling"].tolist() == pytest.approx(rated.scores(outcome="low")["resampling"].tolist())
    assert "has no outcome 'high'" in cli("corpus", tmp_path, "--outcome", "high")[2]


def test_it_carries_the_users_own_problem_id(tmp_path):
    (tmp_path / "p.csv").write_text("id,question,answer\ntest/7.json,Six sevens?,42\n")
    anchorlab.run_problems(
        tmp_path / "p.csv",
        planted.PlantedModel(planted.PlantedSubject()),
        out=tmp_path / "out",
        rollouts=0,
        progress=False,
    )
    assert set(anchorlab.Corpus(tmp_path / "out").sentences()["problem_id"]) == {"test/7.json"}


def test_a_group_on_its_own_keeps_the_outcome_and_a_function_has_one_taxonomy(tmp_path):
    for number in range(4):
        trace = planted.TRACE.replace("think.", "think?" if number else "think.")
        subject, system = planted.PlantedSubject(trace), [None, "Be brief."][number // 2]
        planted.run(tmp_path / str(number), subject, question=f"{number}?", rollouts=6, system=system)

    def doubts(texts):
        return ["doubt" if "?" in text else "fact_retrieval" for text in texts]

    anchorlab.label(tmp_path, rater=doubts, progress=False)
    anchorlab.rate(tmp_path, lambda response: "36" in response, name="low", progress=False)
    corpus = anchorlab.Corpus(tmp_path, outcome="low")
    assert [len(names) for names in corpus.groups.values()] == [2, 2]
    for label, rows in corpus.importance().groupby("group"):
        assert corpus.apart()[label].importance()["value"].tolist() == rows["value"].tolist()
    controlled = corpus.controlled().dropna(subset="low").query("0 <= adjusted <= 1")
    assert len(controlled) and controlled["low"].min() == 0 and controlled["high"].max() == 1
    ends = corpus.importance().filter(regex="low$|high$")
    assert len(ends.columns) == 6 and ends.min().min() == -1 and ends.max().max() == 1


def test_two_unnamed_splitters_are_not_pooled(tmp_path):
    labelled(tmp_path / "a", splitter=lambda text: text.split("."), rollouts=1)
    labelled(tmp_path / "b", splitter=lambda text: text.split(","), rollouts=1)
    assert len(anchorlab.Corpus(tmp_path).groups) == 2
