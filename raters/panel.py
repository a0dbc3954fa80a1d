"""Who does each rater's job: the LLM that the user named, or else a rule or a local model."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ..core.memo import Memo
from ..core.models import MemoizedSubject
from ..core.outcomes import Judge, Raters, Rewriter
from ..core.progress import Progress
from .equivalence import AnswerJudge
from .mistake_rule import MistakeRule
from .reasoning_judges import KeywordReader, RaterReader
from .rewriters import Kind, ModelRewriter, RaterRewriter, SubjectMistakes
from .service import Rater
from .thoughts import recognised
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
    def rewriting(kind: Kind) -> Rewriter:
        if rater and not rewriter:
            return RaterRewriter(rater, kind)
        if kind == "mistakes" and not rewriter:
            return MistakeRule()
        return ModelRewriter(rewriter or subject, kind, progress)

    judge, rewriters = answer_judge(memo, rater), (rewriting("mistakes"), rewriting("paraphrase"))
    if rater is None:
        spare = None if rewriter else SubjectMistakes(subject, progress)
        return Raters(judge, KeywordReader(), *rewriters, spare_mistakes=spare)
    judges = RaterStepJudge(rater), partial(recognised, rater, progress)
    return Raters(judge, RaterReader(rater), *rewriters, *judges, lambda: rater.usage.failures)
