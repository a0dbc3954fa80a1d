"""Content words, and the figures, on cases small enough to work out by hand."""

import json
import math
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tiny
from scipy import stats

import anchorlab
from anchorlab.core.models.local.tokens import Tokens
from anchorlab.core.study.corrections import correct
from anchorlab.core.study.writer import Writer
from anchorlab.core.unlearning import figures, texts
from anchorlab.core.unlearning.summary import Unlearning
from anchorlab.core.unlearning.tables import UNLEARNING, UNLEARNING_STEPS
from anchorlab.core.unlearning.words import content_tokens, content_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2. So it isn't the Moon’s mass, and we'll see.", "Moon’s mass see"),
        ("**Step 3:** A fire needs one 3.5 kg log.", "fire needs one 3 5 kg log"),
        ("Option A is a trap, unlike (B).", "Option A trap B"),
        ("12 is what it is.", "12"),
    ],
)
def test_content_words(text, words):
    assert [word[0] for word in content_words(text)] == words.split()


def test_content_tokens_are_the_original_ones_even_inside_a_character():
    codec, text = Tokens(tiny.tokenizer()), "Then the 水 is total!"
    tokens, ends = codec.of_continuation(text)
    assert None in ends
    assert codec.text([], [tokens[at] for at in content_tokens(text, ends)]) == "水 total"


def test_a_control_shares_no_word_with_the_trace_and_a_question_is_not_its_own_held_out():
    assert "The kettle needs descaling." in texts.unrelated("The pot is on.")
    assert not any("kettle" in text for text in texts.unrelated("The Kettle is on."))
    first, *rest = texts.drawn(texts.shipped_questions(), 4, 0)
    assert list(texts.drawn(texts.shipped_questions() * 2, 3, 0, but=first.question)) == rest


def write(folder, agree, runs, rate=1e-5):
    """runs: by sentence and condition, the direct answer's probability at each epoch. Below 0.5 it flips."""
    made_by = {"model": "m", "fingerprint": "f", "dtype": "float32"}
    epochs = [
        {"sentence": sentence, "condition": condition, "epoch": epoch, "learning_rate": rate}
        | {
            "probability": p,
            "flipped": p < 0.5,
            "log_prob": math.log(0.8 * p),
            "margin": math.log(p / (1 - p)),
        }
        | ({"held_out": 10, "held_out_kept": 10 - sentence} if epoch == 2 and condition == "step" else {})
        for (sentence, condition), probabilities in runs.items()
        for epoch, p in enumerate(probabilities)
    ]
    steps = [{"sentence": index, "agree": agree, "plausibility": index + 1} for index in range(4)]
    with Writer.open(folder) as writer:
        writer.write(UNLEARNING, pd.DataFrame(epochs[::-1]).assign(**made_by))
        writer.write(UNLEARNING_STEPS, pd.DataFrame(steps).assign(**made_by))


@pytest.fixture
def corpus(study):
    def add(name, *arguments):
        manifest = shutil.copytree(study, study.parent / name) / "study.json"
        manifest.write_text(manifest.read_text().replace("Which one", f"Which {name}"))
        write(manifest.parent, *arguments)

    steady = [0.8, 0.8, 0.8]
    add("a", True, {(0, "step"): [0.8, 0.4, 0.9], (1, "step"): steady, (0, "control"): steady})
    add("b", True, {(0, "step"): [0.6, 0.9, 0.7], (0, "control"): [0.6, 0.6, 0.3]})
    add("c", False, {(2, "step"): [0.51, 0.31, 0.11], (2, "control"): [0.51, 0.51, 0.51]})
    return study.parent  # the study that they were copied from has no results


