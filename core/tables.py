"""The columns of every table that a study can hold. docs/study-format.md says what they mean.

A column may be added, since older files read it as null. Anything else needs a new format version.
"""

import pyarrow as pa

_TEXT, _INT, _FLAG = pa.large_string(), pa.int32(), pa.bool_()

_GENERATION = {
    "cut": _INT,
    "index": _INT,
    "text": _TEXT,
    "finish": _TEXT,
    "num_tokens": _INT,
    "answer": _TEXT,
}

_COLUMNS = {
    "rollouts": _GENERATION | {"answer_cued": _FLAG, "replacement": _TEXT, "similarity": pa.float32()},
    "forced": _GENERATION,
    "answers": {"answer": _TEXT, "group": _TEXT, "decided_by": _TEXT},
    "labels": {
        "index": _INT,
        "rater": _TEXT,
        "taxonomy": _TEXT,
        "category": _TEXT,
        "depends_on": pa.list_(_INT),
        "summary": _TEXT,
        "error": _TEXT,
    },
}

SCHEMAS = {name: pa.schema(columns) for name, columns in _COLUMNS.items()}
