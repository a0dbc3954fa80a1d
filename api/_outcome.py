"""The outcome that a run is given, and rates its rollouts on as they come."""

from collections.abc import Mapping
from dataclasses import dataclass

from ._rating import choose_outcome, outcome_name, rate_new
from ._session import Keywords
from .core.errors import AnchorlabError
from .core.memo import Memo
from .core.progress import Progress
from .core.resampling import Job
from .core.study import Study, Writer
from .raters.endpoints import find_endpoint
from .raters.outcomes import NumberQuestion, Outcome
from .raters.service import Rater

_CHOSEN_BY = ("outcome", "rater", "number", "tool", "arguments", "tag", "label")
_SHOWN = ("include_reasoning", "include_cut_off")
RATE_KEYWORDS = (*_CHOSEN_BY, "name", *_SHOWN)


@dataclass(frozen=True)
class Rating:
    name: str
    outcome: Outcome
    rater: str | None
    shown: tuple[bool, bool]

    def __call__(self, study: Study, writer: Writer, memo: Memo, progress: Progress) -> None:
        llm = Rater(self.rater, memo, progress=progress) if self.rater else None
        rate_new(study, writer, self.name, self.outcome, llm, self.shown, progress)


def job_of(given: Keywords) -> Job:
    return Job.given({**given, "rating": rating_of(given)})


def rating_of(given: Keywords) -> Rating | None:
    """The `outcome` is what `rate` takes as one, or else `rate`'s keywords."""
    if (outcome := given.get("outcome")) is None:
        return None
    keywords = dict(outcome) if isinstance(outcome, Mapping) else {"outcome": outcome}
    if unknown := set(keywords) - set(RATE_KEYWORDS):
        raise AnchorlabError(f"an outcome has no {min(unknown)!r}: it takes {', '.join(RATE_KEYWORDS)}")
    if isinstance(keywords.get("outcome"), str):
        keywords["rater"] = keywords.get("rater") or given.get("rater")
    chosen = choose_outcome(*map(keywords.get, _CHOSEN_BY))  # type: ignore[arg-type]
    if asked := isinstance(chosen, str | NumberQuestion):
        if not keywords["rater"]:
            raise AnchorlabError("an outcome in words needs an LLM to rate it: name one with --rater")
        find_endpoint(keywords["rater"]).key()  # it is first asked only after a round of sampling
    reasoning, cut_off = (bool(keywords.get(name)) for name in _SHOWN)
    name = outcome_name(chosen, keywords.get("name"))
    return Rating(name, chosen, keywords["rater"] if asked else None, (reasoning, cut_off))
