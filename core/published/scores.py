"""The fields of the authors' `chunks_labeled.json`, from a study's rollouts or as its source stored them."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from ..labels import PUBLISHED, labels, published_label_set
from ..limits import check_threshold
from ..outcomes import FORCED, ROLLOUTS, answer_groups
from ..study import Study, Table
from .tables import PUBLISHED_SCORES, PUBLISHED_SENTENCES
from .text import normalise

ALPHA = 1e-9
_ORDER = (
    *("accuracy", "resampling_importance_accuracy", "resampling_importance_kl"),
    *("counterfactual_importance_accuracy", "counterfactual_importance_kl"),
    *("forced_importance_accuracy", "forced_importance_kl"),
    *("different_trajectories_fraction", "overdeterminedness"),
)


def published_scores(study: Study, threshold: float, rollouts: int | None = None) -> pd.DataFrame:
    check_threshold(threshold)
    fields = stored_scores(study)
    for table, compute in [
        (ROLLOUTS, partial(_of_rollouts, threshold=threshold)),
        (FORCED, partial(_steps, "forced")),
    ]:
        cuts = _answered(study, table, rollouts)
        held = pd.Series([len(cut) > 0 for cut in cuts])
        for field, values in compute(cuts).items() if held.any() else ():
            # A cut that was not imported must not turn a stored score into the authors' 0 for "no rollouts".
            known = held & held.shift(-1, fill_value=True) if "importance" in field else held
            computed = pd.Series(values)
            fields[field] = computed.where(known, fields.get(field, computed)).fillna(computed)
    order = [field for field in _ORDER if field in fields] + [
        field for field in fields if field not in _ORDER
    ]
    return pd.concat([_sentences(study), fields[order]], axis=1)


def stored_scores(study: Study) -> pd.DataFrame:
    """What the source itself gave: one row per sentence, one column per field."""
    table = study.read(PUBLISHED_SCORES).pivot(index="index", columns="field", values="value")
    return table.reindex(range(len(study.manifest.trace.sentences))).rename_axis(index=None, columns=None)


def kl(first: Iterable[str], second: Iterable[str]) -> float:
    """KL(first || second) over the answers in either. One answer that `second` lacks adds about 0.2."""
    counts = Counter(first), Counter(second)
    if not all(counts):
        return 0.0
    seen = sorted(counts[0] | counts[1])
    p, q = (
        (np.array([side[key] for key in seen]) + ALPHA) / (side.total() + ALPHA * len(seen))
        for side in counts
    )
    return max(float(p @ np.log(p / q)), 0.0)


def _answered(study: Study, source: Table, rollouts: int | None) -> list[pd.DataFrame]:
    """Per sentence, the rollouts before it that gave an answer, with `key` and `correct`."""
    manifest = study.manifest
    extra = ["replacement", "similarity"] * (source is ROLLOUTS)
    table = study.read(source, ["cut", "answer", "source_answer", "source_correct", *extra])
    if rollouts is not None:
        table = table.groupby("cut").head(rollouts)
    if manifest.trace.origin == "imported":
        table = table.assign(answer=table["source_answer"], correct=table["source_correct"].fillna(False))
    else:
        table = table.assign(correct=table["answer"].map(answer_groups(study)) == manifest.target)
    table = table[table["answer"].notna() & ~table["answer"].isin(["", "None"])]
    table = table.assign(
        key=table["answer"].map({answer: normalise(answer) for answer in table["answer"].unique()})
    )
    by_cut = dict(iter(table.groupby("cut")))
    # The authors have no rollouts after the last sentence, and so score it 0.
    return [by_cut.get(cut, table[:0]) for cut in range(len(manifest.trace.sentences))]


def _gain(first: pd.DataFrame, second: pd.DataFrame) -> float:
    return float(first["correct"].mean() - second["correct"].mean()) if len(first) and len(second) else 0.0


def _steps(method: str, cuts: list[pd.DataFrame]) -> dict[str, list[float]]:
    pairs = list(zip(cuts, [*cuts[1:], cuts[0][:0]], strict=True))
    return {
        f"{method}_importance_accuracy": [_gain(after, before) for before, after in pairs],
        f"{method}_importance_kl": [kl(before["key"], after["key"]) for before, after in pairs],
    }


def _of_rollouts(cuts: list[pd.DataFrame], threshold: float) -> dict[str, list[float]]:
    rows = []
    for before, after in pairwise(cuts):
        differs = before["similarity"] < threshold
        different, similar = before[differs], before[~differs]
        rows.append(
            [
                _gain(different, after),
                kl(different["key"], [*after["key"], *similar["key"]]) if len(after) else 0.0,
                len(different) / len(before) if len(before) else 0.0,
                1 - before["replacement"].nunique() / len(before) if len(before) else 0.0,
            ]
        )
    fields = ["counterfactual_importance_accuracy", "counterfactual_importance_kl", *_ORDER[-2:]]
    return {
        "accuracy": [float(before["correct"].mean()) if len(before) else 0.0 for before in cuts],
        **_steps("resampling", cuts),
        **pd.DataFrame([*rows, [0.0] * len(fields)], columns=fields).to_dict("list"),
    }


def _sentences(study: Study) -> pd.DataFrame:
    source, texts = study.read(PUBLISHED_SENTENCES), study.manifest.trace.texts
    table = pd.DataFrame({"chunk": source["text"] if len(source) else texts, "chunk_idx": range(len(texts))})
    label_set = published_label_set(study)
    if label_set is None:
        return table.assign(function_tags=[[] for _ in texts], depends_on=[[] for _ in texts], summary=None)
    came_labelled = label_set.rater == PUBLISHED
    rows = labels(study, label_set, corrected=not came_labelled)
    tags = source["tags"] if came_labelled else [[name] for name in rows["category"].fillna("unknown")]
    return table.assign(
        function_tags=[list(names) for names in tags],
        depends_on=[
            [] if earlier is None else [str(index) for index in earlier] for earlier in rows["depends_on"]
        ],
        summary=rows["summary"],
    )
