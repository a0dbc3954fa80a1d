"""The categories of a trace's sentences."""

from .audit import CORRECTED, Audit, audit_labels, set_names
from .categories import (
    CATEGORIES,
    LABELS,
    PAPER_CATEGORIES,
    PAPER_TAXONOMY,
    PUBLISHED,
    LabelSet,
    categories,
    category_names,
    find_label_set,
    label_sets,
    labels,
    published_label_set,
    store_labels,
)
