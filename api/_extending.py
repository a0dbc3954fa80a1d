"""More rollouts for one sentence, and branches from an edited one: what the explorer's buttons do."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._running import Options, study_runner
from ._study import Study
from .core.defaults import EMBEDDER
from .core.errors import AnchorlabError
from .core.limits import MAX_CHARS, MAX_ROLLOUTS
from .core.models import Embedder
from .core.outcomes import ROLLOUTS, check_judge
from .core.progress import Progress
from .core.resampling import Extension
from .core.study import Writer


@contextmanager
def _extension(study: Study, progress: Progress) -> Iterator[Extension]:
    progress.start(f"Loading {study.manifest.model.name}")
    with study_runner(study, Options(progress=progress)) as ready, Writer.open(study.path) as writer:
        check_judge(study, ready.judge)
        yield Extension(study, writer, ready.subject, ready.judge, progress)


def top_up(study: Study, sentence: int, count: int, progress: Progress) -> None:
    """Draws `count` more at the cuts on both sides of a sentence."""
    _check_count(count)
    with _extension(study, progress) as extension:
        held = study.read(ROLLOUTS, ["cut"])["cut"].value_counts()
        wanted = {
            (cut, index) for cut in (sentence, sentence + 1) for index in range(held.get(cut, 0) + count)
        }
        embedder = Embedder(extension.subject.memo, study.manifest.settings.embedder or EMBEDDER, progress)
        extension.top_up(wanted, embedder)


def branch(study: Study, sentence: int, edit: str, count: int, progress: Progress) -> None:
    _check_count(count)
    if not edit.strip() or len(edit) > MAX_CHARS:
        raise AnchorlabError(f"the edited sentence must have between 1 and {MAX_CHARS:,} characters")
    with _extension(study, progress) as extension:
        extension.branch(sentence, edit.strip(), count)


def _check_count(count: int) -> None:
    if not 1 <= count <= MAX_ROLLOUTS:
        raise AnchorlabError(f"rollouts must be between 1 and {MAX_ROLLOUTS:,}, not {count}")
