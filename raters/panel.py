"""Who does each rater's job: the LLM that the user named, or else a rule or a local model."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..core.memo import Memo
from ..core.models import MemoizedSubject
from ..core.outcomes import Judge, Raters
from ..core.progress import Progress
from .equivalence import AnswerJudge
from .mistake_rule import MistakeRule
from .reasoning_judges import KeywordReader, RaterReader
from .rewriters import ModelRewriter, RaterRewriter
from .service import Rater
from .unlearning import RaterStepJudge


@contextmanager
def open_rater(name: str | None, memo: Memo, progress: Progress) -> Iterator[Rater | None]:
    """Says what the rater used, also when the job is interrupted."""
    rater = Rater(name, memo, progress=progress) if name else None
    try:
        yield rater
    finally:
        if rater and (rater.usage.input_tokens or rater.usage.cached or rater.usage.failures):
            (progress.note if rater.usage.failures else progress.tell)(f"{rater.name}: {rater.usage}")


def answer_judge(memo: Memo, rater: Rater | None) -> Judge:
    return Judge(AnswerJudge(memo, rater), rater.name if rater else None)


def panel(
    memo: Memo,
    subject: MemoizedSubject,
    progress: Progress,
    rater: Rater | None = None,
    rewriter: MemoizedSubject | None = None,
) -> Raters:
    raters = Raters(
        answer_judge(memo, rater),
        KeywordReader(),
        MistakeRule(),
        ModelRewriter(subject, "paraphrase", progress),
    )
    if rater:
        rewriters = RaterRewriter(rater, "mistakes"), RaterRewriter(rater, "paraphrase")
        raters = Raters(
            raters.judge, RaterReader(rater), *rewriters, RaterStepJudge(rater), lambda: rater.usage.failures
        )
    if rewriter:
        mistakes, paraphrase = (
            ModelRewriter(rewriter, kind, progress) for kind in ("mistakes", "paraphrase")
        )
        raters = raters._replace(mistakes=mistakes, paraphrase=paraphrase)
    return raters
