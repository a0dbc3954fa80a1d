"""`anchorlab attention`, and what `anchorlab heads` shares with it."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from ...core.defaults import GAP, MODES, TOP_K
from ...core.errors import AnchorlabError, printable
from ..output import show
from .flags import (
    WHITE_BOX_DTYPE,
    add_cluster_arguments,
    add_model_arguments,
    add_number,
    add_results,
    call,
    nothing_stored,
)

if TYPE_CHECKING:
    import pandas as pd

    from ..._study import Internals
    from ..views.whitebox.wording import Scoring

_TABLES = ("sentences", "heads", "suppression", "layer-ablation", "agreement", "models")
_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared(parser, _TABLES)
    add = parser.add_argument_group("slower methods").add_argument
    add("--suppression", action="store_true", help="hide each sentence, and measure the later ones")
    add("--ablate-layers", action="store_true", help="ablate the reasoning at each layer's input")
    add("--mode", choices=MODES, help=f"what replaces it (default: {MODES[0]})")
    add("--sentence", type=int, metavar="N", help="ablate only this sentence")


def execute(args: argparse.Namespace) -> None:
    if not args.ablate_layers and (args.mode or args.sentence is not None):
        raise AnchorlabError("--mode and --sentence need --ablate-layers")
    methods = ["attention"] + ["suppression"] * args.suppression + ["layer_ablation"] * args.ablate_layers
    tables = ["sentences"] + ["layer-ablation"] * args.ablate_layers
    measure_and_show(args, methods, tables, mode=args.mode or MODES[0], sentence=args.sentence)


def add_shared(parser: argparse.ArgumentParser, tables: tuple[str, ...]) -> None:
    add_results(parser, tables, "last method's")
    add_number(parser, "--seed", 0, "of noise, controls and sampling")

    group = parser.add_argument_group("scoring")
    add_number(group, "--gap", GAP, "ignore attention from nearer sentences")
    add_number(group, "--top-k", TOP_K, "heads to choose")
    group.add_argument("--depth-control", action="store_true", help="rank each sentence's attention first")

    add_model_arguments(parser, WHITE_BOX_DTYPE)
    add_cluster_arguments(parser)


def measure_and_show(args: argparse.Namespace, methods: list[str], tables: list[str], **options: Any) -> None:
    from ..._methods import look_inside
    from ..._study import Internals
    from ..views.whitebox.wording import MEANINGS, for_the_eye, receiver_notices, stated_notices

    scoring: Scoring = {"gap": args.gap, "k": args.top_k, "depth_control": args.depth_control}
    if args.stored:
        internals = Internals(args.studies)
    else:
        internals = call(look_inside, args, methods=methods, k=args.top_k, **options)

    tables = [args.table] if args.table else tables
    for name in (name.replace("-", "_") for name in (tables if args.format == "table" else tables[-1:])):
        table = _table(internals, name, scoring)
        if args.stored and (table.empty or internals.models().empty):
            raise nothing_stored(args)
        lines = [MEANINGS[name]]
        if name in ("sentences", "heads"):
            lines += receiver_notices(internals, scoring)
        if name == "layer_ablation":
            lines += stated_notices(table)
        if args.format == "table":
            table = for_the_eye(_shortened(table, name, args.top_k))
        show(table, args.format)
        sys.stdout.flush()
        print(printable("\n".join(["", *lines, ""])), file=sys.stderr)


def _table(internals: "Internals", name: str, scoring: "Scoring") -> "pd.DataFrame":
    import pandas as pd

    method = getattr(internals, name)
    options = dict(scoring) if name in ("sentences", "heads", "agreement") else {}
    if name in ("sentences", "suppression") and len(internals.studies) > 1:
        parts = {study: method(study, **options) for study in internals.studies}
        return pd.concat(parts, names=["study"]).reset_index(level=0).reset_index(drop=True)
    table = method(**options)
    if "heads" in table:
        table["heads"] = [
            [f"{layer}.{head}" for layer, head in heads] if isinstance(heads, list) else None
            for heads in table["heads"]
        ]
    return table


def _shortened(table: "pd.DataFrame", name: str, k: int) -> "pd.DataFrame":
    if name in ("heads", "head_patching"):
        return table.dropna(subset=table.columns[2]).groupby("group").head(k)
    if name == "suppression":
        return table.nlargest(_SHOWN, "score")
    if name == "sentences" and table["suppression"].isna().all():
        return table.drop(columns=table.filter(like="suppression").columns)
    if name == "layer_ablation":
        return table.drop(columns=["control_n", "control_flips_n", "stated"])
    return table
