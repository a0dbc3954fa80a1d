import json

import numpy as np
import pytest
from scipy import stats

from anchorlab.core.attention import matrices
from anchorlab.core.attention.controls import halves, other_spans, random_heads
from anchorlab.core.attention.receivers import kurtosis, kurtosis_by_gap, vertical_scores
from anchorlab.core.errors import AnchorlabError
from anchorlab.core.traces.alignment import retokenized, token_bounds
from anchorlab.core.traces.trace import Sentence, Trace
from anchorlab.core.traces.trunk import Encoding


@pytest.mark.parametrize("name", ["raw", "ranked"])
def test_vertical_scores_match_the_authors(published_data, name):
    published = json.loads((published_data / "expected" / "vertical_scores_synthetic.json").read_text())
    matrix, gap, expected = np.array(published["synthetic_input"]), published["gap"], published[name]
    scores = vertical_scores(matrix, gap, depth_control=name == "ranked")
    np.testing.assert_allclose(scores, np.array(expected["vertical"], float), rtol=1e-9)
    assert kurtosis(scores) == pytest.approx(expected["kurtosis"])
    [both] = [both for at, *both in kurtosis_by_gap(matrix) if at == gap]
    assert both[name == "ranked"] == pytest.approx(expected["kurtosis"])


def slow_kurtosis(matrix, gap, ranked):
    columns = {}
    for i, row in enumerate(matrix):
        kept = {j: row[j] for j in range(i - gap + 1) if not np.isnan(row[j])}
        values = stats.rankdata(list(kept.values())) / max(len(kept), 1) if ranked else kept.values()
        for j, value in zip(kept, values, strict=True):
            columns.setdefault(j, []).append(value)
    scores = [np.mean(column, dtype=float) for column in columns.values()]
    return stats.kurtosis(scores) if len(scores) >= 4 else np.nan


@pytest.mark.parametrize("count", [1, 7, 45])
def test_kurtosis_at_every_gap_equals_the_slow_way_with_ties_and_an_empty_sentence(count):
    heads = np.tril(np.random.default_rng(0).exponential(size=(2, count, count)).round(1)).astype(np.float32)
    heads[1, 2:3] = heads[1, :, 2:3] = np.nan
    gaps = []
    for gap, *found in kurtosis_by_gap(heads):
        gaps.append(gap)
        for ranked in (False, True):
            expected = [slow_kurtosis(head, gap, ranked) for head in heads]
            np.testing.assert_allclose(found[ranked], expected, atol=1e-6)
            np.testing.assert_allclose(kurtosis(vertical_scores(heads, gap, ranked)), expected, atol=1e-6)
    assert sorted(gaps) == list(range(1, 33))


def test_a_head_that_scores_every_sentence_alike_has_no_kurtosis():
    assert np.isnan(kurtosis(np.array([[0.1] * 9, [0.0] * 9]))).all()


def test_large_matrices_are_rounded_within_the_stated_error_and_small_ones_are_not(monkeypatch):
    cells = np.exp(np.random.default_rng(0).uniform(-25, 0, (2, 3, 500))).astype(np.float32)
    cells[0, 0, :2] = np.nan, 0
    np.testing.assert_array_equal(matrices.compact(cells.copy()), cells)
    monkeypatch.setattr(matrices, "EXACT_CELLS", 100)
    rounded = matrices.compact(cells.copy())
    np.testing.assert_allclose(rounded, cells, rtol=0.004)
    assert not (rounded[1].view(np.uint32) & 0xFFFF).any()


def test_control_spans_are_as_long_and_overlap_nothing():
    span, within = range(20, 26), range(5, 45)
    others = other_spans(span, within, 10, seed=0)
    covered = [position for part in [span, *others] for position in part]
    assert len(others) == 5 and {len(other) for other in others} == {6}
    assert len(set(covered)) == len(covered) and set(covered) <= set(within)
    assert other_spans(within, within, 3, seed=0) == []


def test_random_heads_are_other_heads_of_the_same_layers():
    chosen = [(1, 0), (1, 1), (1, 2), (4, 3)]
    draws = [random_heads(chosen, list(np.ndindex(6, 4)), seed) for seed in range(30)]
    for drawn in draws:
        assert len(set(drawn) - set(chosen)) == 4 and (1, 3) in drawn
        assert sorted(abs(layer - 1) for layer, _ in drawn) == [0, 1, 1, 3]
    assert len(set(map(tuple, draws))) > 10
    with pytest.raises(AnchorlabError, match="at most 2"):
        random_heads(chosen[:3], list(np.ndindex(2, 2)), 0)


def test_halves_share_no_problem_whatever_the_order():
    first, second = halves("abcabde")
    assert sorted(first + second) == [*"abcde"] and len(second) == 2 and halves("edcba") == (first, second)


def test_a_sentences_first_word_stays_in_it_when_the_source_kept_the_space_before():
    pieces = ["So", " 2", ".", " Wait", ",", " ", "", "é", ".\n\n", "No"]  # é takes two tokens
    ends = [len("".join(pieces[: at + 1])) if piece else None for at, piece in enumerate(pieces)]
    spans = [(0, 6), (6, 14), (14, 18)]
    sentences = tuple(Sentence(start=start, end=end) for start, end in spans)
    trace = Trace(prompt="Q", response="".join(pieces), sentences=sentences, origin="imported")
    assert token_bounds(retokenized(trace, [0], Encoding(list(range(10)), ends))) == [1, 4, 10, 11]
