"""The `anchorlab` command. Each subcommand is a module with `add_arguments` and `execute`."""

import argparse
import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from shutil import get_terminal_size
from textwrap import fill
from typing import Any, NoReturn

from ..core.defaults import RATER_LIMIT
from ..core.errors import AnchorlabError, AnchorlabWarning, first_line, memory_explained, printable
from ..core.version import VERSION
from .commands import COMMANDS, GROUPS

_ASK_RATERS = ("run", "top-up", "import", "label", "judge", "rate", "intervene", "faithfulness", "unlearn")
_MODULES = {"import": "importing", "top-up": "top_up"}  # these cannot name a module


class _Parser(argparse.ArgumentParser):
    ending = ""  # of its help. An epilog's lines would be run together

    def format_help(self) -> str:
        return super().format_help() + self.ending

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is ours
        arguments = sys.argv[1:]
        # Importing torch and transformers makes a million objects. Walking them is a fifth of the start-up.
        gc.set_threshold(50_000, 3, 3)
        atexit.register(gc.freeze)
    if not arguments:
        _parser(arguments).print_help(sys.stderr)
        return 2
    args = _parser(arguments).parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # models write more than a locale's code page holds
    try:
        with _plain_warnings(), memory_explained(remedy="take fewer or smaller studies at a time"):
            return args.execute(_with_rater_limit(args)) or 0
    except BrokenPipeError:  # as in `anchorlab scores STUDY | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (AnchorlabError, OSError) as error:
        print(f"anchorlab: {printable(first_line(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(
            "\nanchorlab: stopped. What was finished is kept, and the same command resumes.", file=sys.stderr
        )
        return 130


def _with_rater_limit(args: argparse.Namespace) -> argparse.Namespace:
    """The limit goes wherever the rater's name does: to a dry run, and to a cluster."""
    if (limit := vars(args).pop("rater_max_tokens", None)) is not None:
        if not {"/", "@"} & set(args.rater or ""):
            raise AnchorlabError("--rater-max-tokens needs an LLM as --rater")
        args.rater += f"{RATER_LIMIT}{limit}"
    return args


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Ours are printed once each, without a file and line."""
    shown, usual = set(), warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is not AnchorlabWarning:
            usual(message, category, *where, **more)
        elif str(message) not in shown:
            shown.add(str(message))
            print(message, file=sys.stderr)

    with warnings.catch_warnings(action="always", category=AnchorlabWarning):
        warnings.showwarning = show
        yield


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    # Abbreviated flags would break as soon as another flag began the same way.
    parser = _Parser(
        prog="anchorlab", description="Which sentences of a chain of thought mattered?", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=VERSION)
    cache_help = "where model and API calls are cached (default: ANCHORLAB_CACHE, or ./cache)"
    parser.add_argument("--cache", metavar="DIR", help=cache_help)
    parser.ending = "".join(_listing())
    which = "one of those below. `anchorlab COMMAND --help` gives its flags and an example"
    commands = parser.add_subparsers(required=True, metavar="COMMAND", help=which)
    for name, (summary, example) in COMMANDS.items():
        command = commands.add_parser(name, description=summary, allow_abbrev=False)
        copied = ", after `anchorlab examples`" * (name != "examples" and "studies/examples" in example)
        command.ending = f"\nexample{copied}:\n  anchorlab {name} {example}\n"
        if name in arguments:
            module = import_module(f".commands.{_MODULES.get(name, name)}", __package__)
            module.add_arguments(command)
            if name in _ASK_RATERS:
                most = "per reply of the rater (default: 16,384 OpenAI, 8,192 Anthropic, 4,096 others)"
                command.add_argument("--rater-max-tokens", type=int, metavar="N", help=most)
            command.add_argument("--cache", metavar="DIR", default=argparse.SUPPRESS, help=cache_help)
            command.set_defaults(execute=module.execute)
    return parser


def _listing() -> Iterator[str]:
    column, width = max(map(len, COMMANDS)) + 4, max(get_terminal_size().columns - 2, 40)
    for purpose, group in GROUPS.items():
        yield f"\n{purpose}:\n"
        for name, command in group.items():
            first = f"  {name}".ljust(column)
            yield fill(command.summary, width, initial_indent=first, subsequent_indent=" " * column) + "\n"
