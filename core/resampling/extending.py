"""Adding to a study with the model and settings that made it: more rollouts, or a branch."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal, Protocol

import pandas as pd

from ..errors import AnchorlabError, Refused, count_of, enumerated
from ..limits import MAX_ROLLOUTS, check_study_rollouts, whole_number
from ..models import Embed, Served
from ..outcomes import BRANCHES, FORCED, INTERVENED, ROLLOUTS, Actions, check_judge, store_groups
from ..progress import Cancelled, Progress
from ..study import Study, Table, Writer
from ..traces import Splitter
from .conditions import Condition, Prefixes
from .continuing import continue_drawing
from .decomposing import Decomposition
from .drawing import Draw, Drawer, sampling_of
from .redrawn import forget_replaced
from .rereading import misread_notices, read_again
from .session import Session, check_subject, check_without_task
from .similarity import RolloutSentences, similarities
from .tracing import check_splitter

Place = tuple[int, int]  # cut, rollout index


class Extendable(Protocol):
    """What rollouts are spent through: a trace's sentences, or a conversation's turns."""

    study: Study
    writer: Writer
    progress: Progress

    def missing(self, table: Table, wanted: set[Place]) -> set[Place]: ...

    def top_up(self, wanted: set[Place], stage: str = ..., forced: bool = ...) -> None: ...

    def report_refusals(self) -> None: ...


class Extension:
    has_task = False  # its rollouts play on in one that the user has named

    def __init__(
        self, study: Study, writer: Writer, session: Session, splitter: Splitter | None = None
    ) -> None:
        if not self.has_task:
            check_without_task(study)
        if study.manifest.model.fingerprint:
            check_subject(study, session.subject)
        else:
            _check_stand_in(study, session.subject.record.label)
        check_judge(study, session.raters.judge)
        self.study, self.writer, self.session, self._splitter = study, writer, session, splitter
        self._prefixes, self._reread = Prefixes.as_read_by(session.subject, study.manifest), False
        self.progress = session.progress
        self._refused: dict[Condition, Refused] = {}
        self._retried = False

    def drawer(self) -> Drawer:
        """Rollouts that earlier rules misread are first read again, so that new ones do not mix with them."""
        subject, progress = self.session.subject, self.session.progress
        if not self._reread and misread_notices(self.study):
            read_again(self.study, self.writer, self.session.raters.judge, lambda _: subject, progress)
        self._reread, settings = True, self.study.manifest.settings
        return Drawer(
            subject,
            sampling_of(settings),
            progress,
            settings.open_ended,
            actions=Actions.of(self.study.manifest),
            decomposition=Decomposition.of(self.study.manifest),
        )

    def draws(self, places: Iterable[Place], forced: bool = False) -> list[Draw]:
        draws = [(Condition(self._prefixes, cut, forced=forced), index) for cut, index in sorted(places)]
        return [draw for draw in draws if draw[0] not in self._refused]

    def missing(self, table: Table, wanted: set[Place]) -> set[Place]:
        return wanted - set(self.study.read(table, ["cut", "index"]).itertuples(index=False, name=None))

    def top_up(self, wanted: set[Place], stage: str = "Resampling", forced: bool = True) -> None:
        """Draws the rollouts and `forced` answers that are missing. If cut short, it keeps whole cuts.

        It goes on without the cuts that a server refuses, which `report_refusals` then names.
        """
        check_splitter(self.study, self._splitter)
        self._finish_cut_short()
        draws = {
            FORCED: self.draws(self.missing(FORCED, wanted) if forced else (), forced=True),
            ROLLOUTS: self.draws(self.missing(ROLLOUTS, wanted)),
        }
        if not any(draws.values()):
            store_groups(self.study, self.writer, self.session.raters.judge)
            return
        embed, drawer = self.session.embedder(self.study.manifest.settings.embedder), self.drawer()
        try:
            drawer.draw([*draws[ROLLOUTS], *draws[FORCED]], stage)
        except Refused as refusal:
            self._refused |= dict.fromkeys(_unfinished(drawer, draws), refusal)
        except (Cancelled, AnchorlabError):
            drawer.progress.stop.clear()
            self._store(drawer, draws, embed)
            raise
        self._store(drawer, draws, embed)

    def _finish_cut_short(self) -> None:
        """Rollouts that a server cut short are asked for once more, as it may now have more room.

        Only those whose beginning is in the memo store: to draw only long ones anew would favour short ones.
        """
        subject = self.session.subject
        if self._retried or not isinstance(subject.subject, Served):
            return
        self._retried, held = True, {}
        for table in (FORCED, ROLLOUTS):
            rows = self.study.read(table)
            unread = rows["answer"].isna() & rows.get("answer_cued", False)
            for row in rows[(rows["finish"] == "length") | unread].to_dict("records"):
                (draw,) = self.draws([(row["cut"], row["index"])], table is FORCED)
                held[draw] = row["text"], row["finish"], None
        if not held:
            return
        drawer = self.drawer()
        requests = {drawer.request(*draw): draw for draw in held}
        begun = drawer.begun(self._prefixes, list(requests))
        with suppress(Refused):  # they stay as they are
            drawer.draw([requests[each] for each in requests if each in begun], "Finishing cut-off rollouts")
        changed = [
            draw
            for draw, row in drawer.drawn.items()
            if (row["text"], row["finish"], row["answer"]) != held[draw]
            and row["text"].startswith(held[draw][0])
        ]
        if changed:
            draws = {
                table: [d for d in changed if d[0].forced == (table is FORCED)]
                for table in (FORCED, ROLLOUTS)
            }
            self._store(drawer, draws, self.session.embedder(self.study.manifest.settings.embedder))
            gone_on = "has gone on" if len(changed) == 1 else "have gone on"
            self.progress.tell(f"{count_of(len(changed), 'rollout')} that a server had cut short {gone_on}.")

    def raise_limit(self, max_tokens: int) -> None:
        """Continues what the study's limit cut off. If stopped, it leaves the study as it was."""
        check_splitter(self.study, self._splitter)
        manifest, drawer = self.study.manifest, self.drawer()
        drawer.sampling = replace(drawer.sampling, max_tokens=max_tokens)
        begun, edits = {}, {}
        for table in (ROLLOUTS, FORCED, BRANCHES):
            for row in self.study.read(table, filters=[("finish", "==", "length")]).to_dict("records"):
                edit = manifest.trace.in_place(row["cut"], row["edit"]) if table is BRANCHES else ""
                draw = Condition(self._prefixes, row["cut"], edit, table is FORCED), row["index"]
                begun[draw], edits[draw] = (row["text"], row["num_tokens"]), row.get("edit")
        going = continue_drawing(drawer, self._prefixes, begun)
        plain = {
            table: [d for d in going if not d[0].edit and d[0].forced == (table is FORCED)]
            for table in (FORCED, ROLLOUTS)
        }
        if any(plain.values()):
            self._store(drawer, plain, self.session.embedder(manifest.settings.embedder))
        if edited := [draw for draw in going if draw[0].edit]:
            self._add({BRANCHES: drawer.rows(edited).assign(edit=[edits[draw] for draw in edited])}, True)
        self.study.manifest = self.writer.record_token_limit(max_tokens)
        left = sum(drawer.drawn[draw]["finish"] == "length" for draw in going)
        self.progress.tell(
            f"The token limit is raised from {manifest.settings.max_tokens:,} to {max_tokens:,}: "
            f"{count_of(len(going), 'cut-off rollout has', 'cut-off rollouts have')} gone on, "
            f"and {count_of(left, 'of them is', 'of them are')} cut off again."
        )
        if INTERVENED in self.study:
            self.progress.note("Its interventions were drawn under the earlier limit: repeat them.")

    def report_refusals(self) -> None:
        if self._refused:
            cuts = enumerated("cut", sorted({condition.cut for condition in self._refused}))
            raise Refused(
                f"{self.study.path} is finished but for {cuts}, as {next(iter(self._refused.values()))}"
            )

    def top_up_sentences(self, sentences: Sequence[int], count: int) -> None:
        """Draws `count` more at the cuts on both sides of each."""
        count = check_top_up(self.study, sentences, count)
        held = self.study.read(ROLLOUTS, ["cut", "index"]).groupby("cut")["index"].max() + 1
        cuts = {cut: int(held.get(cut, 0)) for sentence in sentences for cut in (sentence, sentence + 1)}
        self.top_up({(cut, index) for cut, first in cuts.items() for index in range(first, first + count)})
        self.report_refusals()

    def _store(self, drawer: Drawer, draws: dict[Table, list[Draw]], embed: Embed) -> None:
        # The first rollouts of a cut to finish are short, a biased sample.
        unfinished = _unfinished(drawer, draws)
        new = {
            table: drawer.rows([draw for draw in each if draw[0] not in unfinished])
            for table, each in draws.items()
        }
        rollouts, texts = new[ROLLOUTS], self.study.manifest.trace.texts
        replacement = RolloutSentences(self.study.manifest.trace, self._splitter).replacement
        rollouts["replacement"] = firsts = list(map(replacement, rollouts["text"], rollouts["cut"]))
        rollouts["similarity"] = similarities(texts, list(rollouts["cut"]), firsts, embed)
        self._add(new)

    def _add(self, new: dict[Table, pd.DataFrame], continued: bool = False) -> None:
        # Groups go first, so that a reader never meets an answer without one.
        answers = [answer for rows in new.values() for answer in rows["answer"].dropna()]
        store_groups(self.study, self.writer, self.session.raters.judge, answers)
        for table, rows in new.items():
            if len(rows):
                place = ["cut", *["edit"] * (table is BRANCHES), "index"]
                forget_replaced(self.study, self.writer, table, rows, self.session.progress)
                keep: Literal["first", "last"] = "first" if table is BRANCHES and not continued else "last"
                every = pd.concat([self.study.read(table), rows]).drop_duplicates(place, keep=keep)
                self.writer.write(table, every.sort_values(place))


