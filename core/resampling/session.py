"""One loaded model and its raters, for any number of studies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ..errors import AnchorlabError, Unavailable
from ..memo import Memo
from ..models import UNNAMED, Embed, Embedder, MemoizedSubject, Served
from ..outcomes import Raters
from ..progress import Progress
from ..study import Study

T = TypeVar("T")

# The stage that makes bad input fail before any work. A cluster skips it, works on, and names the study.
CHECKING = "Checking"


@dataclass
class Session:
    subject: MemoizedSubject
    raters: Raters
    memo: Memo  # the subject's own may be a scratch store
    progress: Progress
    _kept: dict[Any, Any] = field(default_factory=dict)

    def embedder(self, name: str | None) -> Embed:
        embedder = Embedder(self.memo, name, self.progress)
        _ = embedder.fingerprint  # an unknown one fails before anything is drawn
        return embedder

    def kept(self, kind: Callable[["Session"], T]) -> T:
        """What a family of methods builds on a session, built once."""
        return self._kept[kind] if kind in self._kept else self._kept.setdefault(kind, kind(self))


class Each(Protocol):
    """Calls `work(session, folder, **arguments)` for each study, in this process or on a cluster.

    Work that returns False is not final, and is done again by the next run. `apart` has each study's
    further arguments.
    """

    def __call__(
        self,
        stage: str,
        work: Callable[..., Any],
        studies: Sequence[Study],
        apart: Mapping[Path, Mapping[str, Any]] = ...,
        **arguments: Any,
    ) -> None: ...


def follow_move(study: Study | None, subject: MemoizedSubject) -> None:
    """A served model at a new address goes on with its study, if it still writes as it did."""
    if not isinstance(served := subject.subject, Served):
        return
    held = study.manifest.model if study else None
    moved = served.stand_in_for(held)
    if study and held and held.server and held.fingerprint == subject.record.fingerprint:
        served.expect(held.server.signature, f"when {study.path} was made" + f" at {held.server.url}" * moved)


def check_sentences(study: Study) -> None:
    """For the methods that work on the reasoning inside a turn."""
    if study.manifest.settings.chat:
        raise Unavailable(
            f"{study.path} is a study of whole turns, and this needs the sentences of one: "
            "study that with `anchorlab run --turn N`. To add episodes, repeat the command that made it"
        )


def check_without_task(study: Study) -> None:
    """A study may come from anyone, so the task that it names is never loaded."""
    check_sentences(study)
    if study.manifest.settings.task:
        raise Unavailable(
            f"the rollouts of {study.path} play on in a task, whose tools run only where you name it: "
            "add to it with `anchorlab run --task`"
        )


def check_subject(study: Study, subject: MemoizedSubject) -> None:
    """Refuses a subject other than the one that made the study."""
    follow_move(study, subject)
    if study.manifest.settings.actions:
        subject.expect_calls()
    held, record = study.manifest.model, subject.record
    if UNNAMED in (held.hooks, record.hooks) and held.fingerprint != record.fingerprint:
        raise AnchorlabError(
            f"nothing shows that {study.path} was made with the same hooks: give them a hooks_name"
        )
    if (held.fingerprint, held.dtype or "") != (record.fingerprint, record.dtype):
        part = "name and tokenizer" if held.server else "weights"
        raise AnchorlabError(
            f"{record.name} does not have the {part} that made {study.path} "
            "(under --trust-remote-code, its code counts too; so do adapters and hooks)"
        )
