"""Outcomes that are numbers from 0 to 1, by seeded simulation. benchmarks/graded.py has larger ones."""

import itertools

import numpy as np
import pytest

from anchorlab.core.resampling.allocation import rounds
from anchorlab.core.stats import (
    Tally,
    difference_interval,
    find_anchors,
    find_number_anchors,
    shuffled_gaps,
    wilson,
)

SHAPES = {  # how to draw them, and their mean
    "two-point": (lambda rng, size: rng.choice([0.05, 0.95], size), 0.5),
    "rarely high": (lambda rng, size: 0.9 * (rng.random(size) < 0.02), 0.018),
    "rarely low": (lambda rng, size: 0.8 * (rng.random(size) > 0.05), 0.76),
    "skewed": (lambda rng, size: rng.beta(0.2, 3.8, size), 0.05),
    "beta": (lambda rng, size: rng.beta(2, 6, size), 0.25),
    "nearly constant": (lambda rng, size: rng.beta(700, 300, size), 0.7),
}


def anchors(numbers):
    return find_number_anchors(numbers.ravel(), np.full(len(numbers), numbers.shape[1])).anchor


@pytest.mark.parametrize("n", [2, 10, 50])
def test_intervals_cover_the_truth(n):
    rng = np.random.default_rng(n)
    for (draw, mean), (other_draw, other_mean) in itertools.combinations_with_replacement(SHAPES.values(), 2):
        first, second = draw(rng, (3000, n)), other_draw(rng, (3000, n))
        low, high = wilson(first.sum(1), n, (first**2).sum(1))
        assert ((low <= mean) & (mean <= high)).mean() >= 0.95 and low.min() >= 0 and high.max() <= 1
        squares = (first**2).sum(1), (second**2).sum(1)
        _, low, high = difference_interval(first.sum(1), n, second.sum(1), n, *squares)
        assert ((low <= mean - other_mean) & (mean - other_mean <= high)).mean() >= 0.95


def test_the_interval_of_zeros_and_ones_is_wilsons_with_half_a_rollout_to_spare():
    hits, n = np.arange(21), 20
    low, high = wilson(hits, n)
    assert np.array(wilson(hits, n, hits)) == pytest.approx(np.clip([low - 0.025, high + 0.025], 0, 1))


def test_the_posterior_of_zeros_and_ones_is_that_of_a_yes_or_no():
    numbers = np.random.default_rng(0).random((8, 12)) < np.repeat([0.2, 0.7], 4)[:, None]
    n = np.full(8, 12)
    expected = find_anchors(numbers.sum(1), n).probability
    assert find_number_anchors(numbers.ravel() * 1.0, n).probability == pytest.approx(expected)


def test_few_flat_traces_get_an_anchor():
    rng = np.random.default_rng(0)
    assert np.mean([anchors(draw(rng, (9, 8))).any() for draw, _ in [*SHAPES.values()] * 20]) <= 0.05
    assert not anchors(np.full((9, 8), 0.3)).any()


def test_more_spread_is_no_change_in_the_mean():
    rng, early = np.random.default_rng(0), np.arange(21)[:, None] < 3
    assert np.mean([anchors(np.where(early, rng.random((21, 6)), 0.5)).any() for _ in range(60)]) <= 0.05


@pytest.mark.parametrize("shape", ["skewed", "beta", "nearly constant"])
def test_a_shift_is_found_at_its_sentence(shape):
    rng, after = np.random.default_rng(0), np.arange(13)[:, None] > 4
    found = [anchors(0.85 * SHAPES[shape][0](rng, (13, 20)) + 0.15 * after) for _ in range(10)]
    assert np.mean([np.flatnonzero(each).tolist() == [4] for each in found]) >= 0.8


def test_cuts_without_rollouts_and_single_rollouts_are_no_trouble():
    n = np.array([1, 0, 1, 1, 0, 1])
    with np.errstate(all="raise", under="ignore"):
        found = find_number_anchors(np.array([0.1, 0.2, 0.8, 0.9]), n)
    assert np.isfinite(found.probability).all() and not found.anchor.any()


def test_the_floor_and_the_chance_gap_are_those_of_every_reshuffle():
    numbers = np.random.default_rng(0).beta(0.5, 2, 13)
    gaps = [
        abs(numbers[list(side)].mean() - np.delete(numbers, side).mean())
        for side in itertools.combinations(range(13), 5)
    ]
    expected = np.mean(gaps), np.quantile(gaps, 0.95)
    assert shuffled_gaps(numbers[:5], numbers[5:]) == pytest.approx(expected, rel=0.08)


def test_a_budget_goes_to_a_small_shift():
    numbers = np.random.default_rng(0).normal(0.4 + 0.1 * (np.arange(21)[:, None] > 12), 0.05, (21, 100))

    def observe(n):
        drawn = numbers * (np.arange(100) < n[:, None])
        return Tally(drawn.sum(1), n, np.full(20, np.nan), (drawn**2).sum(1))

    *_, n = rounds(210, np.zeros(21, int), observe, 100)
    found = find_number_anchors(numbers[np.arange(100) < n[:, None]], n)
    assert n.sum() == 210 and np.flatnonzero(found.anchor).tolist() == [12]
