import numpy as np
import planted
import pytest
from planted import ANCHOR, SENTENCES

import anchorlab
from anchorlab.core.importance.matcher import Matcher
from anchorlab.core.models import ESTIMATE_ERROR
from anchorlab.core.outcomes import MATCHES
from anchorlab.core.study import Writer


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


@pytest.fixture
def matched(monkeypatch):
    """How many rollouts each call was given."""
    counts, match = [], Matcher.match
    monkeypatch.setattr(
        Matcher, "match", lambda self, cuts: counts.append(sum(map(len, cuts.values()))) or match(self, cuts)
    )
    return counts


def test_after_a_top_up_only_new_rollouts_are_matched(study, matched, tmp_path):
    anchorlab.links(study, progress=False)
    assert anchorlab.links(study, threshold=-1, progress=False)["score"].abs().max() == 0
    planted.run(study.path, rollouts=45)
    links = anchorlab.links(study, progress=False)
    assert matched == [40 * len(SENTENCES), 5 * len(SENTENCES)] and set(links["n_with"]) == {45}
    at_once, _ = planted.run(tmp_path / "at-once", rollouts=45)
    assert anchorlab.links(at_once, cache=tmp_path / "empty", progress=False).equals(links)


def test_rows_of_another_text_or_of_the_released_splitter_are_made_again(study, matched, bag_of_words):
    links, rows = anchorlab.links(study, progress=False), study.read(MATCHES)[1:]
    rows["checksum"] = [None, 7, *rows["checksum"][2:]]
    with Writer.open(study.path) as writer:
        writer.write(MATCHES, rows)
    bag_of_words.clear()
    assert anchorlab.links(study, progress=False).equals(links)
    assert matched[1:] == [3] and not bag_of_words  # the cache had them


class Circle(planted.PlantedEmbedder):
    """A text is an angle. Estimates are nearly as far out as they may be."""

    def __call__(self, texts, error=0):
        angles = np.array(list(map(float, texts))) + error
        return np.stack([np.cos(angles), np.sin(angles)], axis=1, dtype=np.float32)

    def estimates(self, texts):
        self.estimated += texts
        return self(texts, np.random.default_rng(0).choice([-0.99, 0.99], len(texts)) * ESTIMATE_ERROR)


def test_estimates_decide_no_match_at_the_thresholds_and_are_made_once(memo):
    random, circle = np.random.default_rng(0), Circle(memo)
    circle.estimated, originals = [], ["0.0", "0.3", "0.7", "1.6"]
    texts = [*map(str, random.uniform(0, 2, 900)), *originals]
    cuts = {cut: [random.choice(texts, n % 4).tolist() for n in range(800)] for cut in (0, 1, 3)}
    for cut, rows in zip(cuts, Matcher(originals, circle, [0.8, 0.6]).match(cuts), strict=True):
        found = np.stack(rows)
        exact = np.stack([(circle(one) @ circle(originals[cut:]).T).max(0, initial=-1) for one in cuts[cut]])
        assert ESTIMATE_ERROR / 2 < abs(found - exact).max() < ESTIMATE_ERROR
        for threshold in (0.8, 0.6):
            assert ((found >= threshold) == (exact >= threshold)).all()
    assert len(circle.estimated) == len(set(circle.estimated))
