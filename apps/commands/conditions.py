"""`anchorlab run --condition NAME KEY=VALUE ...`."""

import argparse
from typing import Any

from ...core.errors import AnchorlabError
from .templates import key_and_value

_NUMBERS = {"temperature": float, "top_p": float, "seed": int, "max_tokens": int}


def add_condition_argument(group: Any) -> None:
    group.add_argument(
        "--condition",
        dest="conditions",
        nargs="+",
        action="append",
        metavar=("NAME", "FLAG=VALUE"),
        help="run them into STUDY/NAME with these flags changed, as in system=TEXT; repeatable",
    )


def conditions_of(args: argparse.Namespace) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for name, *settings in args.conditions:
        if name in found or "=" in name:
            raise AnchorlabError(f"--condition begins with a name of its own, not {name!r:.40}")
        own = found[name] = {}
        for setting in settings:
            flag, given, text = setting.partition("=")
            if not given or (key := flag.strip().lower().replace("-", "_")) in own:
                raise AnchorlabError(
                    f"--condition {name}: give each flag once, as FLAG=VALUE, not {setting!r:.40}"
                )
            try:
                if key == "template_option":
                    own.setdefault("template_options", {}).update([key_and_value(text)])
                else:
                    own[key] = _NUMBERS.get(key, str)(text)
            except ValueError:
                raise AnchorlabError(f"--condition {name}: {text!r:.40} is no value for {flag}") from None
    return found
