"""A finding's words against the stored rollouts, in every kind of study."""

import shlex
import shutil
from pathlib import Path

import pandas as pd
import planted
import pytest
from planted import ANCHOR, SENTENCES

import anchorlab
from anchorlab.apps.cli import _parser
from anchorlab.apps.examples import FOLDER as EXAMPLES
from anchorlab.core.outcomes import ROLLOUTS
from anchorlab.core.study import Writer

FORMATS = Path(__file__).parents[2] / "formats"


class Indifferent(planted.PlantedSubject):
    """Right in these of every four rollouts, wherever they start."""

    def __init__(self, right):
        super().__init__()
        self.right, self.record = right, self.record._replace(fingerprint=f"indifferent {right}")

    def continuation(self, before, request):
        if request.purpose != "rollout":
            return super().continuation(before, request)
        return (
            f" Perhaps guess.\n</think>\n\nIt is \\boxed{{{42 if request.index % 4 < self.right else 36}}}.",
            "stop",
        )


def right(rows):
    return rows["answer"].isin(["42", "42.0"])


def said(study, **options):
    """Its command must be one that parses."""
    found = study.finding(**options)
    if command := found.step.command():
        _parser(words := shlex.split(command)[1:]).parse_args(words)
    return found, repr(found)


def test_it_quotes_the_anchor_with_the_rates_and_what_is_said_instead(tmp_path):
    study, _ = planted.run(tmp_path / "s")
    before, after = (study.table("rollouts", cut=cut) for cut in (ANCHOR, ANCHOR + 1))
    found, text = said(study)
    rates = f"from {right(before).mean():.0%} to {right(after).mean():.0%}"
    assert found.headline == f"Sentence {ANCHOR} is an anchor. It raises accuracy {rates}."
    counts = before["replacement"].value_counts()
    assert (
        found.quote == SENTENCES[ANCHOR]
        and f"most often “{counts.index[0]}” ({counts.iloc[0]} times)" in text
    )
    assert "A rollout is" in text and "An anchor is a sentence" in text
    assert found.step.command("my study") == f"anchorlab intervene 'my study' --sentence {ANCHOR} --remove"
    assert f"to {right(after[:30]).mean():.0%}" in study.finding(rollouts=30).change


def test_the_next_step_follows_what_has_been_tried(tmp_path, bag_of_words):
    study, _ = planted.run(tmp_path / "s", rollouts=20)
    options = {"model": planted.PlantedModel(planted.PlantedSubject()), "rollouts": 4, "progress": False}
    anchorlab.intervene(study, 1, remove=True, **options)
    assert study.finding().step.action == "remove"
    removed = anchorlab.intervene(study, ANCHOR, remove=True, **options)
    found, text = said(study)
    assert found.step.action == "ban" and removed.findings()[0].splitlines()[0] in text
    anchorlab.intervene(study, ANCHOR, ban=True, **options)
    assert study.finding().step.command() is None


class Slipping(planted.PlantedSubject):
    """In the anchor's place it writes the same long line, but for a number."""

    LINE = "So the seventh row of that small printed table gives us a product near %d."

    def __init__(self):
        super().__init__(planted.TRACE.replace(SENTENCES[ANCHOR], self.LINE % 42))

    def continuation(self, before, request):
        if request.purpose in ("trace", "cue", "forced") or before.endswith("{"):
            return super().continuation(before, request)
        number = 42 if self.LINE % 42 in before or request.index % 5 == 0 else 36
        number = 36 if "remove" in request.purpose and not request.purpose.endswith(" 0") else number
        line = "Done." if self.LINE % 42 in before else self.LINE % number
        return f" {line}\n</think>\n\nIt is \\boxed{{{number}}}.", "stop"


def test_the_removal_that_it_proposes_can_be_met(tmp_path, bag_of_words, capsys):
    study, _ = planted.run(tmp_path / "s", Slipping(), rollouts=20)
    options = {"model": planted.PlantedModel(Slipping()), "remove": True, "rollouts": 10, "tries": 3}
    assert anchorlab.intervene(study, ANCHOR, **options).summary()["effect"].isna().all()
    told = capsys.readouterr().err
    assert "none counts as something else at a threshold of 0.8" in told and "At 0.95, 16 do" in told

    step = said(study)[0].step
    assert step.command().endswith(f"--sentence {ANCHOR} --remove --threshold 0.95")
    met = anchorlab.intervene(study, ANCHOR, threshold=step.threshold, **options)
    assert "something else at" not in capsys.readouterr().err
    assert met.findings()[0].startswith("Removing sentence 3 (threshold 0.95) takes accuracy from 100% to 0%")
    assert study.interventions().summary()["threshold"].tolist() == [0.8, 0.95]
    assert said(study)[0].step.command().endswith("--ban --threshold 0.95")


