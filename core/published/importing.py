"""Writing one published trace as a study, one cut at a time."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import pandas as pd

from ..errors import AnchorlabError
from ..labels import PAPER_CATEGORIES, PAPER_TAXONOMY, PUBLISHED, LabelSet, label_sets, store_labels
from ..models import Embed
from ..outcomes import ANSWERS, FORCED, ROLLOUTS, Judge, check_judge, store_groups
from ..progress import Progress
from ..resampling import similarities
from ..study import MANIFEST, Manifest, Study, Table, Writer, check_destination
from . import records
from .files import TraceFiles
from .problem import source_notices

_REDUNDANT = {"chunk_removed", "full_cot"}


@dataclass
class Importer:
    embedder: str
    embed: Embed
    judge: Judge
    progress: Progress
    scores_only: bool = False
    failed_calls: int = 0  # of the trace imported last
    unread: set[str] = field(default_factory=set)  # forks' own fields of rollouts and labels, in any trace

    def __call__(self, files: TraceFiles, out: Path) -> Study:
        """A new study appears whole or not at all. One that is there gains what it lacks."""
        manifest, self.failed_calls = records.manifest(files, self.embedder), 0
        check_destination(out)
        for notice in source_notices(manifest):
            self.progress.note(f"{files.place.name}: {notice}")
        if (out / MANIFEST).exists():
            with Writer.open(out) as writer:
                self._fill(_same(Study(out), manifest), writer, files)
            return Study(out)
        # Its name is fixed, so that what a crash leaves is found by the next import.
        scratch = out.with_name(f".{out.name}.importing")
        with Writer.open(scratch) as writer:
            try:
                for stale in [*scratch.glob("*.parquet"), *scratch.glob(MANIFEST)]:
                    stale.unlink()
                self._fill(writer.create(manifest), writer, files)
                scratch.replace(out)
            except BaseException:
                shutil.rmtree(scratch, ignore_errors=True)
                raise
        return Study(out)

    def _fill(self, study: Study, writer: Writer, files: TraceFiles) -> None:
        for table, rows in records.published_tables(files).items():
            if len(rows) and table not in study:
                writer.write(table, rows)
        for row in files.labelled:
            extra = row.model_extra or {}
            self.unread |= {name for name in extra if not isinstance(extra[name], int | float | None)}
        labels = records.label_rows(files)
        if len(labels) and not any(held.rater == PUBLISHED for held in label_sets(study)):
            known = set(labels["category"].dropna()) <= {*PAPER_CATEGORIES, "unknown"}
            store_labels(
                study, writer, LabelSet(PUBLISHED, PAPER_TAXONOMY if known else PUBLISHED), labels, {}
            )
        if ANSWERS not in study:
            store_groups(study, writer, self.judge)
        for table in () if self.scores_only else (ROLLOUTS, FORCED):
            self._add_cuts(study, writer, files, table)

    def _add_cuts(self, study: Study, writer: Writer, files: TraceFiles, table: Table) -> None:
        new = self._read_cuts(study, files, table)
        if (first := next(new, None)) is None:
            return
        check_judge(study, self.judge)

        def parts() -> Iterator[pd.DataFrame]:
            for cut in study.read(table, ["cut"])["cut"].unique().tolist():
                yield study.read(table, cut=cut)
            answers = set()
            for rows in chain([first], new):
                answers |= set(rows["answer"].dropna())
                yield rows
            # Before the table is in place, so that a reader never meets an answer without a group.
            store_groups(study, writer, self.judge, answers)

        writer.write_parts(table, parts())

    def _read_cuts(self, study: Study, files: TraceFiles, table: Table) -> Iterator[pd.DataFrame]:
        trace, chunks, forced = study.manifest.trace, files.chunks, table is FORCED
        missing = sorted(set(range(len(chunks))) - set(study.read(table, ["cut"])["cut"]))
        for cut in missing:
            self.progress.check()
            if rollouts := files.rollouts(cut, forced):
                rows = records.rollout_rows(rollouts, cut, forced, trace, chunks)
                self.unread |= {name for each in rollouts for name in each.model_extra or ()} - _REDUNDANT
                self.failed_calls += len(rollouts) - len(rows)
                if len(rows) and not forced and not study.manifest.settings.open_ended:
                    replacements = rows["replacement"].tolist()
                    rows["similarity"] = similarities(
                        [chunks[cut]], [0] * len(rows), replacements, self.embed
                    )
                if len(rows):
                    yield rows
            self.progress.advance(1 / len(missing) * (0.1 if forced else 0.9))  # of one trace


def _same(study: Study, manifest: Manifest) -> Study:
    held = study.manifest
    if (held.trace, held.reference, held.settings.embedder) != (
        manifest.trace,
        manifest.reference,
        manifest.settings.embedder,
    ):
        raise AnchorlabError(f"{study.path} holds a different study; choose another folder")
    return study
