"""`anchorlab report`."""

import argparse
from pathlib import Path

from ...core.errors import AnchorlabError, printable, warn
from .compare import add_folder_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder_arguments(
        parser, "a folder of studies; or one for each condition to compare, the baseline first"
    )
    parser.add_argument(
        "--out", required=True, metavar="FILE.html", help="figures and tables go into FILE_files"
    )
    parser.add_argument(
        "--no-thoughts", action="store_true", help="leave out thoughts, which need the embedder"
    )


def execute(args: argparse.Namespace) -> None:
    from ..._comparing import groups_given
    from ..._thoughts import thoughts as find_thoughts
    from ...core.comparison import Comparison, methods_paragraph
    from ..views import report, sections

    file = Path(args.out).expanduser()
    if file.suffix.lower() not in (".html", ".htm") or file.is_dir():
        raise AnchorlabError(f"{args.out} is not the name of an .html file")
    first, *others = args.folders
    groups = groups_given(
        first, tuple(others), outcome=args.outcome, rater=args.rater, published=args.published
    )
    shown, thoughts = [], None
    try:
        shown += [sections.of_comparison(Comparison(groups))] if groups[1:] else []
    except AnchorlabError as error:
        if others:
            raise
        warn(f"Each group is reported on its own, as {error}.")
    paired = bool(shown)
    shown = shown or [sections.of_group(group) for group in groups]
    title = shown[0].title if len(shown) == 1 else Path(first).resolve().name
    if not args.no_thoughts:
        conditions = {group.name: group.studies for group in groups}
        thoughts = find_thoughts(conditions, outcome=args.outcome, cache=args.cache)
        shown += [sections.of_thoughts(thoughts, groups)]
    warn(*(line for section in shown for line in section.notices))
    page, *beside = report.write(file, title, shown, methods_paragraph(groups, paired, thoughts))
    print(
        printable(
            f"Wrote {page}"
            + (f", and {len(beside)} figures and tables in {beside[0].parent}." if beside else ".")
        )
    )
