"""`anchorlab export`."""

import argparse
from pathlib import Path

from ...core.defaults import THRESHOLD
from ...core.errors import AnchorlabError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY")
    add("--out", required=True, metavar="FILE.html")
    add("--threshold", type=float, default=THRESHOLD, help="as for scores (default: %(default)s)")
    add("--outcome", metavar="NAME", help="as for scores")


def execute(args: argparse.Namespace) -> None:
    out = Path(args.out).expanduser()
    if out.suffix.lower() not in (".html", ".htm"):
        raise AnchorlabError(f"an export is an HTML file, and {args.out} does not end in .html")

    from ...core.study import Study, replace_file
    from ..opened import Opened
    from ..views.export import export_page
    from ..views.settings import View

    study = Study(args.study)
    content = export_page(
        Opened(study.path.name, study), View(outcome=args.outcome, threshold=args.threshold)
    )
    replace_file(out, lambda file: file.write_text(content, "utf-8"))
    print(out)
