"""How each rollout went on in a task: its own messages, how it ended, and the task's scores."""

from collections.abc import Sequence
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from ..errors import enumerated
from ..study import Study, Table, damaged
from ..traces import Message

EPISODES = Table(
    "episodes", "table cut:int index:int status detail scores messages tokens:int64 checksum:int64"
)

Status = Literal["scored", "limit", "cut off", "differs", "error"]
FAILURES = ("differs", "error")  # they are no evidence

_MESSAGES = TypeAdapter(tuple[Message, ...])
_SAID = {
    "differs": "are left out of the scores, as their replay differs from the record",
    "error": "are left out of the scores, as they ended in an error",
    "limit": "reached a limit of the task, and are scored as they stood",
}


def packed(messages: Sequence[Message]) -> str:
    return _MESSAGES.dump_json(tuple(messages), exclude_defaults=True).decode()


def played_on(study: Study, table: Table, cut: int) -> dict[int, tuple[Message, ...]]:
    """By index, the messages of each episode that was played through, from the rollout's own turn on."""
    filters = [("table", "==", table.name), ("cut", "==", cut), ("status", "not in", FAILURES)]
    rows = study.read(EPISODES, ["index", "messages"], filters=filters)
    try:
        return {index: _MESSAGES.validate_json(text) for index, text in rows.to_numpy()}
    except ValidationError as error:
        raise damaged(study.path / EPISODES.file, "it holds something other than messages") from error


def episode_notices(study: Study) -> list[str]:
    rows, lines = study.read(EPISODES, ["cut", "status", "detail"]), []
    for status, said in _SAID.items():
        if len(some := rows[rows["status"] == status]):
            cuts = enumerated("cut", sorted(set(some["cut"])))
            lines += [
                f"{len(some):,} of {len(rows):,} episodes, at {cuts}, {said}: {some['detail'].iloc[0]}."
            ]
    return lines
