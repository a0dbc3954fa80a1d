"""`import_studies`."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ._terminal import reporting
from .core.defaults import EMBEDDER
from .core.errors import AnchorlabError, first_line
from .core.limits import listed
from .core.memo import Memo
from .core.models import Embedder
from .core.outcomes import FORCED, ROLLOUTS
from .core.progress import Progress
from .core.published import Choice, Found, Importer, TraceFiles, find_traces
from .core.study import MANIFEST
from .raters.panel import answer_judge, open_rater

Names = str | int | Iterable[str | int]
_COUNTS = ["sentences", "rollouts", "forced", "failed_calls", "damaged_cuts", "missing_cuts"]


def import_studies(
    source: str | PathLike[str],
    *,
    out: str | PathLike[str],
    problems: Names = (),
    models: Names = (),
    solutions: Names = (),
    scores_only: bool = False,
    revision: str | None = None,
    rater: str | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Saves each Thought Anchors trace in `source` as a study under `out`, and returns one row per trace.

    `source` is a folder, a tar archive, Parquet shards, or "hf://OWNER/NAME" together with `problems`.
    A broken trace gets an `error` and no `study`; the others still arrive.
    """
    folder = Path(out).expanduser()
    choice = Choice(*(tuple(map(str, listed(each))) for each in (problems, models, solutions)))
    if folder.is_file() or (folder / MANIFEST).exists():
        raise AnchorlabError(f"{folder} is a file or a study; an import needs a folder to hold its studies")
    with (
        find_traces(fspath(source), choice, revision) as traces,
        Memo(cache) as memo,
        reporting(progress) as reporter,
        open_rater(rater, memo, reporter) as llm,
    ):
        if not traces:
            chosen = (
                "" if choice == Choice() else " that matches the choice of problems, models and solutions"
            )
            raise AnchorlabError(f"{source} holds no trace (a folder with base_solution.json){chosen}")
        importer = Importer(EMBEDDER, Embedder(memo), answer_judge(memo, llm), reporter, scores_only)
        reporter.start("Importing", len(traces))
        rows = [_import(trace, importer, folder) for trace in traces]
        if importer.unread:
            named = ", ".join(repr(name[:40]) for name in sorted(importer.unread)[:20])
            reporter.note(f"These fields of the rollouts or labels were not imported: {named}.")
    table = pd.DataFrame(rows, columns=["trace", "study", *_COUNTS, "error"])
    return table.astype(dict.fromkeys(_COUNTS, "Int64"))


def _import(trace: Found, importer: Importer, folder: Path) -> dict[str, Any]:
    name = str(trace.place.name)
    try:
        with trace.files() as read:
            study = importer(TraceFiles(trace.place, read, trace.names), folder / name)
    except (AnchorlabError, OSError, pa.ArrowException) as error:
        importer.progress.note(f"Skipped {name}: {first_line(error)}")
        return {"trace": name, "error": first_line(error)}
    rollouts = study.read(ROLLOUTS, ["cut", "prefix_damaged"])
    return {
        "trace": name,
        "study": str(study.path),
        "sentences": len(study.manifest.trace.sentences),
        "rollouts": len(rollouts),
        "forced": len(study.read(FORCED, ["cut"])),
        "failed_calls": importer.failed_calls,
        "damaged_cuts": rollouts.loc[rollouts["prefix_damaged"].fillna(False), "cut"].nunique(),
        "missing_cuts": len(study.manifest.trace.sentences) - rollouts["cut"].nunique()
        if len(rollouts)
        else 0,
    }
