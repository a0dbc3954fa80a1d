"""The tables of rollouts, and of what they came to."""

from ..study import Table

_ROLLOUT = "cut:int index:int text finish num_tokens:int answer"
_IMPORTED = "source_answer source_correct:bool prefix_damaged:bool"

ROLLOUTS = Table(
    "rollouts", _ROLLOUT, "answer_cued:bool replacement similarity:float32", _IMPORTED, "rules:int"
)
FORCED = Table("forced", _ROLLOUT, _IMPORTED)
BRANCHES = Table("branches", _ROLLOUT, "edit rules:int")
ANSWERS = Table("answers", "answer group decided_by rater")
OUTCOMES = Table(
    "outcomes", "outcome table cut:int index:int answered:bool value:bool decided_by detail edit"
)
