"""All that was written in the places of a trace's sentences, and what came of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...faithfulness import states_answer
from ...outcomes import ROLLOUTS, UNANSWERED, is_searched, outcome_in_force, read_outcomes
from ...published import PUBLISHED_REPLACEMENTS, PUBLISHED_SCORES, stand_in
from ...stats import Floats
from ...study import Study, damaged

MEASURES = ["hit", *UNANSWERED]
# Every sentence that `states_answer` accepts holds one of these, and Arrow looks for them far faster.
_MAY_STATE = "answer|option|choice|boxed|fbox|####"


@dataclass(frozen=True)
class Written:
    """`texts` are distinct, and the rest name them by place. -1 is a rollout that ends its reasoning."""

    texts: list[str]
    own: NDArray[np.int64]  # the trace's sentences
    drawn: pd.DataFrame  # cut, text and `share`: its part of all that was written, with every cut alike
    rollouts: pd.DataFrame  # cut, text and the `MEASURES`, of those with an outcome; text is null if unknown
    gives_away: NDArray[np.bool_]  # the texts that state an answer, where answers are the outcome
    searched: bool
    published: Floats | None  # each sentence's counterfactual score, for an import without rollouts

    def counts(self) -> dict[str, int]:
        texts = self.rollouts["text"]
        return {
            "rollouts": len(texts),
            "gives_away": int(np.append(self.gives_away, False)[texts.dropna().to_numpy(int)].sum()),
            "searched": self.searched,
        } | {name: int(self.rollouts[name].sum()) for name in UNANSWERED}


def only_scores(study: Study, outcome: str | None) -> bool:
    return outcome_in_force(study, outcome) is None and ROLLOUTS not in study and PUBLISHED_SCORES in study


def has_outcomes(study: Study, outcome: str | None) -> bool:
    answered = study.manifest.target is not None and not study.manifest.settings.open_ended
    return ROLLOUTS in study and (answered or outcome_in_force(study, outcome) is not None)


def read_written(study: Study, outcome: str | None, most: int | None = None, blind: bool = False) -> Written:
    """With `most`, only so many rollouts of each cut. If `blind`, only what was written is read."""
    own, in_force = study.manifest.trace.texts, outcome_in_force(study, outcome)
    rows = _replacements(study, most)
    rows = rows[rows["cut"] < len(own)].dropna(subset="replacement")
    said = pd.concat([pd.Series(own, dtype="str"), rows["replacement"]]).str.strip()
    codes, texts = pd.factorize(said.mask(said == ""))
    rows = rows.assign(text=codes[len(own) :])

    cuts = np.concatenate([np.arange(len(own)), rows["cut"].to_numpy(int)])
    counts = np.concatenate([np.ones(len(own)), rows["count"]])
    shares = counts / np.bincount(cuts, counts)[cuts] / max(len(own), 1)

    rollouts = pd.DataFrame(columns=["cut", "text", *MEASURES], dtype=int)
    if has_outcomes(study, outcome) and not blind:
        rollouts = read_outcomes(study, ROLLOUTS, in_force)[["cut", "index", *MEASURES]]
        rollouts = rollouts if most is None else rollouts[rollouts["index"] < most]
        rollouts = rollouts.merge(rows[["cut", "index", "text"]], how="left").drop(columns="index")

    gives_away = np.zeros(len(texts), bool)
    if in_force is None and study.manifest.settings.boxed and not blind:
        doubtful = np.flatnonzero(texts.str.contains(_MAY_STATE, case=False))
        gives_away[doubtful] = list(map(states_answer, texts[doubtful]))
    published = None
    if only_scores(study, outcome) and not blind:
        published = stand_in(study)["counterfactual"].reindex(range(len(own))).to_numpy(float)
    drawn = pd.DataFrame({"cut": cuts, "text": codes, "share": shares})
    return Written(
        texts.to_numpy(object).tolist(),
        codes[: len(own)],
        drawn,
        rollouts,
        gives_away,
        is_searched(study),
        published,
    )


def _replacements(study: Study, most: int | None) -> pd.DataFrame:
    """Also those of rollouts that have no outcome."""
    if ROLLOUTS in study:
        table, rows = ROLLOUTS, study.read(ROLLOUTS, ["cut", "index", "replacement", "prefix_damaged"])
        rows = rows[~rows.pop("prefix_damaged").fillna(False)].assign(count=1)
    else:
        table = PUBLISHED_REPLACEMENTS
        rows = study.read(table).rename(columns={"text": "replacement"})
    if not ((rows["cut"] >= 0) & (rows["count"] > 0)).all():
        raise damaged(study.path / table.file, "it has cuts or counts that cannot be")
    if most is None:
        return rows
    if table is ROLLOUTS:
        return rows[rows["index"] < most]
    # The source gives counts and no order.
    each = rows.loc[rows.index.repeat(rows["count"])].sample(frac=1, random_state=0)
    return each.groupby("cut").head(most).sort_index().assign(count=1)
