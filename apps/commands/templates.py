"""The flags that go to a model's chat template, and to a task."""

import argparse
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_WORDS = {"true": True, "false": False}


def key_and_value(given: str) -> tuple[str, Any]:
    """Of KEY=VALUE. A value that reads as JSON is that, and any other is text."""
    key, found, text = (part.strip() for part in given.partition("="))
    if not (key and found):
        raise ValueError(given)
    try:
        return key, json.loads(text)
    except RecursionError:
        raise ValueError(given) from None
    except ValueError:
        return key, _WORDS.get(text.lower(), text)


class KeyValues(argparse.Action):
    """Gathers KEY=VALUE into a dict."""

    def __call__(self, parser: Any, namespace: Any, given: Any, flag: str | None = None) -> None:
        held = getattr(namespace, self.dest) or {}
        with suppress(ValueError):
            key, value = key_and_value(given)
            if key not in held:
                return setattr(namespace, self.dest, held | {key: value})
        raise argparse.ArgumentError(self, f"give each key once, as KEY=VALUE, not {given!r:.80}")


def add_template_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("chat template").add_argument
    such = "such as enable_thinking=true, reasoning_effort=high or date=2026-03-31; repeatable"
    add("--template-option", dest="template_options", action=KeyValues, metavar="KEY=VALUE", help=such)
    marks = r"OPEN CLOSE: around the reasoning, if the template does not say (\n is a newline); or none"
    add("--markers", nargs="+", type=lambda text: text.replace(r"\n", "\n"), metavar="TEXT", help=marks)


def add_task_arguments(parser: argparse.ArgumentParser) -> Callable[..., Any]:
    """Returns what adds to their group."""
    add = parser.add_argument_group("playing on in a task, whose tools really run").add_argument
    add(
        "--task",
        metavar="TASK",
        help="an inspect_ai task, named as for `inspect eval`; its score is the outcome",
    )
    argument = "an argument of the task; repeatable"
    add("--task-arg", "-T", dest="task_args", action=KeyValues, metavar="KEY=VALUE", help=argument)
    add("--episodes-at-once", type=int, metavar="N", help="default: 16 on a chat API, and otherwise 32")
    return add
