"""A provider's record as a dict whose names are spelled one way."""

from collections.abc import Mapping
from typing import Any

from ..text_files import column_key

# Names are written as `column_key` gives them, so that snake_case and camelCase are one.
Fields = dict[str, Any]


def fields_of(value: object) -> Fields:
    """Without those that hold nothing, which clients write out in full."""
    if hasattr(value, "model_dump"):  # as the providers' clients return them
        value = value.model_dump()
    if not isinstance(value, Mapping):
        return {}
    # pandas gives a row's lists as arrays.
    items = ((key, item.tolist() if hasattr(item, "tolist") else item) for key, item in value.items())
    return {column_key(str(key)): item for key, item in items if item not in (None, "", [], {})}


def kind_of(fields: Fields) -> str:
    return column_key(str(fields.get("type", ""))).replace(".", "")


def first_of(fields: Fields, *names: str, default: Any = None) -> Any:
    return next((fields[name] for name in names if name in fields), default)


def items_of(value: object) -> list[Any]:
    """What may be given as one item or as a list."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
