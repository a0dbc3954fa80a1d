"""The tables of rollouts, and of what they came to."""

import zlib

from ..study import Table

_ROLLOUT = "cut:int index:int text finish num_tokens:int answer"
_IMPORTED = "source_answer source_correct:bool prefix_damaged:bool"

ROLLOUTS = Table(
    "rollouts", _ROLLOUT, "answer_cued:bool replacement similarity:float32", _IMPORTED, "rules:int"
)
FORCED = Table("forced", _ROLLOUT, _IMPORTED)
BRANCHES = Table("branches", _ROLLOUT, "edit rules:int")
# Drawn under the conditions of interventions. `text` is all that follows the cut, an edit included.
INTERVENED = Table("intervened", "condition", _ROLLOUT, "group redraws:int met:bool rules:int")
TRANSPLANTS = Table("transplants", "condition manifest")  # the study as the other model or prompt has it
ANSWERS = Table("answers", "answer group decided_by rater", "rules:int")
OUTCOMES = Table(
    "outcomes",
    "outcome table cut:int index:int answered:bool value:bool decided_by detail",
    "edit definition checksum:int64 number:float recipe",
)
MATCHES = Table("matches", "cut:int index:int similarities:[float32] checksum:int64")


def checksum(text: str) -> int:
    """Ties a record to the text of the rollout that it is about."""
    return zlib.crc32(text.encode(errors="replace"))


def rated_as(condition: str) -> str:
    """What the tables of ratings and episodes have as the `table` of that condition's rollouts."""
    return f"{INTERVENED.name}/{condition}"
