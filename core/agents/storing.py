"""Putting episodes into their study, with each scorer's values as an outcome."""

import json
from collections.abc import Sequence

import pandas as pd

from ..errors import AnchorlabError
from ..outcomes import EPISODES, FAILURES, SCORER, packed, store_ratings
from ..progress import Progress
from ..study import Study, Writer
from .episode import Result, Start
from .scores import flattened, number_of

_PLACE = ["table", "cut", "index"]


def settled(study: Study) -> set[tuple[str, int, int]]:
    """The rollouts that need not be played again."""
    rows = study.read(EPISODES, [*_PLACE, "status"])
    return set(rows[~rows["status"].isin(FAILURES)][_PLACE].itertuples(index=False, name=None))


def store_episodes(study: Study, writer: Writer, played: Sequence[tuple[Start, Result, int]]) -> None:
    """Each with the checksum of its rollout's text."""
    rows = [
        (
            *start.place,
            result.status,
            result.detail,
            json.dumps(result.scores),
            packed(result.messages),
            result.tokens,
            checksum,
        )
        for start, result, checksum in played
    ]
    if rows:
        every = pd.concat([study.read(EPISODES), pd.DataFrame(rows, columns=EPISODES.columns)])
        writer.write(EPISODES, every.drop_duplicates(_PLACE, keep="last").sort_values(_PLACE))


def store_scores(study: Study, writer: Writer, progress: Progress) -> None:
    """From the episodes, so that a run which was killed after storing those is mended by the next."""
    settings = study.manifest.settings
    episodes = study.read(EPISODES, [*_PLACE, "status", "detail", "scores", "checksum"])
    scores = [flattened(json.loads(text)) for text in episodes.pop("scores")]
    rows = episodes.assign(answered=episodes.pop("status") != "cut off", decided_by="task", edit=None)
    names = dict.fromkeys([str(settings.scorer), *(name for each in scores for name in each)])
    for name in names if len(rows) else ():
        try:
            numbers = pd.Series([number_of(name, each.get(name)) for each in scores], dtype=float)
        except AnchorlabError as error:
            progress.note(f"An outcome is left out, as {str(error).partition(': rescale')[0]}.")
            continue
        store_ratings(study, writer, name, SCORER + name, rows.assign(number=numbers))
