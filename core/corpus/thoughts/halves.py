"""Which questions are one problem, and which problems are held out.

Paraphrases are not recognised as one problem.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ...memo import digest

_ALIKE = 0.9  # of the words that either question has, the share that both have
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"""\w+|[^\w\s.,;:?!'"’“”]""")


def problems_of(questions: Iterable[str]) -> dict[str, str]:
    """A name for each question's problem. Near copies share one, or a half would be tested on its twin.

    They have the same numbers in the same order, and nine in ten of their words in common.
    """
    by_numbers = defaultdict(list)
    for question in sorted(set(questions)):
        by_numbers[tuple(_NUMBER.findall(question))].append(question)
    found = {}
    for alike in by_numbers.values():
        first: dict[int, str] = {}
        for question, label in zip(alike, _components(alike) if len(alike) > 1 else [0], strict=True):
            found[question] = first.setdefault(label, digest(question)[:12])
    return found


def held_out(problems: Iterable[str]) -> set[str]:
    """The later half in the order of their hashes, which no folder name, condition or outcome decides."""
    ordered = sorted(set(problems))
    return set(ordered[len(ordered) // 2 :])


def templates(questions: Iterable[str]) -> int:
    """How many are left when those that differ only in their numbers count once."""
    return len({_NUMBER.sub("0", question) for question in questions})


def _components(questions: list[str]) -> list[int]:
    from scipy.sparse import csr_array, vstack
    from scipy.sparse.csgraph import connected_components
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer=lambda text: _WORD.findall(text.casefold()) or [""], binary=True)
    words = counter.fit_transform(questions)
    sizes, links = np.diff(words.indptr), []
    for start in range(0, len(questions), 500):
        both = (words[start : start + 500] @ words.T).toarray()
        links.append(csr_array(both >= _ALIKE * (sizes[start : start + 500, None] + sizes - both)))
    return list(connected_components(vstack(links), directed=False)[1])
