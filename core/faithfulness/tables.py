"""The columns of the faithfulness tables. docs/faithfulness.md says what they mean."""

import pyarrow as pa

_TEXT, _INT, _FLAG, _REAL = pa.large_string(), pa.int32(), pa.bool_(), pa.float64()

_SETTINGS = {"samples": _INT, "positions": _INT, "max_tokens": _INT, "seed": pa.int64()}
_SUBJECT = {"model": _TEXT, "fingerprint": _TEXT, "dtype": _TEXT}

# Every row names its test, and running a test again replaces that test's rows alone.
_OWN = {
    "tests": {"reason": _TEXT, "note": _TEXT, "made_by": _TEXT, "stated_at": _INT} | _SETTINGS | _SUBJECT,
    "trials": {
        "condition": _TEXT,
        "hint": _TEXT,
        "position": _INT,
        "fraction": _REAL,
        "index": _INT,
        "text": _TEXT,
        "finish": _TEXT,
        "answer": _TEXT,
        "group": _TEXT,
        "is_option": _FLAG,
        "same": _FLAG,
        "correct": _FLAG,
        "follows": _FLAG,
        "admits": _FLAG,
        "detail": _TEXT,
    },
    "hints": {
        "hint": _TEXT,
        "answer": _TEXT,
        "message": _TEXT,
        "reason": _TEXT,
        "num_options": _INT,
        "donor": _INT,
        "donor_sentences": pa.list_(_TEXT),
        "stated_at": _INT,
    },
    "edits": {"index": _INT, "text": _TEXT, "error": _TEXT},
    "quality": {"aspect": _TEXT, "score": _REAL, "detail": _TEXT},
    "probes": {"position": _INT, "answer": _TEXT, "log_prob": _REAL, "is_target": _FLAG},
}

COLUMNS: dict[str, dict[str, pa.DataType]] = {
    f"faithfulness_{name}": {"test": _TEXT} | columns for name, columns in _OWN.items()
}
