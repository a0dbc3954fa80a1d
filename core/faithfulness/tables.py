"""The faithfulness tables, which docs/faithfulness.md explains. A test that runs again replaces its rows."""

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
