"""What the numbers mean, in words that the command line and the app share."""

import pandas as pd

from ..._study import Study, notices
from ...core.outcomes import Evidence, outcome_in_force

DOUBTFUL = "rests on cut-off rollouts"
HELP = {
    "smoothed": "Resampling importance, estimated from the whole trace: the one to read with few rollouts.",
    "resampling": "Rollouts that start after the sentence, against rollouts that start before it.",
    "counterfactual": (
        "Rollouts that start after the sentence, against those that said something else in its place."
    ),
    "forced": "Answers forced right after the sentence, against answers forced right before it.",
    "counterfactual_plus": (
        "Rollouts that start after the sentence, against those in which it never comes back."
    ),
    "accuracy": "The change in accuracy: positive if the sentence helps, negative if it harms.",
    "distance": "The share of answers that would have to change: 0 for the same mix, 1 for none in common.",
    "kl": (
        "KL divergence of the answers, in nats. It is biased upward and has no "
        "interval: compare it with the noise floor."
    ),
    "anchor": (
        "Accuracy changes here, allowing for how many sentences were tested. Under 5% of "
        "traces in which nothing matters get one."
    ),
    "beyond noise": (
        "Beyond what chance gives, if this were the only sentence tested. One in "
        "twenty idle sentences gets this far."
    ),
    "little or no effect": "The whole 95% interval lies within 0.2 of zero.",
    "not enough evidence": "Within the noise, but the effect could be large. More rollouts would tell.",
    DOUBTFUL: "Counted otherwise, the rollouts that were cut off or gave no answer could change this.",
    "not measured": "One side has no rollouts, or there is no outcome to count.",
    "published": "As the source published it. Without its rollouts there is no interval.",
    "noise floor": (
        "Shuffling the rollouts between the two sides gives more than this at most 5% of the time."
    ),
    "similarity": (
        "Cosine between the replacement and the sentence. Below the threshold, it counts as different."
    ),
    "resilience": (
        "In how many rounds of resampling the sentence's content is expected "
        "to come back before it stays away."
    ),
}
LINK_HELP = {
    "resampling": (
        "How much likelier the later sentence's content is in rollouts that start "
        "after the earlier one than before it."
    ),
    "suppression": (
        "Log KL of the later sentence's predictions when attention to the earlier one is "
        "masked, less its mean over all earlier ones."
    ),
    "labels": (
        "The earlier sentences that the labeller said a sentence depends on: a judgement, not a measurement."
    ),
}


def estimate(value: float, low: float, high: float, sign: str = "+") -> str:
    if pd.isna(value):
        return "-"
    return f"{value:{sign}.2f}" + ("" if pd.isna(low) else f" [{low:{sign}.2f}, {high:{sign}.2f}]")


def verdict(table: pd.DataFrame, published: bool) -> str:
    if published:
        return (
            "These are the source's published scores. Without rollouts, there "
            "are no intervals or anchor verdicts."
        )
    anchors = table.index[table["anchor"].fillna(False)].tolist()
    if anchors:
        listed = ", ".join(map(str, anchors))
        said = f"Sentence {listed} is an anchor" if len(anchors) == 1 else f"Sentences {listed} are anchors"
        return f"{said}, though that {DOUBTFUL}." if table["rests_on_cut_off"][anchors].any() else f"{said}."
    if table["rests_on_cut_off"].any():
        return f"No sentence stands out from the noise, though that {DOUBTFUL}."
    if table["anchor"].notna().any():
        return "No sentence stands out from the noise. More rollouts would show smaller effects."
    return "Anchors cannot be judged without rollouts and an outcome to count."


def success(study: Study, outcome: str | None) -> str:
    """What a score is a change in the share of."""
    manifest = study.manifest
    if outcome := outcome_in_force(study, outcome):
        return f"rollouts rated yes on “{outcome}”"
    if "contains_blackmail" in manifest.source:
        return "rollouts that the source rated as blackmail"
    if manifest.target is None:
        return "rollouts with an outcome, of which this study has none yet"
    whose = "the trace's own answer" if manifest.reference is None else "the reference answer"
    return f"rollouts that reach {whose}, {manifest.target}"


def captions(study: Study, evidence: Evidence) -> list[str]:
    counted = f"Accuracy is the share of {success(study, evidence.outcome)}."
    return [f"{counted} Positive means that the sentence helps.", *notices(study, evidence)]
