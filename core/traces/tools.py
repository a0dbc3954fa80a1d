"""Tool definitions and calls, in whichever form a provider writes them."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from ..errors import AnchorlabError
from .conversation import Tool, ToolCall
from .fields import Fields, fields_of, first_of, items_of, kind_of

_FREE_TEXT = "input"  # the one argument of a tool that takes text in place of JSON
_TAGGED_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def read_call(given: object) -> ToolCall:
    outer = fields_of(given)
    call = outer | fields_of(first_of(outer, "function", "custom"))
    name = first_of(call, "name", "toolname", "function")
    known: Fields = {
        "name": name if isinstance(name, str) else "",
        "id": str(first_of(call, "callid", "toolcallid", "tooluseid", "id", default="")),
    }
    written = first_of(call, "arguments", "args", "input", "parameters", default={})
    if not known["name"]:
        return ToolCall(**known, malformed=given if isinstance(given, str) else as_json(given))
    if "parseerror" in call:  # inspect_ai keeps what the model wrote only inside its complaint
        quoted = re.search(r"arguments:\n\n(.*)\n\nError details", str(call["parseerror"]), re.DOTALL)
        return ToolCall(**known, malformed=quoted[1] if quoted else str(call["parseerror"]))
    if kind_of(outer).startswith("custom") and isinstance(written, str):
        written = {_FREE_TEXT: written}
    text = written if isinstance(written, str) else as_json(written)
    arguments = _parsed(text.strip() or "{}")
    if isinstance(arguments, dict):
        return ToolCall(**known, arguments=arguments)
    return ToolCall(**known, malformed=text)


def written_calls(text: str) -> list[ToolCall]:
    """Of a dataset that holds each call, or a list of them, as JSON text."""
    if not isinstance(held := _parsed(text), dict | list):
        return [ToolCall(name="", malformed=text)]
    return [read_call(each) for each in items_of(held)]


def tagged_calls(text: str) -> tuple[str, list[ToolCall]]:
    """The text without its calls in <tool_call> tags, and those."""
    calls = [call for held in _TAGGED_CALL.findall(text) for call in written_calls(held.strip())]
    return (_TAGGED_CALL.sub("", text).strip() if calls else text), calls


def addressed_call(recipient: str, text: str) -> ToolCall:
    """A harmony message to a tool. Only those in `functions` must be given JSON."""
    name = recipient.removeprefix("functions.")
    call = read_call({"name": name, "arguments": text})
    if call.malformed is not None and name == recipient != "":
        return ToolCall(name=name, arguments={_FREE_TEXT: text})
    return call


def read_tools(given: object, unread: list[str]) -> Iterator[Tool]:
    """A provider's own tools have no definition that another model could read, and go into `unread`."""
    for item in items_of(_parsed(given) if isinstance(given, str) and _parsed(given) is not None else given):
        outer = fields_of(item)
        if (inner := first_of(outer, "functiondeclarations", "tools")) is not None:
            yield from read_tools(inner, unread)
            continue
        tool = outer | fields_of(first_of(outer, "function", "custom", "toolspec"))
        if not isinstance(name := tool.get("name"), str):
            unread.append(f"the tool {outer.get('type') or next(iter(outer), str(item))}")
            continue
        schema = first_of(tool, "parameters", "inputschema", "parametersjsonschema")
        if schema is None and kind_of(outer) == "custom":
            schema = {"type": "object", "properties": {_FREE_TEXT: {"type": "string"}}}
        elif schema is None and kind_of(outer) not in ("", "function"):
            unread.append(f"the parameters of {name}")
        yield Tool(name=name, description=str(tool.get("description", "")), parameters=_schema(name, schema))


def _schema(name: str, schema: object) -> Fields:
    if isinstance(schema, Mapping) and list(schema) == ["json"]:  # Bedrock's wrapping
        schema = schema["json"]
    held = _parsed(schema if isinstance(schema, str) else as_json(schema or {}))
    if not isinstance(held, dict):
        raise AnchorlabError(f"the parameters of the tool {name[:40]!r} must be a JSON schema")
    return held


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True)
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
