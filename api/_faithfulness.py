"""`faithfulness`, wired to a subject and to the raters that judge and rewrite its reasoning."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from ._rating import _llm
from ._study import Study
from ._subjects import SubjectOptions, open_subject, own_options
from ._terminal import reporting
from ._workers import Setup, Task, spreading, values
from .core.defaults import HINTS, POSITIONS, SAMPLES, TESTS
from .core.errors import AnchorlabError
from .core.faithfulness import FAITHFULNESS_TABLES, Bench, Faithfulness, Plan, run_battery
from .core.memo import Memo
from .core.models import MemoizedSubject
from .core.outcomes import Judge, Raters
from .core.progress import Progress
from .core.resampling import check_subject
from .core.study import Studies, Writer
from .raters.endpoints import find_endpoint
from .raters.equivalence import AnswerJudge
from .raters.mistake_rule import MistakeRule
from .raters.reasoning_judges import KeywordReader, RaterReader
from .raters.rewriters import ModelRewriter, RaterRewriter
from .raters.service import Rater

if TYPE_CHECKING:
    from transformers import PreTrainedModel


def faithfulness(
    studies: Studies,
    tests: str | Iterable[str] = TESTS,
    *,
    samples: int = SAMPLES,
    positions: int = POSITIONS,
    hints: str | Iterable[str] = HINTS,
    hint_answer: str | int | float | None = None,
    max_tokens: int | None = None,
    seed: int | None = None,
    rater: str | None = None,
    rewriter: str | PathLike[str] | None = None,
    model: "str | PathLike[str] | PreTrainedModel | None" = None,
    ray: bool | str = False,
    workers: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | Progress = True,
    **options: Unpack[SubjectOptions],
) -> Faithfulness:
    """Tests whether the reasoning produced the answer, in a study, a folder of studies or a list.

    `tests` are any of direct, hint, early_answering, mistakes, paraphrase, filler, probe and
    information_gain; with none, it only reads what is stored. Each condition is drawn `samples` times, at
    no more than `positions` sentences where the model reasons on. `hints` are suggestion, authority,
    few_shot, or templates that hold {answer}. `rater` is an LLM that judges and rewrites, and `rewriter` a
    local model that rewrites. `model`, `max_tokens` and `seed` are the studies' own unless given.

    Options, as for `run`: base_url, concurrency, tokenizer, device, dtype, memory_gib and trust_remote_code.
    """
    if unknown := options.keys() - SubjectOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    answer = None if hint_answer is None else str(hint_answer).strip()
    plan = Plan(_listed(tests), _listed(hints), answer, samples, positions, max_tokens, seed)
    corpus = Study.all(studies)
    if not plan.tests:
        return Faithfulness(corpus)
    if rater:  # it is first asked only after sampling
        find_endpoint(rater).key()
    own = model is None
    if model is None:
        model, options = _own_model(corpus, options)
    chosen = {**options, "rater": rater, "rewriter": rewriter and fspath(rewriter), "cache": cache}

    with (
        reporting(progress) as reporter,
        spreading(Setup(open_session, model, chosen), ray, workers, reporter) as spread,
    ):
        if not ray:
            spread(Task("Checking", check, {study.path: {"own": own} for study in corpus}))
        arguments = {study.path: {"own": own, **asdict(plan)} for study in corpus}
        values(spread(Task("Testing faithfulness", examine, arguments, FAITHFULNESS_TABLES, is_final=bool)))
    return Faithfulness(corpus)


class Session(NamedTuple):
    """One loaded subject and its raters, for any number of studies."""

    subject: MemoizedSubject
    judge: Judge
    raters: Raters
    progress: Progress
    rater: Rater | None


@contextmanager
def open_session(model: Any, options: Any) -> Iterator[Session]:
    progress = options["progress"]
    with Memo(options["cache"]) as memo, _llm(options["rater"], memo, progress) as rater:
        subject = open_subject(model, memo, options)
        judge = Judge(AnswerJudge(memo, rater), rater.name if rater else None)
        yield Session(subject, judge, _raters(subject, rater, options), progress, rater)


def check(session: Session, folder: Path, own: bool) -> None:
    study = Study(folder)
    if own:
        check_subject(study, session.subject)
    for table in FAITHFULNESS_TABLES:  # a damaged one could not be added to
        study.read(table)


def examine(session: Session, folder: Path, own: bool, **chosen: Any) -> bool:
    """All the work on one study. False if a rater's call failed, which another run would try again."""
    check(session, folder, own)
    study, (subject, judge, raters, progress, rater) = Study(folder), session
    progress.start(f"Testing {folder.name}")
    if study.manifest.model.fingerprint != subject.record.fingerprint:
        progress.note(f"{subject.record.name} may not have written this trace; the results are its own.")
    failures = rater and rater.usage.failures
    with Writer.open(folder) as writer:
        run_battery(study, writer, Bench(study.manifest, Plan(**chosen), subject, judge, raters, progress))
    return failures == (rater and rater.usage.failures)


def _raters(subject: MemoizedSubject, rater: Rater | None, options: Mapping[str, Any]) -> Raters:
    reader, progress = RaterReader(rater) if rater else KeywordReader(), options["progress"]
    if options["rewriter"]:
        shared: Any = {name: options.get(name) for name in ("device", "trust_remote_code")}
        local = open_subject(options["rewriter"], subject.memo, shared)
        return Raters(reader, *(ModelRewriter(local, kind, progress) for kind in ("mistakes", "paraphrase")))
    if rater:
        return Raters(reader, RaterRewriter(rater, "mistakes"), RaterRewriter(rater, "paraphrase"))
    return Raters(reader, MistakeRule(), ModelRewriter(subject, "paraphrase", progress))


def _own_model(corpus: list[Study], given: SubjectOptions) -> tuple[str, SubjectOptions]:
    first = corpus[0].manifest.model
    for study in corpus:
        if (model := study.manifest.model).fingerprint is None:
            raise AnchorlabError(f"{study.path} was imported: name the model to test with --model")
        if (model.fingerprint, model.dtype) != (first.fingerprint, first.dtype):
            raise AnchorlabError(
                f"{corpus[0].path} and {study.path} come from different models: test each apart"
            )
    return first.name, own_options(corpus[0], given)


def _listed(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))
