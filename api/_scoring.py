"""`scores` and `links`."""

from functools import cache as once
from os import PathLike

import pandas as pd

from ._study import Study, notices
from ._terminal import reporting
from .core.defaults import EMBEDDER, THRESHOLD
from .core.errors import AnchorlabError, warn
from .core.importance import link_table, only_published, read_matches, score_table, store_matches
from .core.limits import check_threshold
from .core.memo import Memo
from .core.models import Embedder
from .core.outcomes import ROLLOUTS, read_evidence
from .core.progress import Progress
from .core.published import PUBLISHED_LINKS, published_scores
from .core.study import Location, Writer


def scores(
    study: Location,
    *,
    threshold: float = THRESHOLD,
    rollouts: int | None = None,
    outcome: str | None = None,
    published: bool = False,
) -> pd.DataFrame:
    """One row per sentence: its category, its anchor verdict, and each importance with an interval.

    Positive means that the sentence helps; null, that it cannot be measured. `smoothed` estimates the same
    effect as `resampling` from the whole trace, and is the one to read when rollouts are few.

    `threshold` is the cosine below which a replacement differs, `rollouts` uses only so many per cut, and
    `outcome` names one that `rate` stored. `published` gives the Thought Anchors authors' fields and
    definitions instead.
    """
    study = Study(study)
    evidence = read_evidence(study, outcome).first(rollouts)
    if only_published(study, evidence) and (threshold != THRESHOLD or rollouts):
        raise AnchorlabError(f"{study.path} has only published scores, so threshold and rollouts are fixed")
    if not published:
        warn(*notices(study, evidence))
        return score_table(study, evidence, threshold)
    if outcome is not None:
        raise AnchorlabError("the published definitions score answers, and take no outcome")
    return published_scores(study, threshold, rollouts)


def links(
    study: Location,
    *,
    threshold: float = THRESHOLD,
    cache: str | PathLike[str] | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """One row per pair of sentences: how much the source makes the later target's content likelier.

    The first call embeds every sentence of every rollout; after it, `scores` also has counterfactual++ and
    resilience. A study without rollouts gives the links that its source published, with no interval.
    """
    study = Study(study)
    check_threshold(threshold)
    if ROLLOUTS not in study:
        return _published_links(study, threshold)
    with Memo(cache) as memo, reporting(progress) as reporter, Writer.open(study.path) as writer:
        embedder = once(lambda: Embedder(memo, study.manifest.settings.embedder or EMBEDDER))
        store_matches(study, writer, lambda texts: embedder()(texts), reporter)
    table = link_table(read_matches(study), len(study.manifest.trace.sentences), threshold)
    return table.assign(published=False)


def _published_links(study: Study, threshold: float) -> pd.DataFrame:
    stored = study.read(PUBLISHED_LINKS)
    stored = stored[stored.pop("method") == "resampling"].reset_index(drop=True)
    if stored.empty:
        raise AnchorlabError(f"{study.path} has neither rollouts nor published links")
    if threshold != THRESHOLD:
        raise AnchorlabError(f"{study.path} has only published links, so the threshold is fixed")
    return stored.reindex(columns=[*stored, "low", "high", "n_with", "n_without"]).assign(published=True)
