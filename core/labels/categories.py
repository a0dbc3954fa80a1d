"""A study's sentence labels. It keeps one set per rater and taxonomy, and the newest is in force.

`labels` has a row for each rater, taxonomy and sentence `index`. An LLM also gives `depends_on` and a
`summary`, and a failed call leaves an `error` and no category. `categories` has each category's description.
"""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from ..errors import AnchorlabError
from ..study import Study, Table, Writer, corrections, with_earlier

PAPER_TAXONOMY = "reasoning"
PAPER_CATEGORIES = (
    *("problem_setup", "plan_generation", "fact_retrieval", "active_computation"),
    *("uncertainty_management", "result_consolidation", "self_checking", "final_answer_emission"),
)
PUBLISHED = "published"  # the rater of labels that came with an import

LABELS = Table("labels", "index:int rater taxonomy category depends_on:[int] summary error")
CATEGORIES = Table("categories", "taxonomy category description")


class LabelSet(NamedTuple):
    rater: str
    taxonomy: str

    def __str__(self) -> str:
        return self.rater if self.taxonomy == PAPER_TAXONOMY else f"{self.rater} ({self.taxonomy})"


def label_sets(study: Study) -> list[LabelSet]:
    """Oldest first."""
    table = study.read(LABELS, ["rater", "taxonomy"]).drop_duplicates()
    return [LabelSet(*row) for row in table.itertuples(index=False)]


def find_label_set(study: Study, name: str | None = None) -> LabelSet | None:
    """The newest set of that name or rater; without a name, the newest of all, if there is one."""
    sets = label_sets(study)[::-1]
    if name is None:
        return next(iter(sets), None)
    for found in [
        *(held for held in sets if str(held) == name),
        *(held for held in sets if held.rater == name),
    ]:
        return found
    held = f"it has {', '.join(map(str, sets))}" if sets else "it has none"
    raise AnchorlabError(f"{study.path} has no labels by {name!r}: {held}")


def published_label_set(study: Study) -> LabelSet | None:
    """The labels that came with an import, or else those in force."""
    return next((held for held in label_sets(study) if held.rater == PUBLISHED), find_label_set(study))


def labels(study: Study, label_set: LabelSet, *, corrected: bool = True) -> pd.DataFrame:
    """One row per sentence. `corrected` is also the column that marks the user's own labels."""
    table = study.read(LABELS)
    table = table[_in_set(table, label_set)].sort_values("index").reset_index(drop=True)
    own = (
        table["index"].astype("str").map(corrections(study, "label", label_set.taxonomy) if corrected else {})
    )
    return table.assign(category=own.astype("str").fillna(table["category"]), corrected=own.notna())


def categories(study: Study, label_set: LabelSet | None, *, corrected: bool = True) -> "pd.Series[str]":
    if label_set is None:
        return pd.Series([None] * len(study.manifest.trace.sentences), dtype="str")
    return labels(study, label_set, corrected=corrected)["category"]


def category_names(study: Study, taxonomy: str) -> list[str]:
    """In the taxonomy's order, and then any others that the labels use."""
    listed, used = study.read(CATEGORIES), study.read(LABELS, ["taxonomy", "category"])
    names = [*PAPER_CATEGORIES] * (taxonomy == PAPER_TAXONOMY)
    for table in (listed, used):
        names += table.loc[table["taxonomy"] == taxonomy, "category"].dropna().tolist()
    return list(dict.fromkeys(names))


def store_labels(
    study: Study, writer: Writer, label_set: LabelSet, rows: pd.DataFrame, descriptions: Mapping[str, str]
) -> None:
    with writer.together():
        if descriptions:
            held = study.read(CATEGORIES)
            new = pd.DataFrame({"category": list(descriptions), "description": list(descriptions.values())})
            others = held[held["taxonomy"] != label_set.taxonomy]
            writer.write_parts(CATEGORIES, [others, new.assign(taxonomy=label_set.taxonomy)])
        held = study.read(LABELS)
        earlier = held[_in_set(held, label_set)]
        rows = with_earlier(rows, earlier, ["index"], "category", "depends_on", "summary", "error")
        parts = [held[~_in_set(held, label_set)], rows.assign(**label_set._asdict())]
        # A set with failed calls is kept, but does not displace the labels in force.
        failed = "error" in rows and rows["error"].notna().any()
        was_in_force = label_set == find_label_set(study)
        writer.write_parts(LABELS, parts[::-1] if failed and not was_in_force else parts)


def _in_set(table: pd.DataFrame, label_set: LabelSet) -> "pd.Series[bool]":
    return (table["rater"] == label_set.rater) & (table["taxonomy"] == label_set.taxonomy)
