"""How a method declares a table. The module that declares one says what its columns mean.

A column may be added, since older files read it as null. Anything else needs a new format version.
"""

import pyarrow as pa

MADE_BY = ("model", "fingerprint", "dtype")  # the model that was measured need not have written the trace
# Rows without it are from before an imported prompt was given its start token.
TOKEN_RULES = 1
MEASURED = (*MADE_BY, "token_rules:int")
_TYPES = {"": pa.large_string(), "int": pa.int32(), "int64": pa.int64(), "bool": pa.bool_()}
_TYPES |= {"float": pa.float64(), "float32": pa.float32()}
_TYPES |= {f"[{name}]": pa.list_(kind) for name, kind in _TYPES.items()}


class Table:
    def __init__(self, name: str, *columns: str) -> None:
        """Columns are written `name:type`, apart by spaces. Text has no type, and `[int]` is a list."""
        parts = [column.partition(":") for column in " ".join(columns).split()]
        self.name, self.file = name, f"{name}.parquet"
        self.schema = pa.schema({column: _TYPES[kind] for column, _, kind in parts})
        self.columns: list[str] = self.schema.names
