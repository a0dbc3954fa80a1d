"""Sentence categories, from an LLM or from either of two labellers that need no key."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..core.errors import AnchorlabError
from ..core.memo import Memo
from ..core.progress import Progress
from .rules import label_by_rules
from .service import Failure, Rater
from .taxonomy import DEFAULT_TAXONOMY, Taxonomy, load_taxonomy
from .windows import Label, Windows

if TYPE_CHECKING:
    import pandas as pd


Labeller = Callable[[list[str]], Iterable[str]]  # the user's own: from sentences to their categories


@dataclass(frozen=True)
class Measured:
    """Agreement with GPT-4o's labels of published MATH traces, on problems not used for tuning."""

    agreement: float
    kappa: float
    sentences: int
    problems: int

    def __str__(self) -> str:
        return (
            f"agrees with GPT-4o's labels on {self.agreement:.0%} of {self.sentences:,} sentences "
            f"from {self.problems} held-out maths problems (kappa {self.kappa:.2f})"
        )


# From benchmarks/labels.py. To be shown wherever these labellers' categories are.
MEASURED = {
    "local": Measured(agreement=0.639, kappa=0.488, sentences=2029, problems=3),
    "rules": Measured(agreement=0.561, kappa=0.367, sentences=2029, problems=3),
}
KEYLESS = tuple(MEASURED)


def label_notice(rater: str) -> str | None:
    """To be shown wherever a keyless labeller's categories are."""
    measured = MEASURED.get(rater)
    return f"Categories are from the {rater} labeller, which {measured}." if measured else None


def label(
    sentences: Iterable[str],
    *,
    question: str = "",
    rater: str | Rater | Labeller = "local",
    taxonomy: Taxonomy | str | os.PathLike[str] = DEFAULT_TAXONOMY,
    memo: Memo,
    progress: Progress | None = None,
) -> "pd.DataFrame":
    """One row per sentence of one trace: index, category, depends_on, summary, rater, error.

    `rater` is one of `KEYLESS`, a `Rater` or its name. Where a rater failed, `category` is null and
    `error` says why. The keyless labellers give neither dependencies nor summaries.
    """
    texts, taxonomy = _texts(sentences), load_taxonomy(taxonomy)
    if callable(rater):
        given = rater(texts)
        names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        if len(names) != len(texts) or not all(isinstance(name, str | None) for name in names):
            raise AnchorlabError(
                f"a labelling function gets all {len(texts)} sentences in a list, "
                "and must return a category for each"
            )
        return _table([Label(name, [], None) for name in names], "function")
    chosen = _choose(rater, taxonomy, memo)
    if isinstance(chosen, Rater):
        windows = Windows(texts, question, taxonomy)
        replies = chosen.rate(windows.schema, windows.prompts, stage="Labelling sentences", progress=progress)
        return _table(windows.labels(replies), chosen.name)
    if chosen == "rules":
        categories = label_by_rules(texts)
    else:
        from .local import label_locally

        categories = label_locally(texts, memo, progress)
    return _table([Label(category, [], None) for category in categories], chosen)


def pending(
    sentences: Iterable[str],
    *,
    question: str = "",
    rater: str | Rater = "local",
    taxonomy: Taxonomy | str | os.PathLike[str] = DEFAULT_TAXONOMY,
    memo: Memo,
) -> int:
    """How many API calls `label` would make with the same arguments."""
    texts, taxonomy = _texts(sentences), load_taxonomy(taxonomy)
    chosen = _choose(rater, taxonomy, memo)
    if not isinstance(chosen, Rater):
        return 0
    windows = Windows(texts, question, taxonomy)
    return chosen.pending(windows.schema, windows.prompts)


def label_sentences(sentences: Iterable[str]) -> list[str]:
    """The paper's category for each sentence of one trace, in order, from the local labeller."""
    from .local import label_locally

    texts = _texts(sentences)
    with Memo() as memo:
        return label_locally(texts, memo)


def _texts(sentences: Iterable[str]) -> list[str]:
    if isinstance(sentences, str):
        raise AnchorlabError("labelling takes a list of sentences, not one string")
    texts = list(sentences)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise AnchorlabError(f"sentence {index} is not text but {type(text).__name__}")
    # Tokenizers refuse half of a surrogate pair.
    return [text.encode(errors="replace").decode() for text in texts]


def _choose(rater: str | Rater, taxonomy: Taxonomy, memo: Memo) -> str | Rater:
    if isinstance(rater, Rater):
        return rater
    if rater not in KEYLESS:
        if not {"/", "@"} & set(rater):
            raise AnchorlabError(
                f"unknown rater {rater!r}: use local, rules, openai/MODEL, anthropic/MODEL or MODEL@URL"
            )
        return Rater(rater, memo)
    if taxonomy.categories != load_taxonomy().categories:
        raise AnchorlabError(
            f"the {rater} labeller knows only the built-in {DEFAULT_TAXONOMY} taxonomy: "
            f"{taxonomy.name!r} needs an LLM rater, such as openai/MODEL or MODEL@URL"
        )
    return rater


def _table(labels: Sequence[Label | Failure], rater: str) -> "pd.DataFrame":
    import pandas as pd

    rows = [
        (index, None, [], None, rater, found.reason)
        if isinstance(found, Failure)
        else (index, found.category, found.depends_on, found.summary, rater, None)
        for index, found in enumerate(labels)
    ]
    types = {
        "index": "int64",
        "category": "str",
        "depends_on": "object",
        "summary": "str",
        "rater": "str",
        "error": "str",
    }
    return pd.DataFrame(rows, columns=list(types)).astype(types)
