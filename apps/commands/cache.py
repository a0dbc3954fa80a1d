"""`anchorlab cache`."""

import argparse
import sys

from ...core.errors import AnchorlabError, count_of
from ..output import add_format, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", action="append", default=[], help="only this name or fingerprint, as listed; repeatable")
    add("--kind", action="append", default=[], help="only this kind, as listed; repeatable")
    add("--clear", action="store_true", help="delete what would be listed; studies are not affected")
    add("--all", action="store_true", help="lets --clear go without --model or --kind")
    add_format(parser)


def execute(args: argparse.Namespace) -> None:
    if args.all and (args.model or args.kind):
        raise AnchorlabError("give either --all, or --model and --kind")
    if args.clear and not (args.model or args.kind or args.all):
        raise AnchorlabError("say what to clear: --model, --kind or --all")

    from diskcache.core import DBNAME
    from rich.filesize import decimal

    from ...core.inventory import clear, inventory
    from ...core.memo import Memo, memo_folder

    folder = memo_folder(args.cache)
    if not (folder / DBNAME).exists():  # opening one would make it
        sys.stdout.write("[]\n" * (args.format == "json"))
        print(f"There is no cache in {folder}.", file=sys.stderr)
        return
    with Memo(folder) as memo:
        table = inventory(memo, args.model, args.kind)
        if args.clear:
            clear(memo, args.model, args.kind)
    for_the_eye = table.assign(size=table["bytes"].map(decimal)).drop(columns="bytes")
    show(for_the_eye if args.format == "table" else table, args.format)
    sys.stdout.flush()
    entries = count_of(table["entries"].sum(), "entry", "entries")
    total = f"{entries}, {decimal(int(table['bytes'].sum()))}, in {folder}"
    print(f"\n{'Cleared ' * args.clear}{total}", file=sys.stderr)
