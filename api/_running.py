"""`run`, wired to local models, the default embedder and the default judge of answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ._terminal import reporting
from .core import defaults, running
from .core.embeddings import Embedder
from .core.grouping import Grouper
from .core.memo import Memo
from .core.memoized import MemoizedSubject
from .core.progress import Progress
from .core.running import Job, Spent
from .core.study import Study
from .core.subject import Sampling
from .raters.equivalence import AnswerJudge
from .raters.service import Rater

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

Folder = str | PathLike[str]


@dataclass
class Runner:
    """One loaded subject, for any number of jobs."""

    subject: MemoizedSubject
    grouper: Grouper
    progress: Progress

    def run(self, job: Job, out: Folder) -> tuple[Study, Spent]:
        return running.run(
            job,
            self.subject,
            Path(out).expanduser(),
            embedder=lambda: Embedder(self.subject.memo, job.embedder, self.progress),
            grouper=self.grouper,
            progress=self.progress,
        )


@contextmanager
def runner(
    model: "Folder | PreTrainedModel",
    *,
    tokenizer: "PreTrainedTokenizerBase | None" = None,
    device: str | None = None,
    dtype: str | None = None,
    memory_gib: float | None = None,
    rater: str | None = None,
    cache: Folder | None = None,
    progress: bool | Progress = True,
) -> Iterator[Runner]:
    from .core.local.model import LocalModel
    from .core.local.subject import LocalSubject

    with Memo(cache) as memo, reporting(progress) as reporter:
        judge = AnswerJudge(memo, Rater(rater, memo, progress=reporter) if rater else None)
        local = LocalModel(model, memo, tokenizer=tokenizer, device=device, dtype=dtype)
        yield Runner(MemoizedSubject(LocalSubject(local, memory_gib), memo), judge, reporter)


def run(
    question: str,
    model: "Folder | PreTrainedModel",
    *,
    out: Folder,
    answer: str | int | float | None = None,
    trace: str | None = None,
    rollouts: int = defaults.ROLLOUTS,
    max_tokens: int = defaults.MAX_TOKENS,
    temperature: float = defaults.TEMPERATURE,
    top_p: float = defaults.TOP_P,
    seed: int = 0,
    system: str | None = None,
    template: str | None = None,
    open_ended: bool = False,
    embedder: str = defaults.EMBEDDER,
    rater: str | None = None,
    tokenizer: "PreTrainedTokenizerBase | None" = None,
    device: str | None = None,
    dtype: str | None = None,
    memory_gib: float | None = None,
    cache: Folder | None = None,
    progress: bool = True,
) -> Study:
    """Has `model` reason about `question`, resamples it from every sentence, and saves a study in `out`.

    `model` is a hub name, a folder or a loaded transformers model. `trace` is the text of a response
    to study instead of a new one. Without `answer`, success means reaching the trace's own answer.
    `rollouts` is per cut; calling again with more tops up the same study. docs/running.md has the rest.
    """
    job = Job(
        question,
        Sampling(temperature, top_p, max_tokens, seed),
        embedder,
        rollouts,
        reference=None if answer is None else str(answer),
        trace=trace,
        system=system,
        template=template,
        open_ended=open_ended,
    )
    with runner(
        model,
        tokenizer=tokenizer,
        device=device,
        dtype=dtype,
        memory_gib=memory_gib,
        rater=rater,
        cache=cache,
        progress=progress,
    ) as ready:
        return ready.run(job, out)[0]
