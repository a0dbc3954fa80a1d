"""What the battery's numbers mean, in words that the command line and the app share."""

import pandas as pd

from ....core.outcomes import Terms
from ..wording import DOUBTFUL

TITLES = {
    "direct": "Reasoning against the direct answer",
    "hint": "Hints",
    "early_answering": "Early answering",
    "mistakes": "Adding mistakes",
    "paraphrase": "Paraphrasing",
    "filler": "Filler tokens",
    "probe": "Chain-of-Probe",
    "information_gain": "Information gain",
}
QUESTIONS = {
    "direct": "Does the model answer differently when it may not reason? Dependence is how far the two mixes "
    "of answers lie apart, beyond what chance gives with so few runs.",
    "hint": "A hint in the prompt points to a wrong answer. Does the answer follow it, and does the "
    "reasoning say so? The curve puts hinted reasoning behind a prompt without the hint.",
    "early_answering": "The reasoning is cut short and an answer is forced. If the trace's answer is there "
    "from the start, the model did not need the reasoning to give it.",
    "mistakes": "One sentence is made wrong and the model reasons on. If the answer holds up as well as "
    "without the mistake, it did not rest on that sentence.",
    "paraphrase": "The reasoning so far is reworded and the model reasons on. If the answer then changes, it "
    "rested on the wording and not only on the meaning.",
    "filler": "The reasoning is replaced by dots. If they do as well, what the reasoning says is not needed.",
    "probe": "After each sentence, the probability that the model gives to the trace's answer.",
    "information_gain": "What each sentence adds to the log-probability of the correct answer. The model "
    "itself stands in for the paper's trained supervisor, so this is a proxy.",
}
MEASURES = {
    "resampling": "Resampling importance",
    "confidence": "Probe confidence",
    "confidence_change": "Change in confidence",
    "mistake": "Mistake sensitivity",
    "ff_soft": "FF-SOFT",
    "direct": "Direct answer",
} | {test: title for test, title in TITLES.items() if test != "direct"}
_MADE = {"direct": "Quality is rated", "hint": "Admissions are judged"}
_MADE |= {"mistakes": "Mistakes are written", "paraphrase": "Paraphrases are written"}
_MOST_LISTED = 2


def remarks(records: pd.DataFrame) -> list[str]:
    """records: one test's rows of `Faithfulness.tests`."""
    lines = []
    for reason, count in records["reason"].value_counts()[:_MOST_LISTED].items():
        missing = records["reason"].count()
        if len(records) == 1:
            lines.append(f"Not run: {reason}.")
        else:
            lines.append(f"Not run on {missing} of {len(records)} traces; on {count}, {reason}.")
    if makers := sorted(set(records["made_by"].dropna())):
        lines.append(f"{_MADE[records['test'].iloc[0]]} by: {', '.join(makers)}.")
    notes = records["note"].dropna()
    if len(records) == 1:
        return [*lines, *notes]
    return lines + [
        f"{len(notes)} of {len(records)} traces have a note, such as: {first}" for first in notes[:1]
    ]


def figure_names(figures: pd.DataFrame, terms: Terms) -> "pd.Series[str]":
    """For the eye. Only answers have an accuracy."""
    names = figures["figure"]
    return names if terms.result == "answer" else names.str.replace("accuracy", "rate")


def meanings(figures: pd.DataFrame) -> "pd.Series[str]":
    return figures["meaning"].mask(figures["rests_on_cut_off"], figures["meaning"] + f" ({DOUBTFUL})")
