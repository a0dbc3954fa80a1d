import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, strategies as st
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from anchorlab.core.stats import agreement_and_kappa


def compared(first, second):
    return agreement_and_kappa(pd.Series(list(first)), pd.Series(list(second)))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd")), min_size=1, max_size=60))
def test_figures_match_scikit_learn_and_scipy(pairs):
    first, second = zip(*pairs, strict=True)
    assume(len({*first, *second}) > 1)
    share, kappa = compared(first, second)
    interval = binomtest(sum(a == b for a, b in pairs), len(pairs)).proportion_ci(method="wilson")
    assert (share.low, share.high) == pytest.approx(tuple(interval))
    assert kappa.value == pytest.approx(cohen_kappa_score(first, second))
    assert -1 <= kappa.low <= kappa.value <= kappa.high <= 1


def test_kappas_interval_covers_the_truth():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        first, noise = random.choice(4, (2, 150), p=[0.5, 0.3, 0.1, 0.1])
        _, kappa = compared(first, np.where(random.random(150) < 0.5, first, noise))  # it is 0.5
        covered += kappa.low <= 0.5 <= kappa.high
    assert 0.92 <= covered / 400 <= 0.99


def test_nulls_are_set_aside_and_false_is_a_label():
    share, _ = compared(["a", None, "b", "a", "b", "c"], ["a", "a", pd.NA, "b", None, "c"])
    assert (share.n, share.value) == (3, pytest.approx(2 / 3))
    assert compared([True, False, False], [True, False, True])[0].n == 3


def test_what_is_undefined_is_null():
    nothing, (share, kappa) = compared([None], ["a"]), compared("aa", "aa")
    assert all(each.n == 0 and np.isnan(each[:3]).all() for each in nothing)
    assert share.value == 1 and np.isnan(kappa[:3]).all()