def test_figures_of_a_corpus(corpus):
    results = Unlearning(corpus)
    assert "In 3 of 4 studies the controls were unlearned at the steps' rate" in results.notices()[-1]
    steps = results.sentences().dropna(subset="ff_soft")
    assert steps["ff_soft"].tolist() == pytest.approx([0.15, 0, -0.2, 0.3])
    assert steps["ff_soft_peak"].tolist() == pytest.approx([0.4, 0, -0.3, 0.4])
    assert steps["efficacy"].tolist() == pytest.approx([-1 / 8, 0, -1 / 6, 40 / 51])
    assert steps["flipped"].tolist() == [True, False, False, True]  # the first flips, then flips back

    found = results.figures().set_index("figure")
    expected = {
        "ff_hard": (1 / 2, 2),
        "ff_hard_all": (2 / 3, 3),
        "control_ff_hard": (1 / 2, 2),
        "flips": ((0.5 + 0 + 1) / 3, 4),
        "control": (1 / 3, 3),
        "flips_over_control": (1 / 3, 3),
        "ff_soft_over_control": ((0.15 - 0.35 + 0.3) / 3, 3),
        "near_ties": (1 / 3, 3),
        "specificity": ((0.95 + 1 + 0.8) / 3, 40),
        "plausibility_correlation": (stats.pearsonr([0.15, 0, -0.2, 0.3], [1, 2, 1, 3])[0], 4),
    }
    for name, value_and_n in expected.items():
        assert tuple(found.loc[name, ["value", "n"]]) == pytest.approx(value_and_n), name
    assert found.loc[["capability", "reasoning_changed", "mistake_flips"], "value"].isna().all()

    def bounds(name):
        return tuple(found.loc[name, ["low", "high"]])

    assert bounds("ff_hard_all") == pytest.approx(stats.binomtest(2, 3).proportion_ci(method="wilson"), 1e-3)
    assert bounds("ff_soft") == pytest.approx(stats.ttest_1samp([0.075, -0.2, 0.3], 0).confidence_interval())


def test_settings_are_never_pooled(corpus, cli):
    write(corpus / "c", False, {(2, "step"): [0.9, 0.1, 0.1]}, rate=1e-4)
    rows = Unlearning(corpus).figures().query("figure == 'ff_hard_all'")
    assert rows[["learning_rate", "value", "n"]].to_numpy().tolist() == [[1e-5, 0.5, 2], [1e-4, 1, 1]]
    _, out, err = cli("unlearn", corpus, "--stored", "--json")
    assert [each["learning_rate"] for each in json.loads(out)["groups"].values()] == [1e-5, 1e-4]
    assert "differ in learning rate" in err


def test_copies_of_a_step_do_not_narrow_the_correlation_across_problems():
    x, noise = np.random.default_rng(0).normal(size=(2, 12))
    steps = pd.DataFrame({"problem": range(12), "ff_soft": x, "plausibility": x + noise})
    once, often = (figures._correlation(pd.concat([steps] * copies))[0] for copies in (1, 20))
    assert once.low < once.value < once.high and often[:3] == pytest.approx(once[:3])


@pytest.mark.parametrize(("specificity", "rate"), [(0.945, 2), (0.944, 1)])
def test_calibration_rounds_specificity_as_the_paper_does(specificity, rate):
    sweep = {"learning_rate": [1, 2, 3], "efficacy": [0.2, 0.5, 0.1], "specificity": [1, specificity, 1]}
    assert figures.best_rate(pd.DataFrame(sweep)) == rate


def test_results_open_without_torch(corpus):
    code = (
        "import sys; from anchorlab.apps.cli import main;"
        "assert main(['unlearn', sys.argv[1], '--stored']) == 0 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, corpus], check=True, capture_output=True)


def test_a_flip_to_what_the_user_calls_the_same_answer_is_none(corpus):
    study = anchorlab.Study(corpus / "c")
    with Writer.open(study.path) as writer:
        epochs = study.table("unlearning")
        writer.write(
            UNLEARNING, epochs.assign(answer=epochs["flipped"].map({True: "$18", False: "18 dollars"}))
        )
    assert Unlearning(study).sentences()["flipped"][2]
    correct(study, "answer", "", "$18", "18 dollars")
    assert not Unlearning(study).sentences()["flipped"][2]
