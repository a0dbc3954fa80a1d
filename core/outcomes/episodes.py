"""How each rollout went on in a task: its own messages, how it ended, and the task's scores.

`status` is "scored" if the task ended, and "limit" if a limit of the task ended it, which keeps its score but
counts among the cut-off rollouts. "cut off" has no outcome: a turn reached the token limit, or the context
ran out. "differs" (the replay is not the record) and "error" are left out, and tried again by the next run.
`messages` holds only the episode's own, as JSON, and `tokens` what its calls read and wrote.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from ..errors import enumerated
from ..study import Study, Table, damaged
from ..traces import Message

EPISODES = Table(
    "episodes", "table cut:int index:int status detail scores messages tokens:int64 checksum:int64"
)

Status = Literal["scored", "limit", "cut off", "differs", "error"]
FAILURES = ("differs", "error")  # they are no evidence
STOPPED = ("limit", "cut off")  # they count among the cut-off rollouts

_MESSAGES = TypeAdapter(tuple[Message, ...])
_SAID = {
    "differs": "are left out of the scores, as their replay differs from the record",
    "error": "are left out of the scores, as they ended in an error",
    "limit": "reached a limit of the task, and are scored as they stood",
}


def packed(messages: Sequence[Message]) -> str:
    return _MESSAGES.dump_json(tuple(messages), exclude_defaults=True).decode()


def played(study: Study) -> Iterator[tuple[str, int, int, Status, tuple[Message, ...], int]]:
    """table, cut, index, status, messages and checksum of each episode that is evidence."""
    columns = ["table", "cut", "index", "status", "messages", "checksum"]
    rows = study.read(EPISODES, columns, filters=[("status", "not in", FAILURES)])
    for table, cut, index, status, text, checksum in rows.to_numpy():
        try:
            messages = _MESSAGES.validate_json(text)
        except ValidationError as error:
            raise damaged(study.path / EPISODES.file, "it holds something other than messages") from error
        yield table, cut, index, status, messages, checksum


def has_status(study: Study, table: str, rows: pd.DataFrame, statuses: Sequence[str]) -> "pd.Series[bool]":
    """For each of a table's rollouts, by its cut and index, whether its episode ended in one of these."""
    place, filters = ["cut", "index"], [("table", "==", table), ("status", "in", statuses)]
    found = pd.MultiIndex.from_frame(study.read(EPISODES, place, filters=filters))
    return pd.Series(pd.MultiIndex.from_frame(rows[place]).isin(found), rows.index)


def episode_notices(study: Study) -> list[str]:
    rows, lines = study.read(EPISODES, ["cut", "status", "detail"]), []
    for status, said in _SAID.items():
        if len(some := rows[rows["status"] == status]):
            cuts = enumerated("cut", sorted(set(some["cut"])))
            lines += [
                f"{len(some):,} of {len(rows):,} episodes, at {cuts}, {said}: {some['detail'].iloc[0]}."
            ]
    return lines
