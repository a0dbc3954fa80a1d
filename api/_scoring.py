"""`scores`, `links` and `audit`."""

from os import PathLike

import pandas as pd

from ._study import Study, over
from ._terminal import reporting
from .core.defaults import THRESHOLD
from .core.errors import AnchorlabError, Unavailable, warn
from .core.importance import link_table, read_matches, store_matches
from .core.labels import Audit, audit_labels
from .core.limits import check_threshold
from .core.memo import Memo
from .core.models import Embedder
from .core.outcomes import ROLLOUTS, outcome_in_force
from .core.progress import Progress
from .core.published import PUBLISHED_LINKS
from .core.resampling import check_sentences
from .core.study import Studies, Writer
from .core.traces import Splitter


def scores(
    study: Studies,
    *,
    threshold: float = THRESHOLD,
    rollouts: int | None = None,
    outcome: str | None = None,
    published: bool = False,
) -> pd.DataFrame:
    """`Study.scores` of a study, or of each in a folder or a list."""
    counted = {}

    def score(one: Study) -> pd.DataFrame:
        table = one.scores(threshold=threshold, rollouts=rollouts, outcome=outcome, published=published)
        counted[str(one.path)] = outcome_in_force(one, outcome)
        return table

    table = over(study, score)
    if len(set(counted.values())) > 1:
        warn(
            "These studies are scored on different outcomes, as the column outcome says; null is the answer."
        )
    return table.assign(outcome=table["study"].map(counted)) if "study" in table else table


def links(
    study: Studies,
    *,
    threshold: float = THRESHOLD,
    splitter: Splitter | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """One row per pair of sentences: how much the source makes the later target's content likelier.

    The first call embeds every sentence of every rollout, and a later one only those of new rollouts.
    After it, `scores` also has counterfactual++ and resilience. A study without rollouts gives the links that
    its source published, with no interval. A study that was cut by a `splitter` of your own needs it again.
    """
    check_threshold(threshold)

    def link(study: Study) -> pd.DataFrame:
        check_sentences(study)
        if ROLLOUTS not in study:
            return _published_links(study, threshold)
        with Memo(cache) as memo, reporting(progress) as reporter, Writer.open(study.path) as writer:
            embedder = Embedder(memo, study.manifest.settings.embedder, Progress(reporter.stop))
            store_matches(study, writer, embedder, reporter, splitter, threshold)
        table = link_table(read_matches(study), len(study.manifest.trace.sentences), threshold)
        return table.assign(published=False)

    return over(study, link)


def audit(study: Studies, first: str, second: str) -> Audit:
    """Compares two raters' labels over a study, or over a folder of studies.

    Besides a rater's name there are "published", for labels that came with an import, and "corrected",
    for the labels in force with the user's corrections. The result has three tables: `summary`,
    `confusion` and `differences`.
    """
    return audit_labels(Study.all(study), first, second)


def _published_links(study: Study, threshold: float) -> pd.DataFrame:
    stored = study.read(PUBLISHED_LINKS)
    stored = stored[stored.pop("method") == "resampling"].reset_index(drop=True)
    if stored.empty:
        raise Unavailable(f"{study.path} has neither rollouts nor published links")
    if threshold != THRESHOLD:
        raise AnchorlabError(f"{study.path} has only published links, so the threshold is fixed")
    return stored.reindex(columns=[*stored, "low", "high", "n_with", "n_without"]).assign(published=True)
