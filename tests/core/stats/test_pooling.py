"""The one rule for pooling, against textbook intervals, slow calculations and planted truths."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from anchorlab.core.stats.contrasts import chance_distance, chance_gap
from anchorlab.core.stats.correlation import spearman, split_half
from anchorlab.core.stats.estimates import difference_interval
from anchorlab.core.stats.pooling import among, column_means, pooled_difference, pooled_mean, pooled_rate


def test_a_mean_counts_each_problem_once():
    found = pooled_mean([1, 1, 1, 1, 2, 6, np.nan], [*"aaaabcd"])
    assert found == pytest.approx((3, *stats.ttest_1samp([1, 2, 6], 0).confidence_interval(), 3))
    assert column_means([[1, np.nan], [2, 5], [6, np.nan]]).iloc[0].tolist() == pytest.approx(found)
    alone = pooled_mean([1.0, 2.0], ["a", "a"])
    assert alone.value == 1.5 and np.isnan(alone.low)


@pytest.mark.parametrize("seed", range(5))
def test_more_traces_of_a_problem_give_it_no_more_weight(seed):
    values, others, weights = np.random.default_rng(seed).random((3, 6))
    rows = np.r_[0:6, 0, 0, 0]
    for pool, more in [(pooled_mean, weights), (pooled_rate, weights)]:
        assert pool(values[rows], rows, more[rows]).value == pytest.approx(np.average(values, weights=more))
    assert pooled_difference(values[rows], others[rows], rows).value == pytest.approx(
        np.mean(values - others)
    )


def test_one_rate_has_wilsons_interval_and_one_difference_newcombes():
    assert pooled_rate([0.3], ["a"], sizes=20)[1:3] == pytest.approx(
        tuple(stats.binomtest(6, 20).proportion_ci(method="wilson"))
    )
    assert pooled_difference([0.3], [0.5], ["a"], (20, 10))[:3] == pytest.approx(
        difference_interval(6, 20, 5, 10)
    )


def test_intervals_come_from_problems_not_sentences():
    rng, problems = np.random.default_rng(0), np.repeat(range(4), 30)
    found = [
        pooled_mean(rng.normal(size=4)[problems] + rng.normal(0, 0.1, 120), problems) for _ in range(300)
    ]
    assert 0.92 < np.mean([each.low < 0 < each.high for each in found]) < 0.98


def test_rates_and_differences_cover_the_truth_when_problems_differ():
    rng, problems, covered = np.random.default_rng(0), np.repeat(np.arange(20), 8), []
    for _ in range(200):
        ease = rng.beta(0.3, 0.9, 20)[problems]  # 0.25 on average, and mostly near 0 or 1
        hits, fewer = (rng.random(160) < ease * factor for factor in (1, 0.6))
        share, loss = pooled_rate(hits, problems), pooled_difference(hits, fewer, problems)
        covered.append([share.low <= 0.25 <= share.high, loss.low <= 0.1 <= loss.high])
    assert (np.abs(np.mean(covered, 0) - 0.95) < 0.045).all()


def test_a_rate_covers_the_problems_mean_however_many_samples_each_has():
    rng = np.random.default_rng(0)
    found = [
        pooled_rate(rng.binomial(500, rng.beta(1, 2, 12)) / 500, range(12), sizes=500) for _ in range(200)
    ]
    assert 0.9 < np.mean([each.low <= 1 / 3 <= each.high for each in found]) < 0.995


def test_problems_that_all_give_the_same_leave_room_for_the_next():
    zeros, problems = np.zeros(3), [*"abc"]
    assert (
        pooled_rate(zeros, problems, sizes=500)[:2] == (0, 0)
        and pooled_rate(zeros, problems, sizes=500).high > 0.5
    )
    loss = pooled_difference(zeros, zeros, problems, (500, 500))
    assert loss.low < -0.3 and loss.value == 0 and loss.high > 0.3
    assert np.isnan(pooled_mean(zeros + 0.1, problems)[1:3]).all()
    assert np.isnan(column_means(np.zeros((3, 1))).loc[0, ["low", "high"]]).all()
    assert pooled_mean(zeros, problems, own=(zeros - 0.3, zeros + 0.3)).high == pytest.approx(0.3 / 3**0.5)


@pytest.mark.parametrize(
    ("counts", "n"), [((3, 4, 2), 4), ((8, 0), 3), ((1, 1, 1, 1), 2), ((5, 5), 5), ((2, 7), 1)]
)
def test_what_chance_gives_is_the_mean_over_every_shuffle(counts, n):
    answers, gaps = np.eye(len(counts))[np.repeat(range(len(counts)), counts)], []
    for side in map(list, combinations(range(len(answers)), n)):
        gaps.append(np.abs(answers[side].mean(0) - np.delete(answers, side, 0).mean(0)))
    assert chance_gap(counts, n, len(answers) - n) == pytest.approx(np.mean(gaps, 0))
    assert chance_distance(answers[:n].sum(0), answers[n:].sum(0)) == pytest.approx(
        np.mean(gaps, 0).sum() / 2
    )


def test_split_half_intervals_cover_the_planted_reliability():
    rng, covered = np.random.default_rng(0), []
    heads = stats.zscore(rng.normal(size=60))
    for _ in range(60):
        # Over five problems the noise has variance 1, as the heads do: r = 1/2.
        first, second = (pd.DataFrame(heads + rng.normal(0, 5**0.5, (5, 60))) for _ in range(2))
        found = split_half(first, second)
        assert found.value == pytest.approx(stats.pearsonr(first.mean(), second.mean())[0])
        covered.append(found.low < 0.5 < found.high and found.high - found.low < 1.1)
    assert np.mean(covered) > 0.88


def test_spearman_skips_nulls_and_is_null_for_a_constant():
    first, second = pd.Series([1, 5, 2, 2, 9, np.nan, 4]), pd.Series([0.1, 0.3, 0.4, 0.2, 0.8, 1, 0.3])
    found = spearman(first, second)
    assert found.value == pytest.approx(stats.spearmanr(first, second, nan_policy="omit")[0])
    assert found.n == 6 and found.low < found.value < found.high
    assert np.isnan(spearman(first, second * 0).value)


def test_widened_intervals_are_students_at_the_divided_level():
    values = np.random.default_rng(0).normal(size=9)
    widened = among(pooled_mean(values, range(9)), 8)
    assert widened[1:3] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(1 - 0.05 / 8))
