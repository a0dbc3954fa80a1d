"""The methods that a page can run, each with what it tells and costs, in place of an empty pane for each."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import marimo as mo

from ...core.errors import AnchorlabError
from ...core.study import Study
from .. import site
from . import page, quotes
from .controls import Controls
from .job_panel import JobPanel, button
from .markup import Html, tag
from .place import Place


class Offer(NamedTuple):
    title: str  # of its button
    about: str
    command: str  # for where there can be no button
    work: Callable[..., object]  # gets a `Progress`, and the fields as keywords
    cost: Callable[[Mapping[str, Any]], str]
    done: bool = False
    inside: bool = True  # it needs the weights on this machine
    where: Path | None = None  # the folder of the studies that it writes to, if there are several


def fields(place: Place, study: Study) -> Controls:
    """An import does not say which weights wrote it."""
    controls = Controls(place.drafts("measuring", study.manifest.model.name))
    if site.current().can_change(study) and not study.manifest.model.fingerprint:
        controls.text("model", "Model to run", placeholder="hub name or folder")
    return controls


def buttons(offers: Sequence[Offer], study: Study, typed: Controls, panel: JobPanel) -> list[mo.ui.button]:
    def checked(offer: Offer) -> Callable[..., object]:
        def work(progress: object, model: str | None = None, **values: Any) -> None:
            if model == "":
                raise AnchorlabError("This study was imported: name the model to run.")
            offer.work(progress, model=model, **values)

        return work

    if not site.current().can_change(study):
        return []
    return [button(panel, offer.title, checked(offer), offer.where or study, typed) for offer in offers]


def listing(
    offers: Sequence[Offer], pressable: Sequence[mo.ui.button], study: Study, typed: Controls
) -> mo.Html:
    """Where there are no buttons, only what is missing is listed."""
    if not pressable:
        rows = [
            _row(tag("code", f"anchorlab {each.command}"), each.about) for each in offers if not each.done
        ]
        return (
            page.folded("Not measured in this study", page.html(Html("".join(rows)))) if rows else mo.Html("")
        )
    try:
        values = typed.value
    except AnchorlabError as error:
        costs, warnings = [""] * len(offers), [str(error)]
    else:
        costs = [each.cost(values) + " It replaces the earlier results." * each.done for each in offers]
        warnings = quotes.loading(study, values.get("model"), inside=any(each.inside for each in offers))
    rows = [
        _row(Html(each.text), offer.about, cost)
        for offer, each, cost in zip(offers, pressable, costs, strict=True)
    ]
    return mo.vstack([page.html(Html("".join(rows))), page.warning(*warnings)], gap=0)


def _row(start: Html, about: str, cost: str = "") -> Html:
    return tag("div", tag("div", start), tag("div", about, tag("small", cost)), class_="al-offer")
