"""From a call's keywords to a loaded model with its raters, here or on a cluster."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Union

from ._study import Study
from ._terminal import reporting
from .core.cluster import Setup, each_of, spreading
from .core.errors import AnchorlabError
from .core.memo import Memo, digest
from .core.models import Model
from .core.progress import Progress
from .core.resampling import Each, Session, check_sentences
from .core.study import Location, Table
from .raters.endpoints import find_endpoint
from .raters.panel import open_rater, panel

if TYPE_CHECKING:
    from transformers import PreTrainedModel

AnyModel = Union[Model, Location, "PreTrainedModel"]
Keywords = Mapping[str, Any]  # all those of a public function, or all of a command's flags


def setup_of(model: Model, given: Keywords) -> Setup:
    rewriter = given.get("rewriter")
    if rewriter and not isinstance(rewriter, Model):
        rewriter = Model(rewriter, device=model.device, trust_remote_code=model.trust_remote_code)
    return Setup(open_session, model, given.get("rater"), rewriter, given.get("cache"))


@contextmanager
def open_session(setup: Setup, progress: Progress) -> Iterator[Session]:
    with (
        Memo(setup.cache) as memo,
        open_rater(setup.rater, memo, progress) as rater,
        setup.model.open(memo, precise=setup.precise) as subject,
        setup.rewriter.open(memo) if setup.rewriter else nullcontext() as rewriter,
    ):
        yield Session(subject, panel(memo, subject, progress, rater, rewriter), memo, progress)


def on_studies(
    studies: Sequence[Study],
    given: Keywords,
    procedure: Callable[[Each, Sequence[Study], Progress], None],
    tables: Collection[Table],
    *,
    inside: bool = False,
) -> None:
    """With the model that is given, or else with each of the studies' own in turn."""
    if given.get("rater"):  # it may be first asked only after hours of sampling
        find_endpoint(given["rater"]).key()
    by_model = defaultdict(list)
    for study in studies:
        check_sentences(study)
        held, options = study.manifest.model, study.manifest.settings.template_options
        own = [held.name, held.adapter, held.hooks, options, inside or [held.fingerprint, held.dtype]]
        by_model[digest(own if given["model"] is None else None)].append(study)
    models = [
        Model.of(some[0], given, inside=inside)
        if given["model"] is None
        else Model.given(given["model"], given)
        for some in by_model.values()
    ]
    with reporting(given["progress"]) as progress:
        for some in by_model.values():
            model = models.pop(0)  # so that its weights are freed before the next are loaded
            if inside and given["model"] is None and not given["ray"]:
                _fetch(model)
            setup = setup_of(model, given)._replace(precise=inside and model is not given["model"])
            with spreading(setup, given["ray"], given["workers"], progress) as spread:
                procedure(each_of(spread, tables, bool(given["ray"])), some, progress)


def _fetch(model: Model) -> None:
    try:
        model.folder()
    except AnchorlabError as error:  # an imported study may not know its model by a hub name
        raise AnchorlabError(f"{error}; name the model to look inside with --model") from error
