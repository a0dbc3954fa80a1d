import numpy as np
import planted
import pytest
from planted import ANCHOR, SENTENCES

import anchorlab
from anchorlab.core.models.embeddings import Embedder


@pytest.fixture
def study(tmp_path, bag_of_words):
    return planted.run(tmp_path / "study", rollouts=40)[0]


def test_links_equal_a_search_of_the_rollouts(study):
    links, rollouts = anchorlab.links(study, progress=False), study.table("rollouts")

    def share(cut, sentence):
        return np.mean([SENTENCES[sentence] in text for text in rollouts.query("cut == @cut")["text"]])

    assert len(links) == 15
    for link in links.itertuples():
        assert link.score == pytest.approx(
            share(link.source + 1, link.target) - share(link.source, link.target)
        )
        assert link.low <= link.score <= link.high
    assert links.nlargest(1, "score")[["source", "target", "score"]].to_numpy().tolist() == [[ANCHOR, 5, 1]]


def test_a_sentence_that_always_returns_is_resilient_and_has_no_counterfactual_plus(study):
    assert "resilience" not in anchorlab.scores(study)
    anchorlab.links(study, progress=False)
    scores = anchorlab.scores(study)
    assert scores["return_rate"][[ANCHOR, 5]].tolist() == [0, 1]
    assert (
        scores["resilience"][ANCHOR] == 0
        and scores["resilience_low"][5] > 10
        and np.isnan(scores["resilience"][5])
    )
    assert scores["resilience_low"][0] < 1 < scores["resilience_high"][0]  # it returns half the time
    assert scores["counterfactual_plus"][ANCHOR] == scores["resampling"][ANCHOR]
    assert scores["counterfactual_plus_kl"][ANCHOR] > scores["counterfactual_plus_kl_floor"][ANCHOR]
    assert scores["counterfactual"][5:].notna().all() and scores["counterfactual_plus"][5:].isna().all()


def test_matches_are_computed_once_and_again_after_a_top_up(study, monkeypatch):
    anchorlab.links(study, progress=False)
    with monkeypatch.context() as patch:
        patch.setattr(Embedder, "__call__", lambda *_: pytest.fail("embedded again"))
        assert anchorlab.links(study, threshold=-1, progress=False)["score"].abs().max() == 0
    planted.run(study.path, rollouts=45)
    assert set(anchorlab.links(study, progress=False)["n_with"]) == {45}
