"""Ways in which a brought trace is not what its model thought, as a study records them."""

from collections.abc import Iterable

SUMMARY, REDACTED, WITHHELD = "summary", "redacted", "withheld"
HISTORY = "history"

_SAID = {
    SUMMARY: "The trace's reasoning is its provider's summary, not what the model thought, so the scores "
    "are of the summary's sentences.",
    REDACTED: "Part of the trace's reasoning was redacted or encrypted by its provider, so the scores are "
    "of the readable rest, which is not all that the model thought.",
    WITHHELD: "The trace's reasoning was redacted or withheld by its provider, so the scores are of the "
    "reply's sentences, not of what the model thought.",
    HISTORY: "The log shows that the model was given another history at this turn than the transcript holds, "
    "as happens after compaction. The rollouts are given the transcript's.",
}


def caveat_notices(caveats: Iterable[str]) -> list[str]:
    """A later release may record caveats that this one has no words for."""
    return [_SAID.get(name, f"The trace's reasoning is marked {name[:30]!r}.") for name in caveats]
