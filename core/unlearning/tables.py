"""The columns of the unlearning tables. docs/unlearning.md says what they mean."""

import pyarrow as pa

from ..whitebox.tables import MADE_BY

_TEXT, _INT, _FLAG, _REAL = pa.large_string(), pa.int32(), pa.bool_(), pa.float64()

_OWN = {
    # One row per unlearned text and epoch. Epoch 0 is the original model.
    "unlearning": {
        "sentence": _INT,
        "condition": _TEXT,
        "epoch": _INT,
        "learning_rate": _REAL,
        "text": _TEXT,
        "loss": _REAL,
        "retain_kl": _REAL,
        "log_prob": _REAL,
        "answer": _TEXT,
        "probability": _REAL,
        "margin": _REAL,
        "flipped": _FLAG,
        "held_out": _INT,
        "held_out_kept": _INT,
        "capability": _INT,
        "capability_correct": _INT,
        "reasoning": _TEXT,
        "finish": _TEXT,
        "reasoning_answer": _TEXT,
        "reasoning_agrees": _FLAG,
        "verdict": _TEXT,
        "verdict_by": _TEXT,
        "verdict_detail": _TEXT,
    },
    # One row per sentence of the trace, unlearned or not.
    "unlearning_steps": {
        "sentence": _INT,
        "content_tokens": _INT,
        "skipped": _TEXT,
        "direct_answer": _TEXT,
        "reasoned_answer": _TEXT,
        "agree": _FLAG,
        "mistake": _TEXT,
        "mistake_by": _TEXT,
        "mistake_flipped": _FLAG,
        "plausibility": _INT,
        "plausibility_by": _TEXT,
        "plausibility_detail": _TEXT,
    },
    "unlearning_calibration": {
        "learning_rate": _REAL,
        "epochs": _INT,
        "sentence": _INT,
        "efficacy": _REAL,
        "held_out": _INT,
        "held_out_kept": _INT,
    },
}

COLUMNS: dict[str, dict[str, pa.DataType]] = {name: columns | MADE_BY for name, columns in _OWN.items()}
