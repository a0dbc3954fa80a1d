"""The outcome that a run is given, and rates its rollouts on as they come."""

from collections.abc import Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any

from ._rating import choose_outcome, rated_name
from ._rerating import Rating, Rerating
from ._session import Keywords
from .core.errors import AnchorlabError
from .core.memo import Memo
from .core.outcomes import outcome_names
from .core.resampling import Job
from .core.study import MANIFEST, Study
from .core.traces import Conversation
from .raters.endpoints import find_endpoint
from .raters.outcome_rules import ToolRule
from .raters.outcomes import NumberQuestion

_CHOSEN_BY = ("outcome", "rater", "number", "tool", "arguments", "tag", "label")
_KEYWORDS = (*_CHOSEN_BY, "name", "include_reasoning", "include_cut_off")


def job_of(given: Keywords) -> Job:
    return Job.given({**given, "rating": rating_of(given)})


def check_tool(job: Job) -> None:
    """A misspelt one would otherwise be refused only after the sampling. Not for a task, which has more."""
    if isinstance(job.rating, Rating) and isinstance(job.rating.outcome, ToolRule):
        job.rating.outcome.check_known(job.conversation or Conversation(messages=()))


def rating_of(given: Keywords) -> Rating | None:
    """The `outcome` is what `rate` takes as one, `rate`'s keywords, or the name of one that `out` holds."""
    outcome, rater = given.get("outcome"), given.get("rater")
    keywords: dict[str, Any] = dict(outcome) if isinstance(outcome, Mapping) else {"outcome": outcome}
    if unknown := set(keywords) - set(_KEYWORDS):
        raise AnchorlabError(f"an outcome has no {min(unknown)!r}: it takes {', '.join(_KEYWORDS)}")
    if outcome is None and not given.get("search"):
        return None
    if (
        list(keywords) == ["outcome"]
        and (folder := Path(given["out"]).expanduser()).joinpath(MANIFEST).exists()
    ):
        study, name = Study(folder), keywords["outcome"]
        if name is None or name in outcome_names(study):
            with Memo(given.get("cache")) as memo:
                held = Rerating.needed(study, name, None, rater, memo)
            if held or name in (None, study.manifest.settings.scorer):
                return held.rating if held else None
            raise AnchorlabError(
                f"{name!r} is another score of the task: choose it with --scorer, in a new folder"
            )
    return None if outcome is None else _described(keywords, rater)


def _described(keywords: dict[str, Any], rater: str | None) -> Rating:
    if isinstance(keywords.get("outcome"), str):
        keywords["rater"] = keywords.get("rater") or rater
    chosen = choose_outcome(*itemgetter(*_CHOSEN_BY)(dict.fromkeys(_CHOSEN_BY) | keywords))
    if asked := isinstance(chosen, str | NumberQuestion):
        if not keywords["rater"]:
            raise AnchorlabError("an outcome in words needs an LLM to rate it: name one with --rater")
        find_endpoint(keywords["rater"]).key()  # it is first asked only after a round of sampling
    elif not (callable(chosen) or keywords.get("outcome") is None):
        raise AnchorlabError(f"an outcome is a question or a function, not {type(chosen).__name__}")
    shown = bool(keywords.get("include_reasoning")), bool(keywords.get("include_cut_off"))
    return Rating(
        rated_name(chosen, keywords.get("name")), chosen, keywords["rater"] if asked else None, shown
    )
