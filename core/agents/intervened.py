"""The rollouts of an intervention, each played on to the end of the task. Later turns are left alone."""

from collections.abc import Collection
from pathlib import Path

from ..errors import AnchorlabError
from ..models import Sampling
from ..outcomes import episode_notices, intervened, rated_as
from ..resampling import Session
from ..study import Study, Writer
from .episode import Start
from .local import LocalActor
from .player import Player
from .playing_on import play_on
from .storing import settled
from .tasks import Environment, NamedTask


def environment_of(study: Study, task: NamedTask, sample: str | None) -> Environment:
    environment = task.environment(study.manifest.conversation, sample)
    if environment.fingerprint != study.manifest.settings.task_fingerprint:
        raise AnchorlabError(
            f"{study.path} was played in the task {study.manifest.settings.task}, and the code, arguments or "
            "sample of this one differ"
        )
    return environment


def play_intervened(
    session: Session,
    folder: Path,
    environment: Environment,
    conditions: Collection[str],
    sampling: Sampling,
    width: int | None,
) -> None:
    with Writer.open(folder) as writer:
        study, progress = Study(folder), session.progress
        context, tables, done = study.manifest.context, set(map(rated_as, conditions)), settled(study)
        assert context is not None
        actor = LocalActor(session.subject, sampling, progress, width, study.manifest.trace.date)
        player = Player(environment, context, actor, session.subject.memo, progress)
        unplayed = []
        for table, manifest, cut, index, _, before, text, finish in intervened(study):
            if table in tables and (table, cut, index) not in done:
                turn = manifest.trace.message(before + text, context.tools)
                turn = turn.model_copy(update={"truncated": finish == "length"})
                unplayed.append((Start(table, int(cut), int(index), len(context.turns), turn), text))
        play_on(study, writer, player, unplayed, done, progress)
    for notice in episode_notices(study):
        progress.note(notice)
