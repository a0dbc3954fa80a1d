"""The columns of the white-box tables. docs/attention.md and docs/interventions.md say what they mean."""

import pyarrow as pa

_TEXT, _INT, _FLAG, _REAL = pa.large_string(), pa.int32(), pa.bool_(), pa.float64()

# The model that was looked into need not be the one that wrote the trace.
MADE_BY = {"model": _TEXT, "fingerprint": _TEXT, "dtype": _TEXT}
_HEAD = {"layer": _INT, "head": _INT}
_HEAD_SET = {"experiment": _TEXT, "condition": _TEXT, "layers": pa.list_(_INT), "heads": pa.list_(_INT)}

_OWN = {
    "sentence_attention": _HEAD | {"weights": pa.list_(pa.float32())},
    "head_kurtosis": _HEAD | {"gap": _INT, "kurtosis": _REAL, "kurtosis_ranked": _REAL},
    "suppression": {
        "source": _INT,
        "target": _INT,
        "num_tokens": _INT,
        "temperature": _REAL,
        "kl": _REAL,
        "log_kl": _REAL,
    },
    "layer_ablation": {
        "mode": _TEXT,
        "sentence": _INT,
        "seed": pa.int64(),
        "span": _TEXT,
        "token_start": _INT,
        "num_tokens": _INT,
        "layer": _INT,
        "answer": _TEXT,
        "stated": _FLAG,
        "log_prob": _REAL,
        "log_prob_ablated": _REAL,
        "flipped": _FLAG,
    },
    "head_patching": _HEAD | {"answer": _TEXT, "direct_answer": _TEXT, "shift": _REAL, "recovery": _REAL},
    "joint_patching": _HEAD_SET | {"recovery": _REAL},
    "head_ablation": _HEAD_SET
    | {"index": _INT, "text": _TEXT, "finish": _TEXT, "answer": _TEXT, "correct": _FLAG},
}

COLUMNS: dict[str, dict[str, pa.DataType]] = {name: columns | MADE_BY for name, columns in _OWN.items()}
