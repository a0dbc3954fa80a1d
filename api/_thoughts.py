"""`thoughts`."""

from collections.abc import Iterable, Mapping
from functools import partial

from ._study import Study
from ._terminal import reporting
from .core import defaults
from .core.corpus.thoughts import (
    Conditions,
    Search,
    Thoughts,
    embedder_of,
    find_thoughts,
    result_key,
    store_thoughts,
    stored_thoughts,
)
from .core.errors import AnchorlabError, warn
from .core.limits import listed
from .core.memo import Memo
from .core.models import Embedder
from .core.progress import Progress
from .core.study import Location, Studies


def thoughts(
    studies: Studies | Mapping[str, Studies],
    *,
    describe: str | Iterable[str] | None = None,
    namer: str | None = None,
    outcome: str | None = None,
    threshold: float = defaults.THOUGHT_THRESHOLD,
    clusters: int = defaults.CLUSTERS,
    rollouts: int | None = None,
    stored: bool = False,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> Thoughts:
    """Groups sentences and their replacements by meaning across studies, and measures each group's effect.

    `studies` is a folder, a list, or a mapping from each condition's name to either. Without a mapping, the
    conditions are the groups. Thoughts are chosen on half of the problems and measured on the other half.

    `describe` looks for one or more thoughts in your own words instead. `namer` is an LLM rater that names
    those found. A sentence has a thought at a cosine of `threshold`, and at most `clusters` are found.
    `rollouts` uses only so many of each cut, and `outcome` names one that `rate` stored.

    With `stored`, no model is loaded and nothing is computed: it gives what the same call last found, under
    the names it had then, or raises an error if there was none or the studies have changed since.
    """
    search = Search(() if describe is None else listed(describe), threshold, clusters, rollouts)
    if describe is not None and not search.describe:
        raise AnchorlabError("the list of descriptions is empty")
    if namer and (search.describe or stored):
        raise AnchorlabError("a namer is for thoughts that are being found, not for described or stored ones")
    given = studies if isinstance(studies, Mapping) else {"": studies}
    conditions = Conditions({label: Study.all(each) for label, each in given.items()}, outcome)
    if stored:
        found = stored_thoughts(conditions, search, cache)
    else:
        with Memo(cache) as memo, reporting(progress) as reporter:
            key = result_key(conditions, search)  # first, as a study may grow while it is read
            found = _found(conditions, search, namer, memo, reporter)
            store_thoughts(found, key, memo)
    warn(*found.notices())
    return found


def _found(
    conditions: Conditions, search: Search, namer: str | None, memo: Memo, progress: Progress
) -> Thoughts:
    from .raters.endpoints import find_endpoint
    from .raters.panel import open_rater
    from .raters.thoughts import thought_names

    if namer:  # it is first asked after all the embedding
        find_endpoint(namer).key()
    embedder = Embedder(memo, embedder_of(conditions), Progress(progress.stop))
    with open_rater(namer, memo, progress) as rater:
        naming = partial(thought_names, rater) if rater else None
        return find_thoughts(conditions, search, embedder, progress, naming)
