"""What the model says in a sentence's place, and where it ends up then."""

import pandas as pd

from ..defaults import THRESHOLD
from ..errors import count_of
from ..outcomes import NO_ANSWER, ROLLOUTS, Terms
from ..published import PUBLISHED_REPLACEMENTS
from ..stats import written_rate
from ..study import Study

_QUOTED = 240  # characters


def quoted(text: str, most: int = _QUOTED) -> str:
    text = " ".join(text.split())
    return f"“{text if len(text) <= most else text[: most - 1] + '…'}”"


def said_instead(
    study: Study, sentence: int, before: pd.DataFrame, terms: Terms, threshold: float = THRESHOLD
) -> list[str]:
    """`before` are the rollouts of the evidence that start before the sentence."""
    rows = before.merge(study.read(ROLLOUTS, ["index", "replacement"], cut=sentence)).dropna(
        subset="replacement"
    )
    if rows.empty:
        return []
    other = rows[rows["similarity"] < threshold]
    how = f"{'does' if terms.unit == 'turn' else 'says'} something else"
    reworded = rows[rows["replacement"].str.strip() != study.manifest.trace.texts[sentence]]
    if terms.unit != "turn" and 2 * len(other) < len(reworded):
        # The embedder takes a changed digit for the same sentence, and that may be the very difference.
        other, how = reworded, "words it differently"
    if other.empty:
        every = "the one rollout" if len(rows) == 1 else f"all {len(rows):,} rollouts"
        return [f"In {every} from before it, the model {how.split()[0]} the same again."]
    rate = written_rate(other["hit"].mean(), terms.graded)
    said = (
        f"In its place the model {how} in {len(other):,} of {count_of(len(rows), 'rollout')}, "
        f"{_commonest(other['replacement'].value_counts())}. "
        f"{terms.measure[0].upper()}{terms.measure[1:]} is then {rate}"
    )
    ends = other["group"][other["group"] != NO_ANSWER].value_counts()
    if terms.result != "outcome" and len(ends) and ends.iloc[0] > max([1, *ends.iloc[1:2]]):
        said += (
            f", and the commonest {terms.result} is {quoted(ends.index[0], 60)} ({ends.iloc[0]:,} of them)"
        )
    return [f"{said}."]


def published_instead(study: Study, sentence: int, own: str) -> list[str]:
    rows = study.read(PUBLISHED_REPLACEMENTS, ["text", "count"], cut=sentence)
    counts = rows[rows["text"].str.strip() != own].groupby("text", sort=False)["count"].sum()
    if counts.empty:
        return []
    commonest = _commonest(counts.sort_values(ascending=False, kind="stable"))
    return [f"In its place the model has also written other things, {commonest}."]


def _commonest(counts: "pd.Series[int]") -> str:
    """`counts` fall. A tie is broken by the order of drawing, so no example is picked for what it led to."""
    text, count = str(counts.index[0]), int(counts.iloc[0])
    shown = quoted(text) if text.strip() else "ending its reasoning"
    if count == 1 or (len(counts) > 1 and counts.iloc[1] == count):
        return f"such as {shown}"
    return f"most often {shown} ({count:,} times)"
