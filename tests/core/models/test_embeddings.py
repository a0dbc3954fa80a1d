"""Our forward pass against the library's."""

import copy

import numpy as np
import pytest

from anchorlab.core.memo import memo_key
from anchorlab.core.models import ESTIMATE_ERROR, Embedder
from anchorlab.core.models.embeddings import _load
from anchorlab.core.models.encoder import encoder

TEXTS = ["", " ", "WAIT, no.", "Wait, yes.", "答案是 7。", "[SEP] é\n", "Too long. " * 120]
TEXTS += [f"So we {'go on and ' * (n % 7)}get $x = {n}^2$." for n in range(40)]


@pytest.fixture
def model(memo):
    embedder = Embedder(memo)
    return _load(embedder.folder, embedder.fingerprint)


def test_vectors_are_the_librarys_and_only_exact_ones_are_kept(memo, model):
    embedder, expected = Embedder(memo), model.encode(TEXTS, normalize_embeddings=True)
    assert abs((embedder.estimates(TEXTS) - expected) @ expected.T).max() < ESTIMATE_ERROR
    assert not [key for key, _ in memo.sizes() if key.startswith("embedding")]
    np.testing.assert_allclose(found := embedder(TEXTS), expected, atol=2e-6)
    assert (embedder.estimates(TEXTS) == found).all()


def test_a_released_entry_answers(memo):
    embedder, vector = Embedder(memo), np.eye(384, dtype="<f4")[5]
    memo.set_bytes({memo_key("embedding", embedder.fingerprint, text="Wait."): vector.tobytes()})
    assert (embedder(["Wait."]) == vector).all() and (embedder.estimates(["Wait."]) == vector).all()


def test_a_model_that_is_set_to_do_otherwise_is_left_to_the_library(model):
    prompted = copy.copy(model)
    prompted.prompts, prompted.default_prompt_name = {"query": "query: "}, "query"
    expected = model.encode([f"query: {text}" for text in TEXTS[2:5]], normalize_embeddings=True)
    np.testing.assert_allclose(encoder(prompted, rough=True)(TEXTS[2:5]), expected, atol=2e-6)
