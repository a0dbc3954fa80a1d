"""What was said of a rollout must not pass to another one that is drawn in its place."""

import pandas as pd

from ..errors import count_of
from ..outcomes import MATCHES, OUTCOMES, ROLLOUTS, checksum, rating_item
from ..progress import Progress
from ..study import CORRECTIONS, Study, Table, Writer


def forget_replaced(
    study: Study, writer: Writer, table: Table, new: pd.DataFrame, progress: Progress
) -> None:
    """Before `new` rows fill their places. A record of one of those places is of a rollout that was lost."""
    place = ["cut", "index", *["edit"] * ("edit" in new)]
    drawn = new[place].assign(drawn=new["text"].map(checksum))

    def replaced(records: pd.DataFrame) -> "pd.Series[bool]":
        now = records[place].merge(drawn, how="left")["drawn"].set_axis(records.index)
        return now.notna() & (now != records["checksum"])

    ratings = study.read(OUTCOMES)
    if (stale := replaced(ratings) & (ratings["table"] == table.name)).any():
        items = {rating_item(table.name, *at) for at in ratings[stale][["cut", "index"]].to_numpy().tolist()}
        fixed = study.read(CORRECTIONS)
        if (void := (fixed["kind"] == "outcome") & fixed["item"].isin(items)).any():
            writer.write(CORRECTIONS, fixed[~void])
        writer.write(OUTCOMES, ratings[~stale])
        progress.note(
            f"{count_of(stale.sum(), 'rating')} and {count_of(void.sum(), 'correction')} were of rollouts "
            "that have been drawn again, and are dropped: rate again."
        )
    if table is ROLLOUTS and (stale := replaced(study.read(MATCHES, [*place, "checksum"]))).any():
        writer.write(MATCHES, study.read(MATCHES)[~stale])
