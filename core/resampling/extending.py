"""Adding to a study with the model and settings that made it: more rollouts, or a branch."""

from dataclasses import dataclass

import pandas as pd

from ..errors import AnchorlabError
from ..models import Embed, MemoizedSubject, Sampling, Served
from ..outcomes import BRANCHES, FORCED, ROLLOUTS, Judge, store_groups
from ..progress import Cancelled, Progress
from ..study import Study, Table, Writer
from .drawing import STAGE, Place, Resampler
from .similarity import replacement, similarities


def check_subject(study: Study, subject: MemoizedSubject) -> None:
    """Refuses a subject other than the one that made the study."""
    held, record = study.manifest.model, subject.record
    if (held.fingerprint, held.dtype or "") != (record.fingerprint, record.dtype):
        part = "address and tokenizer" if held.server else "weights"
        raise AnchorlabError(
            f"{record.name} does not have the {part} that made {study.path} "
            "(under --trust-remote-code, its code counts too)"
        )
    if held.server and isinstance(subject.subject, Served):
        subject.subject.expect(held.server.signature, f"when {study.path} was made")


@dataclass
class Extension:
    study: Study
    writer: Writer
    subject: MemoizedSubject
    judge: Judge
    progress: Progress

    def missing(self, table: Table, wanted: set[Place]) -> set[Place]:
        return wanted - set(self.study.read(table, ["cut", "index"]).itertuples(index=False, name=None))

    def top_up(self, wanted: set[Place], embed: Embed, stage: str = STAGE) -> None:
        """Draws the rollouts and forced answers that are missing. If cut short, it keeps whole cuts."""
        resampler = self.resampler()
        rollouts, forced = self.missing(ROLLOUTS, wanted), self.missing(FORCED, wanted)
        try:
            resampler.draw(rollouts, forced, self.progress, stage)
        except (Cancelled, AnchorlabError):
            self.progress.stop.clear()
            self._store(resampler, embed)
            raise
        self._store(resampler, embed)

    def branch(self, sentence: int, edit: str, count: int) -> None:
        resampler = self.resampler()
        resampler.branch(sentence, edit, count, self.progress)
        held, new = self.study.read(BRANCHES), resampler.rows("branch").assign(edit=edit)
        store_groups(self.study, self.writer, self.judge, new["answer"].dropna())
        rows = pd.concat([held, new]).drop_duplicates(["cut", "edit", "index"])
        self.writer.write(BRANCHES, rows.sort_values(["cut", "edit", "index"]))

    def resampler(self) -> Resampler:
        check_subject(self.study, self.subject)
        manifest = self.study.manifest
        chosen = manifest.settings.model_dump(include={"temperature", "top_p", "max_tokens", "seed"})
        return Resampler(self.subject, manifest.trace, Sampling(**chosen), manifest.settings.open_ended)

    def _store(self, resampler: Resampler, embed: Embed) -> None:
        rollouts, forced = resampler.rows("rollout"), resampler.rows("forced")
        rollouts["replacement"] = replacements = [replacement(text) for text in rollouts["text"]]
        rollouts["similarity"] = similarities(
            resampler.trace.texts, list(rollouts["cut"]), replacements, embed
        )
        # Groups go first, so that a reader never meets an answer without one.
        answers = [*rollouts["answer"].dropna(), *forced["answer"].dropna()]
        store_groups(self.study, self.writer, self.judge, answers)
        for table, new in [(FORCED, forced), (ROLLOUTS, rollouts)]:
            if len(new):
                self.writer.write(
                    table, pd.concat([self.study.read(table), new]).sort_values(["cut", "index"])
                )
