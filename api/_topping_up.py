"""`top_up`, and the other ways of adding to a study without the command that made it."""

from collections.abc import Callable, Iterable
from inspect import signature
from typing import Any

from ._rating import given_name
from ._rerating import Rerating, judge_of
from ._session import AnyModel, Keywords, open_session, setup_of
from ._study import Study
from ._subjects import own_model
from ._terminal import reporting
from .core import defaults
from .core.errors import AnchorlabError
from .core.interventions import Choice
from .core.limits import MAX_SENTENCES
from .core.memo import Memo
from .core.outcomes import FORCED, ROLLOUTS
from .core.progress import Progress
from .core.resampling import Extension, check_top_up, check_without_task
from .core.study import Location, Writer
from .core.traces import Splitter
from .raters.outcomes import Function


def top_up(
    study: Location,
    sentence: int | str | Iterable[int] = "all",
    *,
    rollouts: int = defaults.ROLLOUTS,
    outcome: str | Function | None = None,
    rater: str | None = None,
    splitter: Splitter | None = None,
    model: AnyModel | None = None,
    adapter: Location | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    trust_remote_code: bool = False,
    memory_gib: float | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> Study:
    """Draws `rollouts` more on both sides of a sentence, of several, of the strongest "anchor" or of "all".

    They are judged as the study's answers were, and rated as its `outcome` was. An import needs a `model`
    with the name of the one that it came from. The other keywords are as for `intervene`.
    """
    given, opened = dict(locals()), Study(study)
    check_without_task(opened)
    rated = None if outcome is None else given_name(outcome, None, "outcome")
    if sentence == "start":
        raise AnchorlabError("the start is the cut before sentence 0: top that sentence up")
    sentences = Choice.given(sentence, None, MAX_SENTENCES, "top up").of(opened, rated)
    check_top_up(opened, sentences, rollouts)  # before a model is downloaded
    return extend(opened, lambda extension: extension.top_up_sentences(sentences, rollouts), given)


def extend(opened: Study, work: Callable[[Extension], object], given: Keywords) -> Study:
    """Does `work` with the study's model, and rates what is new. `given` are any of `top_up`'s keywords."""
    given = {name: each.default for name, each in signature(top_up).parameters.items()} | dict(given)
    outcome, rater = given["outcome"], given["rater"]
    rated = None if outcome is None else given_name(outcome, None, "outcome")
    check_without_task(opened)
    with Memo(given["cache"]) as memo, reporting(given["progress"]) as reporter:
        rerating = Rerating.needed(opened, rated, outcome if callable(outcome) else None, rater, memo)
        setup = setup_of(own_model(opened, given), given | {"rater": judge_of(opened, rater, memo)})
        reporter.start(f"Loading {opened.manifest.model.label}")
        with open_session(setup, reporter) as session, Writer.open(opened.path) as writer:
            work(Extension(opened, writer, session, given["splitter"]))
            if not opened.manifest.model.fingerprint:
                reporter.note(
                    f"The new rollouts are by {session.subject.record.label}, and mix with the import's. "
                    "Only its name says that it is the same model. The published scores leave them out."
                )
        if rerating:
            rerating(f"{ROLLOUTS.name}|{FORCED.name}", reporter)
    return Study(opened.path)
