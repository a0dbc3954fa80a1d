"""What the white-box numbers mean, in words that the command line and the app share."""

from typing import Any, TypedDict

import pandas as pd

from ...._study import Internals
from ....core.attention import FEWEST_SCORES, top_heads
from ....core.errors import count_of
from ....core.stats import Estimate


class Scoring(TypedDict):
    gap: int
    k: int
    depth_control: bool


MEANINGS = {
    "sentences": "The receiver score is how much later sentences attend to this one in the receiver heads; "
    "recency is what a head that only looked nearby would give. Intervals are over the later sentences.",
    "heads": "Kurtosis is high in a head that attends to a few sentences much more than to the others.",
    "suppression": "The source is hidden from every head, and kl is how far the predictions of the target's "
    "tokens move. The score is log kl, less the mean over that target's sources.",
    "agreement": "Spearman's correlation within traces. Black-box scores enter by size. For one trace n "
    "counts sentences; for several, problems.",
    "layer_ablation": "The effect is the log-probability that the answer loses when the span is ablated at a "
    "layer's input. The control is an equally long span, and the excess is the difference.",
    "head_ablation": "Accuracy on fresh answers with heads silenced. Loss is against the intact model; "
    "excess is what the receivers lose beyond as many random heads of the same layers.",
    "head_patching": "Recovery is the share of the reasoning's effect on the answer that one head carries "
    "into a run without the reasoning.",
    "joint_patching": "The best heads of half the problems, patched together on the other half, against as "
    "many random heads of the same layers.",
    "models": "The model that was looked into need not be the one that wrote the trace.",
}


def estimate(value: float, low: float, high: float) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.3g}" + ("" if pd.isna(low) else f" [{low:.3g}, {high:.3g}]")


def counted(interval: Estimate) -> str:
    return f"{estimate(*interval[:3])} over {count_of(interval.n, 'problem')}"


def for_the_eye(table: pd.DataFrame) -> pd.DataFrame:
    """Each value with its interval in one column, and the text last."""
    shown = {}
    for name in sorted(table.columns, key=lambda name: name == "text"):
        if table[name].dtype.kind != "f":
            shown[name] = table[name]
        elif not name.endswith(("_low", "_high")):
            bounds = table.reindex(columns=[f"{name}_low", f"{name}_high"]).to_numpy()
            shown[name] = [estimate(value, *pair) for value, pair in zip(table[name], bounds, strict=True)]
    hidden = ["heads", *["group"] * (table.get("group", pd.Series()).nunique() < 2)]
    # Experiments with as many heads differ in their heads, seed, precision or token limit.
    if "experiment" in table and table["experiment"].nunique() == table["k"].nunique():
        hidden.append("experiment")
    return pd.DataFrame(shown, index=table.index).drop(columns=hidden, errors="ignore")


def receiver_notices(internals: Internals, scoring: Scoring) -> list[str]:
    gap, heads, lines = scoring["gap"], internals.heads(**scoring), []
    for group in heads["group"].unique():
        options: dict[str, Any] = {"gap": gap, "depth_control": scoring["depth_control"], "group": group}
        lines += [f"{group}:"] * (len(internals.groups) > 1)
        if not (receivers := top_heads(heads, group)):
            lines += [
                f"No head can be scored: a gap of {gap} needs {gap + FEWEST_SCORES} sentences. Lower the gap."
            ]
            continue
        reliability = internals.reliability(**options)
        lines += [
            f"Receiver heads (layer.head): {' '.join(f'{layer}.{head}' for layer, head in receivers)}.",
            f"A recency head's kurtosis would be {counted(internals.recency_kurtosis(**options))}.",
            "One problem cannot show whether other problems would choose the same heads."
            if pd.isna(reliability.value)
            else f"Split-half reliability of the heads' kurtosis: r = {counted(reliability)}.",
        ]
    return lines


def stated_notices(layers: pd.DataFrame) -> list[str]:
    if layers.empty or not layers["stated"].any():
        return []
    most = layers.loc[layers["stated"].idxmax()]
    return [
        f"In {most['stated']} of {count_of(most['n'], 'problem')} the reasoning already states the answer, "
        "so an effect may be mere copying."
    ]
