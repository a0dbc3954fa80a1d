"""The keyless default labeller: a logistic regression over a sentence, its neighbours and its position.

It is fitted at first use on `data/examples.json`, short traces written for this project and
model-labelled. No published label is trained on; the constants below were chosen on the tuning
problems of `benchmarks/labels.py`.
"""

import json
import re
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.memo import Memo, digest, memo_key
from ..core.models import Embed, Embedder
from ..core.progress import Progress
from .rules import CUES, label_by_rules

Matrix = NDArray[np.float64]

_WORD_BUCKETS = 2**13
_TOKEN = re.compile(r"\\[a-z]+|[^\W\d_]+(?:'[a-z]+)?|\d[\d.,]*\d|\d|[=≈?:+*/^-]")

# Each block's scale sets how far the penalty lets the regression lean on it.
_SCALES = {"meaning": 1.0, "words": 1.0, "surface": 0.75, "neighbours": 0.3, "position": 0.5}
_INVERSE_PENALTY = 5.0
# In log-odds. Real traces hold numbers in every kind of sentence, the tidy examples mostly in computation.
_COMPUTATION_HANDICAP = 0.7


def example_traces() -> list[list[list[str]]]:
    """[trace][sentence] -> [category, text]"""
    return list(json.loads((files(__package__) / "data" / "examples.json").read_bytes())["traces"])


def label_locally(sentences: Sequence[str], memo: Memo, progress: Progress | None = None) -> list[str]:
    if not sentences:
        return []
    embedder = Embedder(memo, progress=progress)
    model = _fitted(embedder, memo)
    scores = _features(sentences, embedder) @ np.array(model["weights"]).T + model["intercepts"]
    return [model["categories"][best] for best in scores.argmax(axis=1)]


def _fitted(embedder: Embedder, memo: Memo) -> dict[str, Any]:
    traces = example_traces()

    def fit() -> dict[str, Any]:
        from scipy.sparse import vstack
        from sklearn.linear_model import LogisticRegression

        embedder([text for trace in traces for _, text in trace])  # one batch, then read from the store
        inputs = vstack([_features([text for _, text in trace], embedder) for trace in traces])
        categories = [category for trace in traces for category, _ in trace]
        regression = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
        regression.fit(inputs, categories)
        regression.intercept_[regression.classes_ == "active_computation"] -= _COMPUTATION_HANDICAP
        return {
            "categories": regression.classes_.tolist(),
            "weights": regression.coef_.tolist(),
            "intercepts": regression.intercept_.tolist(),
        }

    # The code that makes the features decides the weights as much as the examples do.
    code = digest([(files(__package__) / name).read_text("utf-8") for name in ("local.py", "rules.py")])
    key = memo_key("labeller", embedder.fingerprint, traces=traces, code=code, fit=version("scikit-learn"))
    return dict(memo.recall(key, fit))


def _features(sentences: Sequence[str], embed: Embed) -> Any:
    """A sparse matrix, [sentences, features], for one trace."""
    from scipy.sparse import csr_array, hstack
    from sklearn.feature_extraction.text import HashingVectorizer

    surface = _surface(sentences)
    edge = np.zeros_like(surface[:1])
    blocks = {
        "meaning": embed(sentences),
        "words": HashingVectorizer(analyzer=_terms, n_features=_WORD_BUCKETS).transform(sentences),
        "surface": surface,
        "neighbours": np.hstack([np.vstack([edge, surface[:-1]]), np.vstack([surface[1:], edge])]),
        "position": _position(len(sentences)),
    }
    return hstack([csr_array(block) * _SCALES[name] for name, block in blocks.items()], format="csr")


def _terms(sentence: str) -> list[str]:
    """Words and word pairs, with every number alike. How a sentence opens says most about its role."""
    tokens = _TOKEN.findall(sentence.lower().replace("’", "'"))
    words = ["0" if token[0].isdigit() else token for token in tokens]
    pairs = [f"{first} {second}" for first, second in pairwise(words)]
    openings = ["^" + " ".join(words[:length]) for length in (1, 2, 3)]
    return [*dict.fromkeys(words + pairs), *openings]


def _surface(sentences: Sequence[str]) -> Matrix:
    """What the rules see and say, and how much of the sentence is mathematics."""
    categories = sorted({"problem_setup", *(category for category, _ in CUES)})
    rows = []
    for sentence, ruled in zip(map(str.strip, sentences), label_by_rules(sentences), strict=True):
        size = max(len(sentence), 1)
        rows.append(
            [
                *(ruled == category for category in categories),
                *(cue.search(sentence) is not None for _, cue in CUES),
                min(4 * sum(map(str.isdigit, sentence)) / size, 1),
                sum(map(str.isalpha, sentence)) / size,
                any(map(str.isdigit, sentence)),
                re.search(r"[=≈]\s*-?\d", sentence) is not None,
                sentence.endswith(":"),
                min(size / 150, 1),
            ]
        )
    return np.array(rows, dtype=float)


def _position(count: int) -> Matrix:
    """Nearness to either end in sentences, not as a share: setup does not grow with the trace."""
    from_start = np.arange(count)
    return np.column_stack(
        [np.exp(-distance / reach) for distance in (from_start, from_start[::-1]) for reach in (1, 4)]
    )
