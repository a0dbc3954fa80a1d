"""Scoring a batch of queries in the cheapest way that the server has shown to give an echo's numbers.

With 150 cuts, four options and 4,000 tokens, echoes make vLLM compute 1.2 million tokens. Making it write
each token needs some tens of thousands, but sends 2.4 million, so that costs more if prefix caching is off or
a provider bills cached tokens in full. These are counts: both shortcuts have run only against scripted
servers.

A shortcut is used once it has come within 2% of an echo's log-probability. An echo still serves a prefix of
under 256 tokens, an answer that is not ASCII or would take over eight calls, and any score that the shortcut
fails on.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from ...progress import Progress
from .client import Client
from .custody import Custody
from .likelihood import Echo, Way
from .replies import Failure, Reply

# What no model would write. A server that ignores the demand for it writes something else, and one that
# reports probabilities after the demand calls it certain.
UNLIKELY = "qz}"
_ROUNDING = 0.02  # of the log-probability, between two passes in half precision

Call = tuple[Echo, Way, int]


def cheapest_way(trial: Echo, client: Client, progress: Progress) -> Way:
    def score(way: Way) -> float | None:
        bodies = [trial.call(way, number) for number in range(trial.num_calls(way))]
        results = client.ask(bodies, progress, attempts=2)
        replies = [each for each in results if isinstance(each, Reply)]
        return trial.read(way, replies) if replies and replies == results else None

    for way in ("last", "steps"):
        if (found := score(way)) and math.isclose(found, score("whole") or 0, rel_tol=_ROUNDING):
            return way
    return "whole"


def score_all(
    echoes: Sequence[Echo],
    way: Way,
    custody: Custody,
    keep: Callable[[Echo, float], None],
    unreadable: Exception,
    progress: Progress,
) -> None:
    """A query that the cheaper way fails on is echoed whole."""
    waiting = deque[Call]()
    for echo in echoes:
        waiting += [(echo, way, number) for number in range(echo.num_calls(way))] or [(echo, "whole", 0)]
    parts: defaultdict[Echo, dict[int, Reply | None]] = defaultdict(dict)

    def read(call: Call, reply: Reply) -> Reply | float:
        if call[1] != "whole":
            return reply
        if (score := call[0].read("whole", [reply])) is None:  # at once, as a whole echo is large
            raise unreadable
        return score

    def arrived(call: Call, result: Reply | float | None) -> None:
        echo, _, number = call
        if isinstance(result, float):
            keep(echo, result)
            return
        parts[echo][number] = result
        if len(parts[echo]) == echo.num_calls(way):
            replies = [reply for _, reply in sorted(parts.pop(echo).items()) if reply]
            if len(replies) == echo.num_calls(way) and (score := echo.read(way, replies)) is not None:
                keep(echo, score)
            else:
                waiting.append((echo, "whole", 0))

    def mended(call: Call, failure: Failure) -> bool:
        if is_ours := call[1] != "whole" and failure.is_of_request:
            arrived(call, None)
        return is_ours

    custody.serve(waiting, lambda call: call[0].call(*call[1:]), read, arrived, progress, mended)
