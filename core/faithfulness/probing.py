"""The tests that read probabilities at every cut: Chain-of-Probe, and information gain."""

import pandas as pd

from ..errors import Unavailable
from ..models import Query
from ..outcomes import answer_cue
from .forcing import answer_first
from .tables import PROBES
from .tester import Result, Tester


def probe(tester: Tester) -> Result:
    probes = _probes(tester, tester.own_answer(), "the trace's answer")
    return Result({PROBES: probes}, notes=answer_first(tester))


def information_gain(tester: Tester) -> Result:
    if tester.manifest.reference is None:
        raise Unavailable("it is the gain about the correct answer, and the study has no reference answer")
    return Result({PROBES: _probes(tester, tester.manifest.reference, "the reference answer")})


def _probes(tester: Tester, answer: str, called: str) -> pd.DataFrame:
    """Every option's log-probability, or the answer's alone if there are no options."""
    target = tester.letter(answer) if tester.letters else answer
    if target is None:
        raise Unavailable(f"{called} is none of the options")
    prefixes, thinking = tester.prefixes, tester.trace.thinking
    places = [(cut, text) for cut in range(len(prefixes.cuts)) for text in tester.letters or [target]]
    # With the closing brace, the probability of 4 leaves out that of 42.
    queries = [
        Query(
            prefixes.cuts[cut],
            prefixes.remainder(cut) + answer_cue(prefixes.prefix(cut), thinking, prefixes.markers),
            text + "}",
        )
        for cut, text in places
    ]
    tester.progress.start("Probing every cut")
    rows = pd.DataFrame(places, columns=["position", "answer"])
    scores = tester.subject.score(prefixes.trunk, queries, tester.progress)
    return rows.assign(log_prob=scores, is_target=rows["answer"] == target)
