"""From the rows of interventions, with a `problem` column, to effects with intervals."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..stats import columns, mean, named, share, share_difference, t_intervals


def _table(rows: Iterable[dict[str, Any]], *names: str) -> pd.DataFrame:
    """Keeps its columns when empty. A name that ends in ± has an interval."""
    parts = [[n[:-1], f"{n[:-1]}_low", f"{n[:-1]}_high"] if n.endswith("±") else [n] for n in names]
    return pd.DataFrame(list(rows), columns=[name for part in parts for name in part])


def per_head(rows: pd.DataFrame, column: str, name: str) -> pd.DataFrame:
    """layer, head, and the mean over problems."""
    by_problem = rows.groupby(["problem", "layer", "head"])[column].mean().unstack(["layer", "head"])
    heads = by_problem.columns.to_frame(index=False)
    table = pd.concat([heads, named(name, t_intervals(by_problem))], axis=1).rename(
        columns={f"{name}_n": "n"}
    )
    return table.sort_values([name, "layer", "head"], ascending=[False, True, True], ignore_index=True)


def layer_effects(rows: pd.DataFrame) -> pd.DataFrame:
    """`effect` is the log-probability that the answer loses, so positive means that the span helps."""
    rows = rows.assign(effect=rows["log_prob"] - rows["log_prob_ablated"], control=rows["span"] != "ablated")

    def summary(key: tuple[Any, ...], group: pd.DataFrame) -> dict[str, Any]:
        own, control = group[~group["control"]].set_index("study"), group[group["control"]]
        excess = own["effect"] - control.groupby("study")["effect"].mean()
        effect, flips = mean(own["effect"], own["problem"]), share(control["flipped"], control["problem"])
        control_effect = mean(control["effect"], control["problem"])
        return (
            dict(zip(["mode", "sentence", "layer"], key, strict=True))
            | columns("effect", effect)
            | columns("control", control_effect)
            | columns("excess", mean(excess, own["problem"]))
            | columns("flips", share(own["flipped"], own["problem"]))
            | columns("control_flips", flips)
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

    def summaries() -> Iterable[dict[str, Any]]:
        for experiment, group in rows.groupby("experiment"):
            conditions = dict(iter(group.groupby("condition")))
            hits = {name: part.set_index("problem")["correct"] for name, part in conditions.items()}
            receivers = _heads(conditions["receivers"])
            for name in ("none", "random", "receivers"):
                part = conditions[name]
                accuracy = share(part["correct"], part["problem"])
                row = {"experiment": experiment, "k": len(receivers), "condition": name, "n": accuracy.n}
                row |= columns("accuracy", accuracy) | {
                    "rollouts": len(part),
                    "no_answer": part["answer"].isna().sum(),
                }
                if name != "none":
                    row |= columns("loss", share_difference(hits["none"], hits[name]))
                if name == "receivers":
                    row |= columns("excess", share_difference(hits["random"], hits[name])) | {
                        "heads": receivers
                    }
                yield row

    names = (
        "experiment",
        "k",
        "condition",
        "accuracy±",
        "loss±",
        "excess±",
        "n",
        "rollouts",
        "no_answer",
        "heads",
    )
    return _table(summaries(), *names).sort_values("k", kind="stable", ignore_index=True)


def joint_patching(rows: pd.DataFrame) -> pd.DataFrame:
    def summaries() -> Iterable[dict[str, Any]]:
        for experiment, group in rows.groupby("experiment"):
            by_problem = group.groupby(["problem", "condition"])["recovery"].mean().unstack()
            problems, best = by_problem.index.to_series(), _heads(group[group["condition"] == "best"])
            yield (
                {"experiment": experiment, "k": len(best), "n": len(problems), "heads": best}
                | columns("recovery", mean(by_problem["best"], problems))
                | columns("random", mean(by_problem["random"], problems))
                | columns("excess", mean(by_problem["best"] - by_problem["random"], problems))
            )

    table = _table(summaries(), "experiment", "k", "recovery±", "random±", "excess±", "n", "heads")
    return table.sort_values("k", kind="stable", ignore_index=True)
