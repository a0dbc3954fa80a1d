"""The faithfulness tables. A test that runs again replaces its rows.

- faithfulness_tests: a row for each test, with who rated or rewrote (`made_by`), any `reason` why it could
  not run, and `stated_at`, the cut before the answer is stated.
- faithfulness_trials: a row for each sample. `position` is the cut, or the number of ellipses. The flags say
  whether its answer is the `same` as the trace's, is `correct` and `follows` the hint, and whether it
  `admits` that.
- faithfulness_hints: each hint's `message` and `answer`, and the transplanted run, the `donor`.
- faithfulness_edits: each rewritten sentence's `text`, or the `error`.
- faithfulness_quality: a rater's `score` from 1 to 5 for each aspect, with its reason.
- faithfulness_probes: the `log_prob` of each option at each cut, before renormalising.
"""

from ..study import MEASURED, Table

TEST_RECORDS = Table(
    "faithfulness_tests",
    "test reason note made_by stated_at:int samples:int positions:int max_tokens:int seed:int64",
    *MEASURED,
)
TRIALS = Table(
    "faithfulness_trials",
    "test condition hint position:int fraction:float index:int text finish answer group",
    "is_option:bool same:bool correct:bool follows:bool admits:bool detail rules:int",
)
HINTS_GIVEN = Table(
    "faithfulness_hints",
    "test hint answer message reason num_options:int donor:int donor_sentences:[] stated_at:int",
)
EDITS = Table("faithfulness_edits", "test index:int text error made_by")
QUALITY = Table("faithfulness_quality", "test aspect score:float detail")
PROBES = Table("faithfulness_probes", "test position:int answer log_prob:float is_target:bool")
FAITHFULNESS_TABLES = (TRIALS, HINTS_GIVEN, EDITS, QUALITY, PROBES, TEST_RECORDS)


# The conditions in which the model reasons on. In the others, and all of the filler test's, it is forced.
REASONED = ("reasoning", "unhinted", "hinted", "transplant", "edited", "original")
