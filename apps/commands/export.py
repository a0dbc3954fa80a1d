"""`anchorlab export`."""

import argparse
import sys
from pathlib import Path

from ...core.errors import AnchorlabError, printable
from .flags import add_threshold


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY")
    add(
        "--out",
        required=True,
        metavar="FILE",
        help=".html for the app's view; .pdf, .svg or .png for a figure",
    )
    add_threshold(parser, "as for scores")
    add("--method", action="append", help="in a figure, draw only this one, such as resampling; repeatable")
    add("--outcome", metavar="NAME", help="as for scores")


def execute(args: argparse.Namespace) -> None:
    from ..._study import Study
    from ...core.study import replace_file
    from ..opened import Opened
    from ..views import figures
    from ..views.settings import View
    from ..views.wording import captions

    out = Path(args.out).expanduser()
    if out.suffix.lower() not in (".html", ".htm") and not figures.is_figure(out):
        raise AnchorlabError(f"{args.out} does not end in .html, .pdf, .svg or .png")
    if args.method and not figures.is_figure(out):
        raise AnchorlabError("--method is for a figure; an HTML export holds every method")
    study = Study(args.study)
    opened, view = Opened(study.path.name, study), View(outcome=args.outcome, threshold=args.threshold)
    if figures.is_figure(out):
        figures.save(figures.trace_figure(opened, view, args.method), out)
        caption = captions(study, opened.evidence(args.outcome, None))
        print(printable("\n".join(caption)), file=sys.stderr)
    else:
        from ..views.export import export_page

        content = export_page(opened, view)
        replace_file(out, lambda file: file.write_text(content, "utf-8"))
    print(out)
