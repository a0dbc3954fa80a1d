import numpy as np
import pytest

import anchorlab
from anchorlab.core.faithfulness import estimates


def test_a_faithful_and_an_unfaithful_subject_differ_in_every_figure_that_both_hold(corpus, lab):
    other = lab("unfaithful")
    for number in range(5):
        other.study(number)
    own = other.test(["early_answering", "hint"], samples=6, hints=["authority"]).figures()
    rows = anchorlab.compare(corpus, other.folder).effects("faithfulness").set_index(["within", "figure"])
    assert set(rows.index.get_level_values(0)) == {"early_answering", "hint authority"}
    assert rows["differs"]["early_answering", "gain"] and rows["effect"]["early_answering", "gain"] < -0.4
    shift = own.set_index("figure").loc["shift", ["value", "low", "high"]].tolist()
    assert rows.filter(like="second").loc["hint authority", "shift"].tolist() == pytest.approx(shift)


@pytest.mark.parametrize("kind", ["rate", "difference", "normalised", "value"])
def test_leaving_a_problem_out_gives_what_pooling_the_others_gives(kind):
    rng, problems = np.random.default_rng(0), [*"aabcdde"]

    def part(most):
        weight = rng.uniform(0.2, 1) if kind in ("rate", "normalised") else 1
        return estimates.Share(rng.uniform(most / 2, most), 10, 10, weight, 0, 0)

    sizes = {"difference": [1, 1], "normalised": [0.4, 1, 0.2]}.get(kind, [1])
    figures = [estimates.Figure(kind, tuple(map(part, sizes))) for _ in problems]
    for problem, value in estimates.for_pairing(figures, problems).left_out.items():
        rest = [pair for pair in zip(figures, problems, strict=True) if pair[1] != problem]
        assert value == pytest.approx(estimates.pooled(*zip(*rest, strict=True))[0])
