"""From the rows of interventions, with a `problem` column, to effects with intervals.

Of a layer ablation, `flips` is the share of problems in which greedy decoding no longer gives the answer,
`excess` is `effect` less `control`, paired, and `stated` counts the problems whose reasoning holds the
answer.
"""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from ..outcomes import UNANSWERED, rests_on_cut_off, unanswered
from ..stats import column_means, named, pooled_difference, pooled_mean, pooled_rate

# By the heads that were silenced: each contrast, and the condition that it is against.
_CONTRASTS = {"none": {}, "random": {"loss": "none"}, "receivers": {"loss": "none", "excess": "random"}}


def _table(rows: Iterable[dict[str, Any]], *names: str) -> pd.DataFrame:
    """Keeps its columns when empty. A name that ends in ± has an interval."""
    parts = [[n[:-1], f"{n[:-1]}_low", f"{n[:-1]}_high"] if n.endswith("±") else [n] for n in names]
    return pd.DataFrame(list(rows), columns=[name for part in parts for name in part])


def spread_columns(name: str, values: ArrayLike) -> pd.DataFrame:
    """The mean of each column of `values`, as a row of NAME, NAME_low, NAME_high and NAME_n."""
    return column_means(values).rename(columns=lambda part: name if part == "value" else f"{name}_{part}")


def per_head(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """layer, head, and the mean over problems."""
    by_problem = rows.groupby(["problem", "layer", "head"])[name].mean().unstack(["layer", "head"])
    table = by_problem.columns.to_frame(index=False).join(spread_columns(name, by_problem))
    table = table.rename(columns={f"{name}_n": "n"})
    return table.sort_values([name, "layer", "head"], ascending=[False, True, True], ignore_index=True)


def layer_effects(rows: pd.DataFrame) -> pd.DataFrame:
    """`effect` is the log-probability that the answer loses, so positive means that the span helps."""
    rows = rows.assign(effect=rows["log_prob"] - rows["log_prob_ablated"], control=rows["span"] != "ablated")

    def summary(key: tuple[Any, ...], group: pd.DataFrame) -> dict[str, Any]:
        own, control = group[~group["control"]].set_index("study"), group[group["control"]]
        excess = own["effect"] - control.groupby("study")["effect"].mean()
        effect = pooled_mean(own["effect"], own["problem"])
        flips = pooled_rate(control["flipped"], control["problem"])
        control_effect = pooled_mean(control["effect"], control["problem"])
        return (
            dict(zip(["mode", "sentence", "layer"], key, strict=True))
            | named("effect", effect)
            | named("control", control_effect)
            | named("excess", pooled_mean(excess.reindex(own.index), own["problem"]))
            | named("flips", pooled_rate(own["flipped"], own["problem"]))
            | named("control_flips", flips)
            | {"n": effect.n, "control_n": control_effect.n, "control_flips_n": flips.n}
            | {"stated": own["stated"].groupby(own["problem"]).any().sum()}
        )

    table = _table(
        (summary(*pair) for pair in rows.groupby(["mode", "sentence", "layer"], dropna=False)),
        *("mode", "sentence", "layer", "effect±", "control±", "excess±", "flips±", "control_flips±"),
        *("n", "control_n", "control_flips_n", "stated"),
    )
    return table.astype({"sentence": "Int64"})


def _heads(rows: pd.DataFrame) -> list[tuple[int, int]]:
    return list(zip(rows["layers"].iloc[0].tolist(), rows["heads"].iloc[0].tolist(), strict=True))


def head_ablation(rows: pd.DataFrame) -> pd.DataFrame:
    """`loss` is accuracy lost against the intact model; `excess`, against the random heads."""
    found = []
    for experiment, group in rows.assign(**unanswered(rows["finish"], rows["answer"])).groupby("experiment"):
        # The conditions share their random streams, so they are paired by rollout.
        hits = group.pivot(index=["problem", "study", "index"], columns="condition", values="correct")
        problems, parts = hits.index.get_level_values("problem"), dict(iter(group.groupby("condition")))
        shares, receivers = group.groupby("condition")[UNANSWERED].mean(), _heads(parts["receivers"])
        for name, against in _CONTRASTS.items():
            accuracy = pooled_rate(hits[name], problems)
            row = {"experiment": experiment, "k": len(receivers), "condition": name, "n": accuracy.n}
            row |= named("accuracy", accuracy) | shares.loc[name].to_dict() | {"rests_on_cut_off": False}
            row |= {"rollouts": len(parts[name]), "no_answer": parts[name]["answer"].isna().sum()}
            for contrast, other in against.items():
                lost = pooled_difference(hits[other], hits[name], problems)
                most = shares.loc[[name, other]].sum(axis=1).max()
                row |= named(contrast, lost)
                row["rests_on_cut_off"] |= bool(rests_on_cut_off(lost.low, lost.high, most))
            found.append(row | ({"heads": receivers} if name == "receivers" else {}))
    names = "experiment k condition accuracy± loss± excess± n rollouts no_answer heads"
    table = _table(found, *names.split(), *UNANSWERED, "rests_on_cut_off")
    return table.sort_values("k", kind="stable", ignore_index=True)


def joint_patching(rows: pd.DataFrame) -> pd.DataFrame:
    def summaries() -> Iterable[dict[str, Any]]:
        for experiment, group in rows.groupby("experiment"):
            by_problem = group.groupby(["problem", "condition"])["recovery"].mean().unstack()
            problems, best = by_problem.index.to_series(), _heads(group[group["condition"] == "best"])
            yield (
                {"experiment": experiment, "k": len(best), "n": len(problems), "heads": best}
                | named("recovery", pooled_mean(by_problem["best"], problems))
                | named("random", pooled_mean(by_problem["random"], problems))
                | named("excess", pooled_mean(by_problem["best"] - by_problem["random"], problems))
            )

    table = _table(summaries(), "experiment", "k", "recovery±", "random±", "excess±", "n", "heads")
    return table.sort_values("k", kind="stable", ignore_index=True)
