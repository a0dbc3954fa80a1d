"""What resampling a study is likely to take, before any of it is spent."""

from typing import NamedTuple

from ..defaults import SEARCH
from ..outcomes import ROLLOUTS
from ..study import Manifest, Study


class Cost(NamedTuple):
    rollouts: int
    tokens: int  # if each rollout is as long as the rest of the trace
    most_tokens: int  # if each runs to the token limit


def search_offer(rollouts: int, cost: str) -> str | None:
    """For a plain run of so many, if that is long. `cost` is the search's."""
    if rollouts < 2 * SEARCH:
        return None
    return (
        f"To find only where the outcome is decided, --search {SEARCH} draws at most {SEARCH} rollouts in "
        f"place of {rollouts:,}: {cost}."
    )


def tokens_left(manifest: Manifest, cut: int) -> int:
    """The length of a rollout that is as long as the rest of the trace. An import counts no tokens."""
    trace = manifest.trace
    return min(
        (trace.trunk.end.tokens or 0) - (trace.cut(cut).tokens or 0), manifest.settings.max_tokens or 0
    )


def resampling_cost(study: Study, rollouts: int) -> Cost:
    """Of the rollouts that the study lacks, leaving aside forced answers and what the memo store has."""
    trace, limit = study.manifest.trace, study.manifest.settings.max_tokens or 0
    held = study.read(ROLLOUTS, ["cut"])["cut"].value_counts()
    missing = [max(rollouts - int(held.get(cut, 0)), 0) for cut in range(trace.num_cuts)]
    lengths = [tokens_left(study.manifest, cut) for cut in range(trace.num_cuts)]
    return Cost(sum(missing), sum(map(int.__mul__, missing, lengths)), sum(missing) * limit)
