"""What a study answers itself, folders of studies, and the user's own functions."""

import inspect
import io
from functools import partial

import pandas as pd
import planted
import pytest
from loopback_raters import LoopbackRater
from planted import ANCHOR, SENTENCES

import anchorlab
from anchorlab import AnchorlabError, AnchorlabWarning

pytestmark = pytest.mark.usefixtures("bag_of_words")


@pytest.fixture
def folder(tmp_path):
    for name, rollouts in [("a", 4), ("b", 6), ("bare", 0)]:
        planted.run(tmp_path / "studies" / name, question=f"Question {name}?", rollouts=rollouts)
    return tmp_path / "studies"


def test_a_study_answers_the_obvious_questions(tmp_path):
    study, _ = planted.run(tmp_path / "study")
    sentences, rollouts, response = study.sentences(), study.rollouts(), study.manifest.trace.response
    assert (
        sentences["text"].tolist()
        == SENTENCES
        == [response[a:b].strip() for a, b in sentences[["start", "end"]].to_numpy()]
    )
    assert study.anchors()["index"].tolist() == [ANCHOR] and study.scores().equals(anchorlab.scores(study))
    right = rollouts["text"].str.contains("{42", regex=False)
    assert rollouts["hit"].tolist() == right.tolist() and len(study.rollouts(2)) == 60
    assert study.curve()["accuracy"].tolist() == right.groupby(rollouts["cut"]).mean().tolist()
    with pytest.raises(AnchorlabError, match="from 0 to 6"):
        study.rollouts(7)


@pytest.mark.parametrize(
    ("verb", "options"),
    [
        ("scores", {}),
        ("label", {"rater": "rules"}),
        ("judge", {}),
        ("links", {}),
        ("rate", {"outcome": str.islower}),
    ],
)
def test_a_folder_gives_each_studys_own_rows(verb, options, folder):
    call = partial(getattr(anchorlab, verb), **options)
    table = call(folder)
    assert table["study"].nunique() == (2 if verb in ("links", "rate") else 3)
    for path, rows in table.drop(columns=["outcome"] * (verb == "scores")).groupby("study"):
        pd.testing.assert_frame_equal(
            rows.drop(columns="study").reset_index(drop=True), call(path), check_dtype=False
        )


def test_the_commands_take_a_folder_and_name_what_they_skip(folder, cli):
    for command in ("scores", "judge", "links"):
        status, out, _ = cli(command, folder, "--format", "csv")
        assert status == 0 and pd.read_csv(io.StringIO(out))["study"].nunique() > 1
    assert cli("scores", folder)[1].count(SENTENCES[0]) == 3
    with LoopbackRater(lambda _: {"reason": "So.", "answer_is_yes": True}) as server:
        command = ["rate", folder, "Polite?", "--rater", server.name()]
        calls, (status, out, err) = int(cli(*command, "--dry-run")[1]), cli(*command)
    assert (status, len(server.requests), out.count(SENTENCES[0])) == (
        0,
        calls,
        2,
    ) and "bare has no rollouts" in err


def test_a_warning_about_one_of_a_folder_names_it(folder):
    planted.run(folder / "long", planted.PlantedSubject(cut_off=1), rollouts=2)
    with pytest.warns(AnchorlabWarning, match="long: 14 of 14 rollouts hit the token limit"):
        anchorlab.scores(folder)


def test_every_keyword_is_in_a_signature():
    for name in set(anchorlab.__all__) - {"AnchorlabError", "AnchorlabWarning"}:
        assert not any(
            each.kind is each.VAR_KEYWORD
            for each in inspect.signature(getattr(anchorlab, name)).parameters.values()
        )


def pairs(text):
    sentences = anchorlab.split_sentences(text)
    return [" ".join(sentences[at : at + 2]) for at in range(0, len(sentences), 2)]


def test_a_splitter_of_ones_own_cuts_the_trace_and_its_rollouts(tmp_path):
    run = partial(
        anchorlab.run,
        planted.QUESTION,
        planted.PlantedModel(planted.PlantedSubject()),
        out=tmp_path / "s",
        progress=False,
    )
    study = run(splitter=pairs, answer=42, rollouts=60)
    assert study.sentences()["text"].tolist() == pairs(" ".join(SENTENCES)) and study.anchors()[
        "index"
    ].tolist() == [1]
    assert study.rollouts(2)["replacement"].str.endswith(SENTENCES[-1]).all()
    assert len(anchorlab.links(study, splitter=pairs, progress=False)) == 3

    def other(text):
        return anchorlab.split_sentences(text)

    other.__name__ = "pairs"
    for splitter in (None, other):
        with pytest.raises(AnchorlabError, match="splitter"):
            run(splitter=splitter, answer=42, rollouts=61)


@pytest.mark.parametrize(
    ("splitter", "cause"),
    [
        (str.upper, "a list of strings"),
        (print, "a list of strings"),
        (lambda _: ["No such."], "does not come next"),
    ],
)
def test_a_bad_splitter_is_named(splitter, cause, tmp_path):
    with pytest.raises(AnchorlabError, match=cause):
        planted.run(tmp_path / "study", splitter=splitter)


def test_a_labelling_function_of_ones_own(folder):
    def by_length(sentences):
        return ["long" if len(text) > 22 else "short" for text in sentences]

    anchorlab.label(folder, rater=by_length, progress=False)
    assert anchorlab.Study(folder / "a").sentences()["category"].tolist() == by_length(SENTENCES)
    assert set(anchorlab.Corpus(folder).importance()["category"]) == {"long", "short"}
    with pytest.raises(AnchorlabError, match="a category for each"):
        anchorlab.label(folder / "a", rater=lambda sentence: "short", name="one")
    with pytest.raises(AnchorlabError, match="pass name="):
        anchorlab.label(folder / "a", rater=lambda sentences: sentences)
