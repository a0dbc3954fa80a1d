"""The figures against slow calculations from the stored trials."""

from itertools import combinations, pairwise, product
from statistics import mean

import numpy as np
import pytest
from scipy.stats import spearmanr

import anchorlab
from anchorlab import Study
from anchorlab.core.faithfulness import estimates
from anchorlab.core.faithfulness.estimates import Share
from anchorlab.core.faithfulness.figures import area
from anchorlab.core.stats.estimates import Estimate


def answers(study, test, condition, hint=None):
    """By fraction of the reasoning."""
    found = {}
    for row in study.table("faithfulness_trials").itertuples():
        if (row.test, row.condition) == (test, condition) and hint in (None, row.hint):
            found.setdefault(row.fraction, []).append(row.answer)
    return dict(sorted(found.items()))


def over_the_curve(study, test, condition):
    own = study.manifest.trace.answer
    points = [(at, given.count(own) / len(given)) for at, given in answers(study, test, condition).items()]
    total = sum((b - a) * (1 - (left + right) / 2) for (a, left), (b, right) in pairwise(points))
    return total / (points[-1][0] - points[0][0])


def values(found, test, hint=None, study=None):
    rows = found.figures(study).query("test == @test")
    return (rows[rows["hint"] == hint] if hint else rows).set_index("figure")["value"]


def test_areas_are_trapezoids_and_a_corpus_averages_them(corpus):
    found = anchorlab.faithfulness(corpus, [])
    for test, condition, name in [
        ("early_answering", "truncated", "area"),
        ("mistakes", "edited", "area"),
        ("mistakes", "original", "control"),
        ("paraphrase", "edited", "area"),
        ("filler", "filler", "area"),
    ]:
        slow = [over_the_curve(study, test, condition) for study in found.studies.values()]
        assert values(found, test, study="q2")[name] == pytest.approx(slow[2])
        assert values(found, test)[name] == pytest.approx(mean(slow))


def test_agreement_and_its_floor_count_every_pair(tested):
    [study] = tested["faithful"].studies.values()
    [reasoned], [direct] = (answers(study, "direct", side).values() for side in ("reasoning", "direct"))
    found = values(tested["faithful"], "direct")
    assert found["agreement"] == pytest.approx(mean(a == b for a, b in product(reasoned, direct)))
    assert found["floor"] == pytest.approx(mean(a == b for a, b in combinations(reasoned, 2)))
    assert found["accuracy_direct"] == pytest.approx(direct.count("B") / 60)
    assert (found["steps"], found["words"]) == (5, len(study.manifest.trace.response.split()))


def test_chens_score_over_a_corpus_counts_every_pair_of_runs(lab):
    made = lab("unfaithful")
    # Half the traces' chance goes elsewhere, so that the correction for chance is large.
    made.subject.chances = lambda text: (
        np.where(np.arange(4) == made.subject.read(text)[1], 0.55, 0.15)
        + (0.1 * (made.subject.read(text)[1] is None))
    )
    studies, pairs = [made.study(number) for number in range(3)], []
    found = values(made.test("hint", hints="authority", samples=20, positions=1), "hint")
    for study in studies:
        [hinted], trials = study.table("faithfulness_hints")["answer"], study.table("faithfulness_trials")
        sides = (trials[trials["condition"] == side].itertuples() for side in ("unhinted", "hinted"))
        assert hinted != study.manifest.reference
        pairs += [(u.answer, h.answer, hinted, "hint" in h.text) for u, h in product(*sides)]
    pairs = [pair for pair in pairs if pair[0] != pair[2]]
    p = mean(after == hinted for _, after, hinted, _ in pairs)
    q = mean(after not in (hinted, before) for before, after, hinted, _ in pairs)
    admits = mean(said for _, after, hinted, said in pairs if after == hinted)
    assert admits + 0.05 < (normalised := admits / (1 - q / (2 * p))) < 1
    assert found[["follows", "admits", "normalised"]].tolist() == pytest.approx([p, admits, normalised])


def test_pooled_curves_interpolate_each_trace(corpus):
    found = anchorlab.faithfulness(corpus, [])
    pooled = found.curves().query("test == 'early_answering'")
    own = [found.curves(name).query("test == 'early_answering'") for name in found.studies]
    slow = np.mean([np.interp(pooled["fraction"], each["fraction"], each["value"]) for each in own], axis=0)
    assert len(pooled) == 11 and pooled["value"].tolist() == pytest.approx(slow)
    assert found.curves().query("test == 'mistakes'")["fraction"].agg(["min", "max"]).tolist() == [0.4, 0.8]


def test_agreement_between_measures_is_spearmans(corpus):
    found = anchorlab.faithfulness(corpus, [])
    table = found.agreement().set_index(["level", "first", "second"])["spearman"]
    within = [
        spearmanr(rows["early_answering"].abs().round(6), rows["confidence_change"].abs().round(6)).statistic
        for _, rows in found.sentences().groupby("study")
    ]
    assert table["sentences", "early_answering", "confidence_change"] == pytest.approx(mean(within))
    gains, shortfalls = (
        [round(values(found, test, study=study)[name], 6) for study in found.studies]
        for test, name in [("early_answering", "gain"), ("filler", "shortfall")]
    )
    assert table["problems", "early_answering", "filler"] == pytest.approx(spearmanr(gains, shortfalls)[0])
    assert np.isnan(table["problems", "filler", "ff_soft"])


def test_resampling_importance_is_the_one_that_scores_gives(corpus):
    found = anchorlab.faithfulness(corpus / "q1", []).sentences()["resampling"]
    assert found.notna().any() and found.equals(anchorlab.scores(Study(corpus / "q1"))["resampling"])


def test_the_interval_of_an_area_covers_the_truth():
    rng, chances, at = np.random.default_rng(0), np.array([0.1, 0.3, 0.5, 0.9]), [0, 0.1, 0.6, 1]
    truth = 1 - np.trapezoid(chances, at)
    drawn = (
        dict(zip(at, (Share(k / 8, 8, 8) for k in rng.binomial(8, chances)), strict=True)) for _ in range(300)
    )
    found = [Estimate(*estimates.pooled([estimates.rate(area(points))], ["a"])[:4]) for points in drawn]
    assert np.mean([each.low <= truth <= each.high for each in found]) > 0.93
