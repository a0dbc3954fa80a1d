"""`audit`."""

from ._study import Study
from .core.labels import Audit, audit_labels
from .core.study import Location


def audit(study: Location, first: str, second: str) -> Audit:
    """Compares two raters' labels over a study, or over a folder of studies.

    Besides a rater's name there are "published", for labels that came with an import, and "corrected",
    for the labels in force with the user's corrections. The result has three tables: `summary`,
    `confusion` and `differences`.
    """
    return audit_labels(Study.all(study), first, second)
