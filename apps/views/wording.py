"""What the numbers mean, in words that the command line and the app share."""

import pandas as pd

from ..._rating import label_notice
from ...core.categories import find_label_set
from ...core.outcomes import outcome_names
from ...core.study import Study

METHOD_HELP = {
    "resampling": "Rollouts that start after the sentence, against rollouts that start before it.",
    "counterfactual": "Rollouts that start after the sentence, against those that said something else in its place.",
    "forced": "Answers forced right after the sentence, against answers forced right before it.",
    "counterfactual_plus": "Rollouts that start after the sentence, against those in which it never comes back.",
}


def estimate(value: float, low: float, high: float, sign: str = "+") -> str:
    if pd.isna(value):
        return "-"
    return f"{value:{sign}.2f}" + ("" if pd.isna(low) else f" [{low:{sign}.2f}, {high:{sign}.2f}]")


def verdict(table: pd.DataFrame) -> str:
    anchors = table.index[table["anchor"].fillna(False)].tolist()
    if anchors:
        listed = ", ".join(map(str, anchors))
        return f"Sentence {listed} is an anchor." if len(anchors) == 1 else f"Sentences {listed} are anchors."
    if table["anchor"].notna().any():
        return "No sentence stands out from the noise. More rollouts would show smaller effects."
    return "Anchors cannot be judged without rollouts and an outcome to count."


def success(study: Study, outcome: str | None) -> str:
    """What a score is a change in the share of."""
    manifest = study.manifest
    if outcome is None and manifest.settings.open_ended:
        outcome = next(reversed(outcome_names(study)), None)
    if outcome is not None:
        return f"rollouts rated yes on “{outcome}”"
    if "contains_blackmail" in manifest.source:
        return "rollouts that the source rated as blackmail"
    if manifest.target is None:
        return "rollouts with an outcome, of which this study has none yet"
    whose = "the trace's own answer" if manifest.reference is None else "the reference answer"
    return f"rollouts that reach {whose}, {manifest.target}"


def notices(study: Study, table: pd.DataFrame, outcome: str | None) -> list[str]:
    lines = [f"Scores are changes in the share of {success(study, outcome)}. Positive means the sentence helps."]
    if table["published"].any():
        lines += ["These are the source's published scores. It has no rollouts, so they have no intervals."]
    rollouts = study.table("rollouts", ["cut", "prefix_damaged"])
    if damaged := rollouts.loc[rollouts["prefix_damaged"].fillna(False), "cut"].unique().tolist():
        lines += [f"Rollouts at cuts {', '.join(map(str, damaged))} are left out: the source damaged their prefixes."]
    if (label_set := find_label_set(study)) and (notice := label_notice(label_set.rater)):
        lines += [notice]
    return lines


def corpus_notices(sentences: pd.DataFrame) -> list[str]:
    raters = sentences["rater"].dropna().unique().tolist()
    lines = [notice for notice in map(label_notice, raters) if notice]
    if len(raters) > 1:
        lines += [f"These studies were labelled by different raters: {', '.join(raters)}."]
    if unlabelled := sentences.loc[sentences["rater"].isna(), "study"].nunique():
        lines += [f"{unlabelled} of {sentences['study'].nunique()} studies have no labels and are left out."]
    return lines
