"""The unlearning tables.

- unlearning: the `condition` is `step` or `control`. `log_prob` is the text's, per token, and `scale` that of
  a control's last update; a null `scale` marks a control that was not matched, and a null `objective` is NPO.
  `answer` is the direct one, `probability` that of the first direct answer, and `margin` the gap between the
  best two options. `held_out` to `capability_correct` are counts. `reasoning` is written anew by the changed
  model, `reasoning_agrees` compares its answer with that epoch's direct one, and `verdict` compares it with
  the original model's greedy reasoning, which need not be the study's trace.
- unlearning_steps: why a sentence was `skipped`, whether the direct and the reasoned answer `agree`, the
  add-mistake baseline, and a rater's `plausibility` from 1 to 5.
- unlearning_calibration: the latest calibration only.
"""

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
