"""The flags of every command that can spread a corpus over Ray."""

import argparse

FLAGS = ("ray", "workers")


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
