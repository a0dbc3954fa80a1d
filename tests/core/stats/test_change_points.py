"""The statistics, against slow calculations and seeded simulations. benchmarks/anchors.py has larger ones."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from anchorlab.core.stats.change_points import change_probabilities, find_anchors
from anchorlab.core.stats.contrasts import difference_floor, distance, divergence
from anchorlab.core.stats.estimates import difference_interval


def test_change_probabilities_equal_a_sum_over_every_segmentation():
    hits, n = np.array([1, 2, 8, 0, 7, 3]), np.array([10, 8, 10, 0, 9, 12])
    weights = {}
    for changes in itertools.product([0, 1], repeat=5):
        edges = [0, *(place + 1 for place in np.flatnonzero(changes)), 6]
        runs = [(hits[a:b].sum(), n[a:b].sum()) for a, b in itertools.pairwise(edges)]
        likelihood = math.prod(1 / ((total + 1) * math.comb(total, k)) for k, total in runs)
        weights[changes] = likelihood * 0.1 ** sum(changes) * 0.9 ** (5 - sum(changes))
    expected = np.array(list(weights)).T @ list(weights.values()) / sum(weights.values())
    assert change_probabilities(hits, n) == pytest.approx(expected)


@pytest.mark.parametrize("rollouts", [10, 100])
def test_few_idle_traces_get_an_anchor(rollouts):
    rng, n = np.random.default_rng(rollouts), np.full(31, rollouts)
    flagged = [
        find_anchors(rng.binomial(n, accuracy), n).anchor.any() for accuracy in [0.03, 0.2, 0.5, 0.9] * 100
    ]
    assert np.mean(flagged) <= 0.05


def test_a_jump_is_found_at_its_sentence():
    rng, n = np.random.default_rng(0), np.full(31, 50)
    found = [
        find_anchors(rng.binomial(n, base + 0.3 * (np.arange(31) > at)), n).anchor[at]
        for at, base in zip(rng.integers(30, size=300), rng.uniform(0.1, 0.6, 300), strict=True)
    ]
    assert np.mean(found) >= 0.85


@pytest.mark.parametrize(("n", "other_n"), [(10, 10), (20, 7), (50, 50), (100, 100)])
def test_intervals_cover_the_truth(n, other_n):
    hits, other_hits = np.meshgrid(np.arange(n + 1), np.arange(other_n + 1), indexing="ij")
    _, low, high = difference_interval(hits, n, other_hits, other_n)
    for p, q in itertools.product([0.02, 0.1, 0.3, 0.5, 0.7, 0.95], repeat=2):
        chance = stats.binom.pmf(hits, n, p) * stats.binom.pmf(other_hits, other_n, q)
        coverage = chance[(low <= p - q + 1e-12) & (p - q - 1e-12 <= high)].sum()
        assert 0.93 <= coverage <= (0.98 if {p, q} <= {0.3, 0.5, 0.7} else 1 + 1e-9)


def test_the_floor_is_the_95th_percentile_of_every_reshuffle():
    outcomes = np.array([1] * 6 + [0] * 7)
    gaps = sorted(
        abs(outcomes[list(side)].mean() - np.delete(outcomes, side).mean())
        for side in itertools.combinations(range(13), 5)
    )
    assert difference_floor(6, 5, 8) == pytest.approx(gaps[math.ceil(0.95 * len(gaps)) - 1])


def test_distance_is_bounded_and_its_interval_covers():
    assert distance((5, 0), (0, 7))[0].value == 1 and distance((2, 4), (1, 2))[0].value == 0
    assert math.isnan(distance((0, 0), (1, 2))[0].value)
    rng, p = np.random.default_rng(0), np.array([0.5, 0.3, 0.15, 0.05])
    for q in (p, p[::-1]):
        found = [
            distance(tuple(rng.multinomial(40, p)), tuple(rng.multinomial(40, q)))[0] for _ in range(200)
        ]
        assert np.mean([each.low <= abs(p - q).sum() / 2 <= each.high for each in found]) >= 0.93


def test_divergence_is_the_kl_of_smoothed_counts():
    found, floor = divergence((9, 1, 0), (2, 2, 16), 0.5)
    assert found.value == pytest.approx(stats.entropy([9.5, 1.5, 0.5], [2.5, 2.5, 16.5]))
    assert 0 < floor < found.value
