"""Comparing two sets of labels of the same sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ..errors import AnchorlabError
from ..showing import Shown
from ..stats import agreement_and_kappa, named
from ..study import Study
from .categories import PAPER_CATEGORIES, categories, find_label_set, label_sets

CORRECTED = "corrected"  # names the labels in force together with the user's corrections


@dataclass(frozen=True)
class Audit(Shown):
    """`summary` has n, agreement and Cohen's kappa with 95% intervals, and how many went unlabelled."""

    summary: pd.DataFrame  # one row
    confusion: pd.DataFrame  # first, second, count
    differences: pd.DataFrame  # study, index, text, first, second


def set_names(study: Study) -> list[str]:
    names = [str(label_set) for label_set in label_sets(study)]
    return [*names, CORRECTED] if names else []


def audit_labels(studies: Sequence[Study], first: str, second: str) -> Audit:
    rows = pd.concat(
        pd.DataFrame({"study": str(study.path), "text": study.manifest.trace.texts})
        .assign(first=_categories(study, first), second=_categories(study, second))
        .reset_index()
        for study in studies
    )
    rows = rows.reset_index(drop=True)[["study", "index", "text", "first", "second"]]
    both, (share, kappa) = rows.dropna(), agreement_and_kappa(rows["first"], rows["second"])
    summary = {"first": first, "second": second, "n": share.n}
    summary |= named("agreement", share) | named("kappa", kappa) | {"unlabelled": len(rows) - len(both)}
    used = {*rows["first"], *rows["second"]}
    order = [name for name in PAPER_CATEGORIES if name in used]
    order += sorted({*both["first"], *both["second"]} - set(order))
    cells = pd.MultiIndex.from_product([order, order], names=["first", "second"])
    confusion = both.value_counts(["first", "second"]).reindex(cells, fill_value=0).reset_index()
    differences = both[both["first"] != both["second"]].reset_index(drop=True)
    return Audit(pd.DataFrame([summary]), confusion, differences)


def _categories(study: Study, name: str) -> "pd.Series[str]":
    """A rater is audited on what it said itself, so its labels come without corrections."""
    label_set = find_label_set(study, None if name == CORRECTED else name)
    if label_set is None:
        raise AnchorlabError(f"{study.path} has no labels")
    return categories(study, label_set, corrected=name == CORRECTED)
