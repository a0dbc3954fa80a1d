"""The columns of every table that a study can hold. docs/study-format.md says what they mean.

A column may be added, since older files read it as null. Anything else needs a new format version.
"""

import pyarrow as pa

from .faithfulness.tables import COLUMNS as FAITHFULNESS
from .unlearning.tables import COLUMNS as UNLEARNING
from .whitebox.tables import COLUMNS as WHITE_BOX

_TEXT, _INT, _FLAG = pa.large_string(), pa.int32(), pa.bool_()

_PLACE = {"cut": _INT, "index": _INT}
_GENERATION = _PLACE | {"text": _TEXT, "finish": _TEXT, "num_tokens": _INT, "answer": _TEXT}
_IMPORTED = {"source_answer": _TEXT, "source_correct": _FLAG, "prefix_damaged": _FLAG}
_REPLACEMENT = {"replacement": _TEXT, "similarity": pa.float32()}

_COLUMNS = {
    "rollouts": _GENERATION | {"answer_cued": _FLAG} | _REPLACEMENT | _IMPORTED,
    "forced": _GENERATION | _IMPORTED,
    "branches": _GENERATION | {"edit": _TEXT},
    "answers": {"answer": _TEXT, "group": _TEXT, "decided_by": _TEXT, "rater": _TEXT},
    "matches": _PLACE | {"similarities": pa.list_(pa.float32())},
    "outcomes": {"outcome": _TEXT, "table": _TEXT}
    | _PLACE
    | {"answered": _FLAG, "value": _FLAG, "decided_by": _TEXT, "detail": _TEXT},
    "labels": {
        "index": _INT,
        "rater": _TEXT,
        "taxonomy": _TEXT,
        "category": _TEXT,
        "depends_on": pa.list_(_INT),
        "summary": _TEXT,
        "error": _TEXT,
    },
    "categories": {"taxonomy": _TEXT, "category": _TEXT, "description": _TEXT},
    "corrections": {"kind": _TEXT, "scope": _TEXT, "item": _TEXT, "value": _TEXT},
    "published_sentences": {"index": _INT, "text": _TEXT, "tags": pa.list_(_TEXT)},
    "published_scores": {"index": _INT, "field": _TEXT, "value": pa.float64()},
    "published_replacements": {"cut": _INT, "text": _TEXT, "count": _INT},
    "published_links": {"method": _TEXT, "source": _INT, "target": _INT, "score": pa.float64()},
}

SCHEMAS = {
    name: pa.schema(columns) for name, columns in (_COLUMNS | WHITE_BOX | FAITHFULNESS | UNLEARNING).items()
}
