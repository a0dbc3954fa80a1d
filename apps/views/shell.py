"""How every page begins: its state, its job panel, and the menus that pick a study."""

from collections.abc import Callable, Sequence

import marimo as mo

from ...core.errors import AnchorlabError
from .. import site
from ..examples.copying import copy_example
from ..site import Entry
from . import page
from .job_panel import JobPanel
from .place import PARTNER, Place


class Visit(Place):
    """With the page's job panel."""

    def __init__(self) -> None:
        super().__init__(mo.query_params().to_dict())
        self.panel = JobPanel()


def begin() -> tuple[Callable[[], Place], JobPanel, Callable[[], object]]:
    """For a page's first cell. Cells that call the last run again when a job or a correction has ended."""
    visit = Visit()
    mo.output.replace(mo.hstack([mo.ui.anywidget(visit.bar), mo.ui.anywidget(visit.panel)], gap=0))
    return visit.here, visit.panel, visit.panel.changes


def study_name(place: Place) -> str | None:
    """The study that the address names, or else the first, which it then names."""
    name = place.get("study") or next(iter(site.current().names()), None)
    place.update({"study": name})
    return name


def partner_name(place: Place) -> str | None:
    """A second study: the one that the address names, or else the one most like the first."""
    name, entries = study_name(place), site.current().entries()
    first = next((entry for entry in entries if entry.name == name), None)
    if first and not place.get(PARTNER):
        best = max(
            entries,
            key=lambda each: (
                each != first,
                not each.error,
                each.problem == first.problem,
                each.model == first.model,
            ),
        )
        place.update({PARTNER: best.name})
    return place.get(PARTNER) or name


def study_pickers(place: Visit, parameter: str = "study") -> list[mo.Html]:
    """Model, problem and solution. Changing one keeps the others where it can. An example can be copied."""
    entries, name = site.current().entries(), place.get(parameter)
    if not entries:
        return []
    now = next((entry for entry in entries if entry.name == name), None)
    if now is None:  # menus that showed some other study could not be used to pick it
        return [
            page.menu(
                ["", *(entry.name for entry in entries)],
                "Study",
                "",
                lambda picked: place.go(picked, parameter),
            )
        ]

    def picker(label: str, among: Sequence[Entry], title: Callable[[Entry], str]) -> mo.ui.dropdown:
        def change(picked: str) -> None:
            fitting = [entry for entry in among if title(entry) == picked]
            best = max(
                fitting, key=lambda entry: (entry.problem == now.problem, entry.solution == now.solution)
            )
            place.go(best.name, parameter)

        return page.menu(list(dict.fromkeys(map(title, among))), label, title(now), change)

    of_model = [entry for entry in entries if entry.model == now.model]
    of_problem = [entry for entry in of_model if entry.problem == now.problem]
    ambiguous = len({entry.solution for entry in of_problem}) < len(of_problem)
    return [
        picker("Model", entries, lambda entry: entry.model),
        picker("Problem", of_model, lambda entry: entry.problem),
        picker(
            "Solution",
            of_problem,
            lambda entry: f"{entry.solution} ({entry.name})" if ambiguous else entry.solution,
        ),
        *(_copier(place, now.name) if parameter == "study" else []),
    ]


def _copier(place: Visit, name: str) -> list[mo.ui.button]:
    shown = site.current()
    if shown.read_only or not shown.is_example(example := shown.names()[name]):
        return []

    def copy(_: object) -> None:
        try:
            copy_example(example, shown.folder / name)
        except AnchorlabError as error:
            place.panel.refuse(error)
        else:
            place.redraw()  # the copy has taken the example's place

    return [mo.ui.button(label="Copy it to work on it", on_change=copy)]
