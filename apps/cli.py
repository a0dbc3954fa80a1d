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
from importlib.metadata import version
from typing import Any, NoReturn

from ..core.defaults import RATER_LIMIT
from ..core.errors import AnchorlabError, AnchorlabWarning, first_line, memory_explained, printable

COMMANDS = {
    "demo": "study a small example and open the app on it",
    "run": "have a model reason, and resample it from every sentence",
    "top-up": "draw more rollouts around some sentences of a study, or of an import",
    "turns": "list the turns of a conversation, or the samples of an inspect_ai log",
    "import": "turn published Thought Anchors data into studies",
    "scores": "print each sentence's importance",
    "links": "print how much each sentence leads to each later one",
    "intervene": "remove, ban, replace, transplant, hide or steer a sentence, and see what that does",
    "label": "give each sentence a category",
    "judge": "read and group a study's answers afresh, with or without an LLM",
    "rate": "rate every rollout on an outcome of your own",
    "audit": "compare two sets of labels",
    "corpus": "print figures across a folder of studies",
    "compare": "set folders of studies against each other: two models, checkpoints or prompts",
    "report": "write the findings of a folder or a comparison as a page, with figures and tables",
    "attention": "look inside the model: receiver heads, suppression, ablation",
    "heads": "find, ablate and patch heads across a folder of studies",
    "faithfulness": "test whether the reasoning is what produced the answer",
    "unlearn": "erase each step from the weights, and see whether the answer changes",
    "app": "explore studies, and start new ones, in the browser",
    "serve": "show a folder of studies to other people, read-only",
    "export": "write a study as one HTML file that needs no network or Python, or as a figure",
    "examples": "copy the example studies into a folder, or make them anew",
    "cache": "show what the memo store holds, or clear part of it",
}
_ASK_RATERS = ("run", "top-up", "import", "label", "judge", "rate", "intervene", "faithfulness", "unlearn")
_MODULES = {"import": "importing", "top-up": "top_up"}  # these cannot name a module


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is ours
        arguments = sys.argv[1:]
        # Importing torch and transformers makes a million objects. Walking them is a fifth of the start-up.
        gc.set_threshold(50_000, 3, 3)
        atexit.register(gc.freeze)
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
    parser.add_argument("--version", action="version", version=version("anchorlab"))
    cache_help = "where model and API calls are memoized (default: ANCHORLAB_CACHE, or ./cache)"
    parser.add_argument("--cache", metavar="DIR", help=cache_help)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in arguments:
            module = import_module(f".commands.{_MODULES.get(name, name)}", __package__)
            module.add_arguments(command)
            if name in _ASK_RATERS:
                most = "per reply of the rater (default: 16,384 OpenAI, 8,192 Anthropic, 4,096 others)"
                command.add_argument("--rater-max-tokens", type=int, metavar="N", help=most)
            command.add_argument("--cache", metavar="DIR", default=argparse.SUPPRESS, help=cache_help)
            command.set_defaults(execute=module.execute)
    return parser
