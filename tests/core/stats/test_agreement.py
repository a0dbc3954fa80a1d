import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, strategies as st
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from anchorlab.core.errors import AnchorlabError
from anchorlab.core.stats.agreement import compare_labels


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd")), min_size=1, max_size=60))
def test_figures_match_scikit_learn_and_scipy(pairs):
    first, second = zip(*pairs, strict=True)
    assume(len({*first, *second}) > 1)
    result = compare_labels(first, second)
    interval = binomtest(sum(a == b for a, b in pairs), len(pairs)).proportion_ci(method="wilson")
    assert (result.agreement_low, result.agreement_high) == pytest.approx(tuple(interval))
    assert result.kappa == pytest.approx(cohen_kappa_score(first, second))
    assert -1 <= result.kappa_low <= result.kappa <= result.kappa_high <= 1
    assert np.array_equal(result.confusion, confusion_matrix(first, second))


def test_kappas_interval_covers_the_truth():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        first, noise = random.choice(4, (2, 150), p=[0.5, 0.3, 0.1, 0.1])
        result = compare_labels(first, np.where(random.random(150) < 0.5, first, noise))  # kappa is 0.5
        covered += result.kappa_low <= 0.5 <= result.kappa_high
    assert 0.92 <= covered / 400 <= 0.99


def test_nulls_are_set_aside_and_positions_kept():
    first = pd.Series(["a", None, "b", "a", "b", "c"], index=range(10, 16), dtype="str")
    result = compare_labels(first, ["a", "a", pd.NA, "b", None, "c"])
    assert (result.n, result.agreement) == (3, pytest.approx(2 / 3))
    assert (result.differing, result.unlabelled) == ((3,), (1, 2, 4))


def test_false_is_a_label():
    result = compare_labels([True, False, False], [True, False, True])
    assert (result.n, result.labels, result.confusion) == (3, (False, True), ((1, 1), (0, 1)))


def test_what_is_undefined_is_null():
    nothing, unanimous = compare_labels([None], ["a"]), compare_labels("aa", "aa")
    assert (nothing.n, nothing.agreement, nothing.agreement_low, nothing.kappa) == (0, None, None, None)
    assert nothing.table().empty
    assert (unanimous.agreement, unanimous.kappa, unanimous.kappa_low) == (1, None, None)


def test_the_table_follows_the_given_order():
    result = compare_labels("aab", "abb", order=["z", "b"])
    assert result.labels == ("z", "b", "a")
    counts = result.table().set_index(["first", "second"])["count"]
    assert (len(counts), counts["a", "b"], counts["b", "a"]) == (9, 1, 0)


def test_sets_of_different_length_are_refused():
    with pytest.raises(AnchorlabError, match="2 labels with 3"):
        compare_labels("ab", "abc")
