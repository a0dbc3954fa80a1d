"""Flags that several commands share."""

import argparse
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from ...core.defaults import KEY_VARIABLE

T = TypeVar("T")
CLUSTER_FLAGS = ("ray", "workers")
WHITE_BOX_DTYPE = "float32 for up to 4 GiB of weights"


def add_model_arguments(parser: argparse.ArgumentParser, default_dtype: str, required: bool = False) -> None:
    add = parser.add_argument_group("model").add_argument
    own = "" if required else " (default: the studies' own)"
    add("--model", required=required, help=f"a name on the Hugging Face hub, or a folder{own}")
    add("--device", help="cpu, cuda, cuda:1, mps (default: the accelerator, if any)")
    add("--dtype", help=f"float32, bfloat16 or float16 (default: {default_dtype})")
    add("--trust-remote-code", action="store_true", help="fetch and run the Python code that comes with it")


def add_sampler_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("where it samples").add_argument
    add("--memory-gib", type=float, metavar="GIB", help="what sampling here may use beyond the weights")
    add(
        "--base-url",
        metavar="URL",
        help=f"an OpenAI-compatible server that knows the model by that name; its key goes in {KEY_VARIABLE}",
    )
    add("--tokenizer", metavar="NAME", help="of a served model: a hub name or a folder (default: its name)")
    add("--concurrency", type=int, metavar="N", help="requests to the server at a time (default: 64)")


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("many studies at once").add_argument
    add(
        "--ray",
        nargs="?",
        const=True,
        default=False,
        metavar="ADDRESS",
        help="spread them over the Ray cluster at ADDRESS, or over this machine",
    )
    add("--workers", type=int, metavar="N", help="copies of the model (default: one per GPU, or per 4 cores)")


def call(function: Callable[..., T], args: argparse.Namespace, **keywords: Any) -> T:
    """Each flag is the keyword of its name."""
    known = inspect.signature(function).parameters
    return function(**{name: value for name, value in vars(args).items() if name in known} | keywords)
