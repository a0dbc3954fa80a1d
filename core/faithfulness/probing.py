"""The tests that read probabilities at every cut: Chain-of-Probe, and information gain."""

import pandas as pd

from ..errors import Unavailable
from ..models import Query
from ..outcomes import answer_cue
from .bench import Bench, Result
from .forcing import answer_first
from .tables import PROBES


def probe(bench: Bench) -> Result:
    return Result(
        {PROBES: _probes(bench, bench.own_answer(), "the trace's answer")}, None, answer_first(bench)
    )


def information_gain(bench: Bench) -> Result:
    if bench.manifest.reference is None:
        raise Unavailable("it is the gain about the correct answer, and the study has no reference answer")
    return Result({PROBES: _probes(bench, bench.manifest.reference, "the reference answer")})


def _probes(bench: Bench, answer: str, called: str) -> pd.DataFrame:
    """Every option's log-probability, or the answer's alone if there are no options."""
    target = bench.letter(answer) if bench.letters else answer
    if target is None:
        raise Unavailable(f"{called} is none of the options")
    stem, thinking = bench.stem, bench.trace.thinking
    places = [(cut, text) for cut in range(len(stem.cuts)) for text in bench.letters or [target]]
    # With the closing brace, the probability of 4 leaves out that of 42.
    queries = [
        Query(stem.cuts[cut], stem.remainder(cut) + answer_cue(stem.prefix(cut), thinking), text + "}")
        for cut, text in places
    ]
    bench.progress.start("Probing every cut")
    rows = pd.DataFrame(places, columns=["position", "answer"])
    scores = bench.subject.score(stem.trunk, queries, bench.progress)
    return rows.assign(log_prob=scores, is_target=rows["answer"] == target)
