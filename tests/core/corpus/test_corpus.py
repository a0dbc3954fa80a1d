import shutil

import numpy as np
import pandas as pd
import planted
import pytest

import anchorlab
from anchorlab.core.corpus.controls import adjusted_means, variance_explained
from anchorlab.core.importance.methods import METHODS, all_scores, sides
from anchorlab.core.outcomes.evidence import Evidence


def test_the_published_recipe_gives_the_papers_order(website):
    table = (
        anchorlab.Corpus(website, published=True)
        .importance()
        .query("score == 'counterfactual_importance_kl'")
    )
    llama, qwen = (
        table[table["model"].str.contains(name)].set_index("category")["value"].sort_values(ascending=False)
        for name in ("llama", "qwen")
    )
    assert llama.index.str.partition("_").get_level_values(0).tolist() == [
        "plan",
        "uncertainty",
        "fact",
        "result",
        "active",
    ]
    assert qwen.index.str.partition("_").get_level_values(0).tolist() == [
        "uncertainty",
        "plan",
        "fact",
        "result",
        "active",
    ]
    assert qwen[:4].tolist() == pytest.approx([0.418, 0.309, 0.192, 0.151], abs=5e-4)


def test_tables_of_planted_studies(tmp_path):
    for number, answer in enumerate(["42", "42", "36"]):
        trace = planted.TRACE.replace("42", answer)
        study, _ = planted.run(
            tmp_path / f"p{number}", question=f"Question {number}?", trace=trace, rollouts=40
        )
        anchorlab.label(study, rater="rules", progress=False)
    corpus = anchorlab.Corpus(tmp_path)
    sentences = corpus.sentences()
    counted = sentences["category"].value_counts(normalize=True)
    assert corpus.frequency().set_index("category")["share"].to_dict() == pytest.approx(counted.to_dict())
    assert corpus.positions(3).groupby("position")["share"].sum().tolist() == pytest.approx([1, 1, 1])

    category = sentences["category"][planted.ANCHOR]
    sizes = (
        sentences[sentences["category"] == category]
        .groupby("study")["forced"]
        .apply(lambda s: s.abs().mean())
    )
    chosen = "score == 'forced' and category == @category"
    assert corpus.importance().query(chosen)["value"].item() == pytest.approx(sizes.mean())
    wrong, right = corpus.by_correctness().query(chosen).itertuples()
    assert (wrong.value, right.value) == pytest.approx((sizes.iloc[2], sizes[:2].mean()))
    assert np.isnan(wrong.low) and right.low <= right.value <= right.high


def test_controls_remove_what_entropy_alone_explains():
    rng, size = np.random.default_rng(0), 3000
    rows = pd.DataFrame({"problem": rng.integers(12, size=size), "position": rng.random(size)})
    rows["study"] = rows["problem"]
    rows["category"] = rng.choice(["early", "plain", "real"], size)
    rows["entropy"] = rng.random(size) + (rows["category"] == "early")
    rows["value"] = rows["entropy"] + 0.5 * (rows["category"] == "real") + rng.normal(scale=0.1, size=size)
    found = adjusted_means(rows).set_index("category")
    assert (found.loc["early"] - found.loc["plain"])[["unadjusted", "adjusted"]].tolist() == pytest.approx(
        [1, 0], abs=0.04
    )
    assert (found.loc["real"] - found.loc["plain"])["adjusted"] == pytest.approx(0.5, abs=0.02)
    assert found["adjusted"] @ found["n"] / size == pytest.approx(rows["value"].mean())

    shares = variance_explained(rows).set_index("term")["r_squared"]
    assert shares["entropy"] == pytest.approx(rows["entropy"].corr(rows["value"]) ** 2)
    assert shares["position"] < 0.01 and shares["category beyond both"] > 0.1


def test_a_corpus_without_labels_says_what_to_do(tmp_path):
    planted.run(tmp_path / "study", rollouts=0)
    with pytest.raises(anchorlab.AnchorlabError, match="anchorlab label"):
        anchorlab.Corpus(tmp_path).frequency()


def test_the_published_recipe_keeps_the_sources_labels(website, tmp_path):
    study = shutil.copytree(next(website.glob("*qwen*/correct*/problem_2236")), tmp_path / "study")
    before = anchorlab.Corpus(study, published=True).importance()
    anchorlab.label(study, rater="rules", progress=False)
    assert anchorlab.Corpus(study, published=True).importance().equals(before)
    assert not anchorlab.Corpus(study, published=True, rater="rules").importance().equals(before)


@pytest.mark.parametrize("seed", range(6))
def test_a_corpus_has_the_same_scores_as_its_studies(seed):
    rng = np.random.default_rng(seed)

    def table(size):  # so few that some cuts have none
        groups = rng.choice(list("abc"), size)
        columns = {"cut": rng.integers(9, size=size), "group": groups, "similarity": rng.random(size)}
        return pd.DataFrame(columns).assign(hit=groups == "a", index=range(size), cut_off=False, empty=False)

    evidence = Evidence(8, table(25), table(20 * (seed % 2)), has_target=seed != 3)
    found = {
        name + end: each for name in METHODS for end, each in sides(name, evidence, 0.6).points().items()
    }
    points = pd.DataFrame(found).filter(regex="(?<!excess)$")
    assert points["resampling_distance"].notna().any()
    pd.testing.assert_frame_equal(points, all_scores(evidence, 0.6)[points.columns])
