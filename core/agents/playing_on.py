"""One turn's rollouts, each played on to the end of the task.

The forced actions are played on too, so there are two episodes for each rollout.
"""

from collections.abc import Iterable, Iterator

from ..outcomes import FORCED, ROLLOUTS, checksum, forced_after
from ..progress import Progress
from ..resampling import Extension, Place, Session, sampling_of
from ..study import Study, Writer
from ..traces import Splitter
from .episode import Result, Start
from .local import LocalActor
from .player import Player
from .storing import settled, store_episodes, store_scores
from .tasks import Environment


class PlayingOn(Extension):
    has_task = True

    def __init__(
        self,
        study: Study,
        writer: Writer,
        session: Session,
        splitter: Splitter | None,
        environment: Environment,
        width: int | None = None,
    ) -> None:
        super().__init__(study, writer, session, splitter)
        manifest, subject, progress = study.manifest, session.subject, session.progress
        assert manifest.context is not None
        self._context = manifest.context
        actor = LocalActor(subject, sampling_of(manifest.settings), progress, width, manifest.trace.date)
        self.player = Player(environment, self._context, actor, subject.memo, progress)
        self._done = settled(study)
        self.player.proven = bool(self._done)

    def top_up(self, wanted: set[Place], stage: str = "Resampling", forced: bool = True) -> None:
        super().top_up(wanted, stage, forced)
        play_on(self.study, self.writer, self.player, self._unplayed(), self._done, self.progress)

    def _unplayed(self) -> Iterator[tuple[Start, str]]:
        manifest, replayed = self.study.manifest, len(self._context.turns)
        for table in (ROLLOUTS, FORCED):
            for cut, index, text, finish in self.study.read(
                table, ["cut", "index", "text", "finish"]
            ).to_numpy():
                if (table.name, cut, index) not in self._done:
                    prefix = manifest.trace.prefix(cut)
                    prefix += forced_after(manifest, prefix) if table is FORCED else ""
                    turn = manifest.trace.message(prefix + text, self._context.tools)
                    turn = turn.model_copy(update={"truncated": finish == "length"})
                    yield Start(table.name, int(cut), int(index), replayed, turn), text


def play_on(
    study: Study,
    writer: Writer,
    player: Player,
    unplayed: Iterable[tuple[Start, str]],
    done: set[tuple[str, int, int]],
    progress: Progress,
) -> None:
    """Each start comes with the text of its rollout. `done` gains their places."""
    checksums, starts = {}, []
    for start, text in unplayed:
        checksums[start.place] = checksum(text)
        starts.append(start)
    # Index by index, so that a run which is stopped has treated all cuts alike.
    starts.sort(key=lambda start: (start.number, start.cut))
    whole = [start for start in starts if start.opening and not start.opening.truncated]
    played: list[tuple[Start, Result]] = []
    reached = -1
    try:
        for wave in player.play(whole, "Playing on"):
            played, reached = played + wave, wave[-1][0].number - 1
        reached = max((start.number for start in starts), default=-1)
    finally:
        # Those that are cut off cost nothing, and must not be stored ahead of the rest.
        played += [
            (
                start,
                Result(status="cut off", detail="a turn reached max-tokens", messages=(start.opening,)),
            )
            for start in starts
            if start.opening and start.opening.truncated and start.number <= reached
        ]
        done |= {start.place for start, _ in played}
        store_episodes(study, writer, [(*each, checksums[each[0].place]) for each in played])
        store_scores(study, writer, progress)
