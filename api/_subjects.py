"""Which model draws which arms of an intervention.

In a transplant, the base URL is the other model's. The study's own model draws the baseline if it is local,
is on the same server, or is named by ANCHORLAB_BASE_URL or `own_model`. Otherwise the study's stored rollouts
are the baseline, and the result says so.
"""

from dataclasses import replace
from os import PathLike
from typing import NamedTuple

from ._session import Keywords
from .core.address import Address
from .core.errors import AnchorlabError
from .core.interventions import ARMS, BASELINE, CONTROL, TREATED, Plan
from .core.memo import Memo
from .core.models import Model, tokenizer_folder
from .core.progress import Progress
from .core.resampling import check_subject
from .core.study import Study

_OF_THE_MACHINE = ("device", "memory_gib", "trust_remote_code")


class Phase(NamedTuple):
    model: Model
    plan: Plan
    roles: tuple[str, ...] = ARMS
    stored_baseline: bool = False


def own_model(study: Study, given: Keywords) -> Model:
    """The study's, which `model` may say where to find. An import's is whichever is named."""
    model = given["model"]
    if model is None or (isinstance(model, str | PathLike) and study.manifest.model.fingerprint):
        return Model.of(study, given)
    return Model.given(model, given)


def phases(study: Study, plan: Plan, given: Keywords, memo: Memo, progress: Progress) -> list[Phase]:
    held, is_prompted = study.manifest.model, plan.system is not None or plan.question is not None
    if held.fingerprint is None and (plan.kind != "transplant" or is_prompted):
        label = _label(model := own_model(study, given), memo)
        if not held.is_named(label):
            progress.note(f"{label} draws every arm, on sentences that {held.name} wrote.")
        return [Phase(model, replace(plan, stand_in=label))]
    if plan.kind != "transplant" or not any(
        given[key] is not None for key in ("model", "adapter", "template_options")
    ):
        return [Phase(own_model(study, {**given, "model": given["model"] or given["own_model"]}), plan)]
    other = _other_model(study, given, progress)
    options = dict(other.template_options or {})
    same_options = options == study.manifest.settings.template_options or not (
        options or given["template_options"]
    )
    if same_options and _wrote(other, study, memo):
        return [Phase(replace(other, template_options=study.manifest.settings.template_options), plan)]
    shown = ", ".join(f"{key}={value}" for key, value in options.items())
    plan = replace(plan, model=_label(other, memo) + f" with {shown}" * bool(shown))
    try:
        own = own_model(study, _for_own(study, given))
    except AnchorlabError as error:
        if given["own_model"] is not None:
            raise
        if held.fingerprint:
            progress.note(f"No fresh baseline is drawn: {error}.")
        return [Phase(other, plan, (TREATED, CONTROL), stored_baseline=True)]
    return [Phase(other, plan, (TREATED, CONTROL)), Phase(own, plan, (BASELINE,))]


def _other_model(study: Study, given: Keywords, progress: Progress) -> Model:
    held, model, options = study.manifest.model, given["model"], study.manifest.settings.template_options
    if model is None:
        return replace(
            Model.of(study, given), template_options=options | dict(given["template_options"] or {})
        )
    if not isinstance(model, str | PathLike):
        return Model.given(model, given)
    chosen = dict(given)
    if str(model) == held.name:
        chosen["template_options"] = options | dict(given["template_options"] or {})
        chosen["dtype"] = given["dtype"] or (None if given["base_url"] else held.dtype)
    if given["base_url"] and given["tokenizer"] is None and held.server:
        if str(model) == held.name:
            chosen["tokenizer"] = held.server.tokenizer
        elif not _has_tokenizer(str(model)):  # as for an adapter that is served beside its base
            progress.note(
                f"{model} names no tokenizer, so it is given the study's. --tokenizer names another."
            )
            chosen["tokenizer"] = held.server.tokenizer
    return Model.given(model, chosen)


def _for_own(study: Study, given: Keywords) -> Keywords:
    """The address is the other model's. It is that of the study's own too if the study says so."""
    server, url = study.manifest.model.server, given["base_url"]
    if given["own_model"] is not None or server is None:
        is_name = given["own_model"] is None or isinstance(given["own_model"], str | PathLike)
        return {"model": given["own_model"]} | {
            key: given[key] for key in _OF_THE_MACHINE if is_name and not server
        }
    is_own = url is not None and (given["model"] is None or Address.of_subject(url).url == server.url)
    return {"model": None, "base_url": url if is_own else None, "concurrency": given["concurrency"]}


def _has_tokenizer(name: str) -> bool:
    try:
        return bool(tokenizer_folder(name))
    except AnchorlabError:
        return False


def _label(model: Model, memo: Memo) -> str:
    with model.open(memo) as subject:
        return subject.record.label + f" with the hooks {subject.record.hooks}" * bool(subject.record.hooks)


def _wrote(model: Model, study: Study, memo: Memo) -> bool:
    with model.open(memo) as subject:
        try:
            check_subject(study, subject)
        except AnchorlabError:
            return False
    return True
