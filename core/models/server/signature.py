"""Recognizing a model by how it continues a few fixed texts, where its weights cannot be hashed.

Three matches of eight suffice, so a light fine-tune under the same name may pass.
"""

from collections.abc import Sequence

from ...errors import AnchorlabError
from ...progress import Progress
from ...traces import Trunk
from ..local.tokens import Tokens
from ..memoized import MemoizedSubject
from ..subject import Request, Sampling

# Open enough that two models seldom agree.
OPENINGS = (
    "The old lighthouse keeper opened the letter and",
    "My three favourite things about Tuesday are",
    "Okay, so I need to work out why the",
    "def solve(grid, budget):\n    #",
    "Problem 7. A farmer has",
    "Nobody in the village knew that",
    "Wait, that cannot be right, because",
    "A recipe for a rainy afternoon: take",
)
GREEDY = Sampling(temperature=0, top_p=1, max_tokens=12)
# Rounding depends on what else is in a server's batch, so even the same weights miss a few.
_FEWEST_MATCHES = 3


class OtherWeights(AnchorlabError):
    """The server no longer writes as it did."""


def local_signature(subject: MemoizedSubject, codec: Tokens, progress: Progress) -> list[str]:
    texts: list[str] = []
    for opening in OPENINGS:
        trunk = Trunk(codec.bos + opening, tuple(codec.of_prompt(codec.bos + opening)))
        request = Request(trunk.end, GREEDY, purpose="signature")
        texts.append(subject.generations(trunk, [request], progress)[0].text)
    return texts


def matches(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(a.strip() == b.strip() for a, b in zip(first, second, strict=False))


def same_model(first: Sequence[str], second: Sequence[str]) -> bool:
    return matches(first, second) >= _FEWEST_MATCHES
