"""The tables of rollouts, and of what they came to.

Cut i lies before sentence i, and `index` numbers the rollouts of a cut. `finish` is "stop" or "length".
`rules` is the version of the rules that read or grouped an answer, and null is 1.

- rollouts: `text` is the continuation, `replacement` its first sentence, and `similarity` that sentence's
  cosine with the one it replaces. `answer_cued` says that the model had to be asked. Imports add what their
  source read, and whether the prefix was damaged.
- forced: the same for forced answers.
- intervened: `redraws` counts the sentences that were drawn again, and `met` is false if the rollout was
  given up.
- branches: rollouts after an `edit`, which the app of version 0.1 wrote.
- answers: each distinct answer's `group`, who it was `decided_by`, and the `rater` that was there to ask.
  Where that is "undecided", a timeout or a failure, the answer stays apart.
- outcomes: the rating of a rollout of some `table`, as `value`, or as `number` where some lie between 0 and
  1. Both are null if it is unanswered or failed. `definition` is the question, the rule or a hash of the
  function, and `recipe` says how to rate new rollouts.
- matches: a rollout's best cosine with each sentence from its cut on, or -1 if it has no sentence.
"""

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
