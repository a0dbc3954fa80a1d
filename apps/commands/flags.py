"""Flags that several commands share."""

import argparse
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ...core.defaults import KEY_VARIABLE, THRESHOLD
from ...core.errors import AnchorlabError
from ..output import add_format

T = TypeVar("T")
CLUSTER_FLAGS = ("ray", "workers")
WHITE_BOX_DTYPE = "float32 for up to 4 GiB of weights"


def add_number(group: Any, flag: str, default: int | None, meaning: str = "") -> None:
    said = meaning if default is None else f"{meaning} (default: {default})".strip()
    group.add_argument(flag, type=int, default=default, metavar="N", help=said)


def sentence_choice(text: str) -> str | list[int]:
    parts = [part.strip() for part in text.split(",")]
    return [int(part) for part in parts] if all(part.isdecimal() for part in parts) else text.strip().lower()


def sentence_list(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def add_studies(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", help="a study, or a folder of them")


def add_dry_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="print how many API calls it would make")


def add_threshold(parser: Any, meaning: str) -> None:
    parser.add_argument(
        "--threshold", type=float, default=THRESHOLD, help=f"{meaning} (default: {THRESHOLD})"
    )


def add_results(parser: argparse.ArgumentParser, tables: Sequence[str], otherwise: str) -> None:
    """For the commands that add to studies with a model, and print what they then hold."""
    add = parser.add_argument
    add("studies", metavar="STUDY_OR_FOLDER")
    add("--table", choices=tables, help=f"print only this one; csv and json otherwise print the {otherwise}")
    add_format(parser, short=False)
    add("--stored", action="store_true", help="print what the studies hold, without any model")


def check_json(args: argparse.Namespace) -> None:
    if args.json and (args.table or args.format != "table"):
        raise AnchorlabError("--json prints the whole report; for one table, use --table with --format json")


def nothing_stored(args: argparse.Namespace) -> AnchorlabError:
    return AnchorlabError(f"{args.studies} holds no such results yet: run this without --stored")


def add_model_arguments(parser: argparse.ArgumentParser, default_dtype: str, required: bool = False) -> None:
    add = parser.add_argument_group("model").add_argument
    own = "" if required else " (default: the studies' own)"
    add("--model", required=required, help=f"a name on the Hugging Face hub, or a folder{own}")
    add("--adapter", metavar="DIR", help="a PEFT adapter to put on it; an adapter may also be the --model")
    add("--device", help="cpu, cuda, cuda:1, mps (default: the accelerator, if any)")
    add("--dtype", help=f"float32, bfloat16 or float16 (default: {default_dtype})")
    add("--trust-remote-code", action="store_true", help="fetch and run the Python code that comes with it")


def add_sampler_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("where it samples").add_argument
    add("--memory-gib", type=float, metavar="GIB", help="what sampling here may use beyond the weights")
    served = f"an OpenAI-compatible server that serves --model; its key goes in {KEY_VARIABLE}"
    add("--base-url", metavar="URL", help=served)
    add("--tokenizer", metavar="NAME", help="of a served model: a hub name or a folder (default: its name)")
    add("--concurrency", type=int, metavar="N", help="requests to the server at a time (default: 64)")


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("many studies at once").add_argument
    spread = "spread them over the Ray cluster at ADDRESS, or over this machine"
    add("--ray", nargs="?", const=True, default=False, metavar="ADDRESS", help=spread)
    add("--workers", type=int, metavar="N", help="copies of the model (default: one per GPU, or per 4 cores)")


def call(function: Callable[..., T], args: argparse.Namespace, **keywords: Any) -> T:
    return function(**keywords_of(function, args) | keywords)


def keywords_of(function: Callable[..., Any], args: argparse.Namespace) -> dict[str, Any]:
    """Each flag is the keyword of its name."""
    known = inspect.signature(function).parameters
    return {name: value for name, value in vars(args).items() if name in known}
