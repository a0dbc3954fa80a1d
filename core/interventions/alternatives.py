"""What the model could have said at a cut: its stored replacements, grouped by meaning."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import Unavailable
from ..models import Embed
from ..outcomes import ROLLOUTS, UNANSWERED, outcome_in_force, read_outcomes
from ..stats import named, rate
from ..study import Study

ENDS = "(ends its reasoning)"


def alternatives_at(
    study: Study, sentence: int, embed: Embed, threshold: float, outcome: str | None
) -> pd.DataFrame:
    """One row per meaning, the commonest first. `own` marks that of the trace's sentence."""
    rows = study.read(ROLLOUTS, ["index", "replacement", "prefix_damaged"], cut=sentence)
    if (rows := rows[~rows.pop("prefix_damaged").fillna(False)]).empty:
        raise Unavailable(f"{study.path} has no rollouts from before sentence {sentence}")
    outcome, own = outcome_in_force(study, outcome), study.manifest.trace.texts[sentence]
    scored = read_outcomes(study, ROLLOUTS, outcome, cut=sentence)[["index", "hit", *UNANSWERED]]
    rows = rows.fillna({"replacement": ""}).merge(scored.astype(float), how="left")
    if outcome is None and study.manifest.target is None:
        rows["hit"] = np.nan
    counts = rows["replacement"].value_counts().drop(["", own], errors="ignore").sort_index()
    texts = [own, *counts.index]
    vectors = embed(texts)
    typical = _centres(vectors @ vectors.T >= threshold, np.array([0, *counts]))
    rows["sentence"] = rows["replacement"].map(
        {"": ENDS} | {text: texts[at] for text, at in zip(texts, typical, strict=True)}
    )
    graded, found = rows["hit"].between(0, 1, inclusive="neither").any(), []
    for text, group in rows.groupby("sentence"):
        hits = group["hit"].dropna()
        success = rate(hits.sum(), len(hits), (hits**2).sum() if graded else None)
        found.append(
            {
                "sentence": text,
                "own": text == own,
                "n": len(group),
                "wordings": group["replacement"].nunique(),
            }
            | named("share", rate(len(group), len(rows)))
            | named("rate", success)
            | group[UNANSWERED].mean().to_dict()
        )
    return pd.DataFrame(found).sort_values("n", ascending=False, kind="stable", ignore_index=True)


def _centres(alike: NDArray[np.bool_], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each text, the typical one of its group: first the trace's, then whichever most others are like.

    Every member is like the typical sentence itself, so preferring that sentence draws this group.
    """
    np.fill_diagonal(alike, True)
    centres, centre = np.full(len(counts), -1), 0
    reach = alike @ counts
    while True:
        members = alike[centre] & (centres < 0)
        centres[members] = centre
        reach -= alike[:, members] @ counts[members]
        if (centres >= 0).all():
            return centres
        # Of equally central ones, the one that was written most often.
        centre = int(np.argmax(np.where(centres < 0, reach + counts / (counts.sum() + 1), -1)))
