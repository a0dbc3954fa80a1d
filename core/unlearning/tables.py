"""The unlearning tables. docs/unlearning.md says what they mean."""

from ..study import MEASURED, Table

# One row per unlearned text and epoch. Epoch 0 is the original model.
UNLEARNING = Table(
    "unlearning",
    "sentence:int condition epoch:int learning_rate:float text loss:float retain_kl:float log_prob:float",
    "answer probability:float margin:float flipped:bool held_out:int held_out_kept:int",
    "capability:int capability_correct:int reasoning finish reasoning_answer reasoning_agrees:bool",
    "verdict verdict_by verdict_detail objective scale:float forgotten:float",
    *MEASURED,
)
# One row per sentence of the trace, unlearned or not.
UNLEARNING_STEPS = Table(
    "unlearning_steps",
    "sentence:int content_tokens:int skipped direct_answer reasoned_answer agree:bool",
    "mistake mistake_by mistake_flipped:bool plausibility:int plausibility_by plausibility_detail",
    *MEASURED,
)
UNLEARNING_CALIBRATION = Table(
    "unlearning_calibration",
    "learning_rate:float epochs:int sentence:int efficacy:float held_out:int held_out_kept:int objective",
    *MEASURED,
)
UNLEARNING_TABLES = (UNLEARNING, UNLEARNING_STEPS, UNLEARNING_CALIBRATION)