def check_top_up(study: Study, sentences: Sequence[int], count: int) -> int:
    """The limits count what the study already holds. Gives `count` as a plain int."""
    count = whole_number("rollouts", count, 1, MAX_ROLLOUTS)
    held = study.read(ROLLOUTS, ["cut"])["cut"].value_counts()
    cuts = sorted({cut for sentence in sentences for cut in (sentence, sentence + 1)})
    for cut in cuts:
        if (total := held.get(cut, 0) + count) > MAX_ROLLOUTS:
            raise AnchorlabError(f"that makes {total:,} rollouts at cut {cut}; the limit is {MAX_ROLLOUTS:,}")
    check_study_rollouts(held.sum() + count * len(cuts))
    return count


def _unfinished(drawer: Drawer, draws: dict[Table, list[Draw]]) -> set[Condition]:
    return {draw[0] for each in draws.values() for draw in each if draw not in drawer.drawn}


def _check_stand_in(study: Study, name: str) -> None:
    """New rollouts mix with an import's, and a name is all that says which model drew those."""
    if not (held := study.manifest.model).is_named(name):
        raise AnchorlabError(
            f"the rollouts of {study.path} are by {held.name}, and cannot be mixed with those of {name}. "
            "`anchorlab intervene` takes any model, as it draws all that it compares"
        )