def test_a_search_counts_only_its_fresh_rollouts():
    study = anchorlab.Study(FORMATS / "2-search")
    rounds = study.table("search").query("sentence == @ANCHOR")
    rates = [
        right(study.table("rollouts", cut=cut).set_index("index").loc[start : stop - 1]).mean()
        for cut, start, stop in rounds[["cut", "start", "stop"]].to_numpy(int).tolist()
    ]
    found, text = said(study)
    assert found.change == "It raises accuracy from {:.0%} to {:.0%}.".format(*rates)
    assert "fresh rollouts" in text and "Measured but not confirmed: sentence 0" in text


@pytest.mark.parametrize(
    ("subject", "choices", "words", "action"),
    [
        (None, {"rollouts": 0}, "no rollouts yet", "resample"),
        (None, {"rollouts": 2, "open_ended": True}, "14 rollouts have no outcome", "rate"),
        (planted.PlantedSubject(cut_off=1), {"rollouts": 4}, "28 of 28 rollouts were cut off", "continue"),
        (planted.PlantedSubject(cut_off=0.8), {"rollouts": 8}, "rests on cut-off rollouts", "continue"),
        (
            Indifferent(4),
            {"rollouts": 4},
            "From wherever the 28 rollouts start, accuracy is 100%",
            "faithfulness",
        ),
        (Indifferent(1), {"rollouts": 100}, "None changes accuracy by more than 0.2", "faithfulness"),
        (Indifferent(2), {"rollouts": 4}, "No sentence stands out", "resample"),
        (
            Indifferent(4),
            {"rollouts": 4, "sentences": "0-1"},
            "2 of the 6 sentences have scores (0 to 1)",
            "resample",
        ),
        (None, {"rollouts": 30, "sentences": "3"}, "Only 1 of the 6 sentences has a score (3)", "remove"),
        (None, {"rollouts": 1}, "which may be chance", "top up"),
        (None, {"budget": 200}, f"Sentence {ANCHOR} is an anchor", "remove"),
        (Indifferent(2), {"search": 20}, "The search confirmed no anchor", "search"),
    ],
)
def test_each_kind_of_study_gets_its_own_words_and_step(tmp_path, subject, choices, words, action):
    found, text = said(planted.run(tmp_path / "s", subject, **choices)[0])
    assert words in text and found.step.action == action and "nan" not in text


def test_a_changed_digit_counts_as_something_said_instead():
    """The embedder takes the right product for the wrong one, which is the anchor."""
    study = anchorlab.Study(EXAMPLES / "4-gift-card-wrong")
    found, text = said(study)
    rows = study.rollouts(found.sentence)
    other = rows[rows["replacement"] != found.quote]
    assert (
        "lowers accuracy" in found.change and f"words it differently in {len(other)} of {len(rows)}" in text
    )
    assert f"Accuracy is then {other['hit'].mean():.0%}" in text


@pytest.mark.parametrize(
    ("name", "change", "command"),
    [
        ("2-actions", "raises the rate of calls to delete from 12% to 100%", "--remove"),
        ("2-episodes", "raises the mean of room_freed from 0.23 to 0.85", "--outcome room_freed --task TASK"),
        ("2-turns", "raises the rate of deletes_backups from 12% to 100%", "--turn 1"),
    ],
)
def test_an_agents_outcome_is_called_by_its_name(name, change, command):
    found, text = said(study := anchorlab.Study(FORMATS / name))
    before, after = study.curve()["accuracy"][[found.sentence, found.sentence + 1]]
    assert change in found.change and command in text and "accuracy" not in text.lower()
    assert f"{before:.2f} to {after:.2f}" in change or f"{before:.0%} to {after:.0%}" in change


def test_cuts_that_are_not_neighbours_measure_nothing(tmp_path):
    study = anchorlab.Study(shutil.copytree(FORMATS / "2-actions", tmp_path / "s"))
    with Writer.open(study.path) as writer:
        writer.write(ROLLOUTS, study.table("rollouts").query("cut % 2 == 0"))
    assert "no sentence has rollouts on both sides" in study.finding().verdict


def test_published_scores_name_no_anchor_and_say_what_they_leave_out(website):
    study = anchorlab.Study(website / "deepseek-r1/no_base_solution/scenario_0")
    found, text = said(study)
    scores = study.scores()["resampling"]
    assert found.sentence == scores.abs().idxmax() and "the rate of blackmail" in found.change
    assert (
        f"Only {pd.notna(scores).sum()} of the 52 sentences" in text and "nothing is called an anchor" in text
    )
    assert "accuracy" not in text.lower() and "--model MODEL" in text
