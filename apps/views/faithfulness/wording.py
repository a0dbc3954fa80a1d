"""What the battery's numbers mean, in words that the command line and the app share."""

import pandas as pd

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
