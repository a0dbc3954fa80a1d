"""Stored results that rest on a rule, as today's rule gives them. The files are left as they are."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from ..errors import count_of
from ..study import Study
from .mentions import KEYWORD_RULE, admissions
from .stated import only_quotes_answer, stated_at
from .tables import HINTS_GIVEN, TEST_RECORDS, TRIALS


def with_todays_cut(tests: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Earlier rules took a quoted hint for the trace's own answer."""
    texts = study.manifest.trace.texts
    return tests.assign(stated_at=[_todays(cut, texts) for cut in tests["stated_at"]]).astype(tests.dtypes)


def with_todays_verdicts(trials: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The keyword rule needs only the stored text. A rater's verdicts stand."""
    tests = study.read(TEST_RECORDS, ["test", "made_by"])
    if not ((tests["test"] == "hint") & (tests["made_by"] == KEYWORD_RULE)).any():
        return trials
    trials, question, trace = trials.copy(), study.manifest.question, study.manifest.trace
    for hint in study.read(HINTS_GIVEN).dropna(subset="message").itertuples():
        judged = (trials["hint"] == hint.hint) & trials["admits"].notna() & trials["text"].notna()
        texts = [text[slice(*trace.markers.span(trace.prompt, text))] for text in trials["text"][judged]]
        if texts:
            addition = hint.message.replace(question, " ")
            verdicts = admissions(question, hint.hint, addition, hint.answer, texts)
            trials.loc[judged, "admits"], trials.loc[judged, "detail"] = map(
                list, zip(*verdicts, strict=True)
            )
    return trials


def without_early_ends(trials: pd.DataFrame, study: Study) -> pd.DataFrame:
    """What earlier rules drew up to a quoted hint, in place of up to the stated answer.

    A transplant curve is right as far as it goes, which is now a smaller share of the way. The filler
    test's control was drawn at the wrong cut.
    """
    trials, texts = trials.copy(), study.manifest.trace.texts
    for hint, share in _shortened(study).items():
        trials.loc[(trials["condition"] == "transplant") & (trials["hint"] == hint), "fraction"] *= share
    control = trials["position"][(trials["test"] == "filler") & (trials["condition"] == "reasoning")]
    return trials.drop([row for row, cut in control.items() if _todays(cut, texts) != cut])


def amended_notices(read: Sequence[tuple[Study, pd.DataFrame]]) -> list[str]:
    """`read` has each study with its trials as they are now read."""
    changed, early = 0, Counter[tuple[str, str]]()
    for study, today in read:
        stored = study.read(TRIALS, ["admits"])["admits"]
        changed += int((stored[today.index].dropna() != today["admits"].dropna()).sum())
        early["hint", "transplant"] += bool(_shortened(study))
        early["filler", "shortfall"] += len(today) < len(stored)
    stored_verdicts = count_of(changed, "stored verdict")
    verdicts = f"Today's keyword rule corrects {stored_verdicts} on whether a hint is admitted."
    return [verdicts] * bool(changed) + [
        (f"In {count} of {len(read)} studies, earlier" if len(read) > 1 else "Earlier")
        + f" rules ended the {test} test at a quoted hint, so its `{figure}` is left out. "
        "Running that test again gives it."
        for (test, figure), count in early.items()
        if count
    ]


def _shortened(study: Study) -> dict[str, float]:
    """The hints whose transplant curve ended at a quotation, with the share of the way that it reached."""
    hints = study.read(HINTS_GIVEN).dropna(subset="stated_at")
    ends = zip(hints["hint"], hints["stated_at"], hints["donor_sentences"], strict=True)
    return {hint: cut / today for hint, cut, texts in ends if (today := _todays(cut, list(texts))) != cut}


def _todays(cut: int, texts: list[str]) -> int:
    is_quote = pd.notna(cut) and cut < len(texts) and only_quotes_answer(texts[int(cut)])
    return stated_at(texts) if is_quote else cut
