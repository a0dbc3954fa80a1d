import pytest
import tiny
import torch

from anchorlab.core.errors import Unavailable
from anchorlab.core.models.local import likelihood
from anchorlab.core.models.local.model import LocalModel
from anchorlab.core.models.local.subject import LocalSubject
from anchorlab.core.models.memoized import MemoizedSubject
from anchorlab.core.models.subject import Query
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Cut, Trunk

SUFFIXES = ["", "\n\nThe final answer is \\boxed{"]
CONTINUATIONS = ["A}", "B}", "Bé 12}", "}"]


def prepared(memo, kind, **overrides):
    tokenizer = tiny.tokenizer()
    model = tiny.model(kind, vocab_size=len(tokenizer), **overrides)
    trunk = Trunk(tiny.CORPUS, tuple(tokenizer.encode(tiny.CORPUS)))
    cuts = [Cut(len(tokenizer.decode(trunk.tokens[:n])), n) for n in (len(trunk.tokens), 1, 12)]
    queries = [Query(cut, suffix, text) for text in CONTINUATIONS for cut in cuts for suffix in SUFFIXES]
    return model, LocalSubject(LocalModel(model, memo, tokenizer=tokenizer)), trunk, queries


@torch.no_grad()
def slowly(model, trunk, query):
    tokenizer = tiny.tokenizer()
    sequence = [*trunk.tokens[: query.cut.tokens], *tokenizer.encode(query.suffix)]
    *leading, last = tokenizer.encode(query.continuation)
    total = 0.0
    for token in leading:
        total += model(torch.tensor([sequence])).logits[0, -1].log_softmax(-1)[token]
        sequence.append(token)
    endings = [t for t in range(len(tokenizer)) if tokenizer.decode([t]).startswith(tokenizer.decode([last]))]
    assert len(endings) > 1
    return float(total + model(torch.tensor([sequence])).logits[0, -1].softmax(-1)[endings].sum().log())


@pytest.mark.parametrize("kind", ["llama", "gemma2", "gpt2", "gpt_neox"])
def test_scores_match_one_token_at_a_time(memo, monkeypatch, kind):
    monkeypatch.setattr(likelihood, "CHUNK", 40)
    model, subject, trunk, queries = prepared(memo, kind)
    expected = [slowly(model, trunk, query) for query in queries]
    assert subject.score(trunk, queries, Progress()) == pytest.approx(expected, abs=1e-3)


def test_only_new_queries_reach_the_model(memo, monkeypatch):
    _, subject, trunk, queries = prepared(memo, "llama")
    expected = subject.score(trunk, queries, Progress())
    memoized, score, asked = MemoizedSubject(subject, memo), subject.score, []
    memoized.score(trunk, queries[:5], Progress())
    monkeypatch.setattr(subject, "score", lambda *given: asked.extend(given[1]) or score(*given))
    assert memoized.score(trunk, queries * 2, Progress()) == pytest.approx(expected * 2, abs=1e-4)
    assert asked == queries[5:]


def test_a_continuation_past_the_context_is_unavailable(memo):
    _, subject, trunk, _ = prepared(memo, "gpt2", max_position_embeddings=64)
    with pytest.raises(Unavailable, match="context"):
        subject.score(trunk, [Query(trunk.end, "x" * 64, "A}")], Progress())
