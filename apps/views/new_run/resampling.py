"""The second step of a run: its traces, what resampling them costs, and the runs that wait to be resumed."""

from collections.abc import Callable

import marimo as mo

from ...._study import Study
from ....core import defaults
from ....core.errors import AnchorlabError, count_of
from ....core.limits import LEAST_SEARCH, MAX_ROLLOUTS, MAX_SEARCH
from ....core.outcomes import TRUNCATED, Terms, planned_places, search_rounds
from ....core.resampling import Findings, resampling_cost, searched_evidence, tokens_left
from ... import orders, site
from ...orders import Order
from .. import page
from ..controls import Controls
from ..job_panel import JobPanel
from ..markup import Html, table, tag, typeset
from ..place import Place
from .form import start

_MOST_LISTED = 100
_MOST_TOLD = 5  # studies whose findings are spelled out


def plan_fields(place: Place, order: Order, panel: JobPanel) -> Controls:
    plan = Controls(place.drafts("plan"))
    plan.number("rollouts", "Rollouts per cut", defaults.ROLLOUTS, 1, MAX_ROLLOUTS)
    plan.number("search", "Rollouts per trace", defaults.SEARCH, LEAST_SEARCH, MAX_SEARCH)

    def pressed(name: str) -> Callable[[object], None]:
        def press(_: object) -> None:
            try:
                start(place, panel, order.model_copy(update={"plan": {name: plan[name]}}))
            except AnchorlabError as error:
                panel.refuse(error)

        return press

    for name, label in [("rollouts", "Resample"), ("search", "Search")]:
        plan.elements[label] = mo.ui.button(label=label, kind="success", on_change=pressed(name))
    return plan


def made(place: Place) -> tuple[Order, list[Study]]:
    """Stops the cell until the order that the address names has a trace."""
    order = orders.named(place.get("run"))
    with page.explained():
        studies = order.studies() if order else []
    mo.stop(not studies)
    assert order
    return order, studies


def traces(order: Order, studies: list[Study]) -> mo.Html:
    if order.many:
        title = f"{order.file and order.file.name} gave {count_of(len(studies), 'trace')}"
        rows = [
            [
                _link(each, each.path.name),
                typeset(each.manifest.question[:200]),
                len(each.manifest.trace.sentences),
            ]
            for each in studies[:_MOST_LISTED]
        ]
        listed, link = table(["Study", "Question", "Sentences"], rows), None
    else:
        manifest = studies[0].manifest
        title = f"The trace has {count_of(len(manifest.trace.sentences), 'sentence')}"
        texts = (
            tag("p", tag("small", f"{at}  "), typeset(text)) for at, text in enumerate(manifest.trace.texts)
        )
        listed = tag("div", tag("p", tag("b", typeset(manifest.question[:600]))), *texts)
        link = _link(studies[0], "Open the study →")
    cut_off = sum(each.manifest.trace.truncated for each in studies)
    warning = f"{count_of(cut_off, 'trace')} hit the token limit." if order.many else TRUNCATED
    return mo.vstack(
        [
            page.heading(title, f"By {order.model}, with a limit of {order.options['max_tokens']:,} tokens."),
            page.html(tag("div", listed, class_="al-card al-scroll")),
            page.warning(*[warning] * bool(cut_off)),
            page.html(tag("div", link)),
        ]
    )


def _link(study: Study, text: str) -> Html:
    if name := site.current().name_of(study.path):
        return page.link(text, "trace", name)
    return tag("span", f"Saved in {study.path}")


def plan_layout(plan: Controls) -> mo.Html:
    even = page.heading("Resample from every sentence", "This measures each sentence alike.")
    search = page.heading("Or search for the anchors", "This spends its rollouts where the outcome changes.")
    return page.columns(
        mo.vstack([even, plan.row("rollouts", "Resample")]), mo.vstack([search, plan.row("search", "Search")])
    )


def plan_quotes(order: Order, studies: list[Study], plan: Controls) -> mo.Html:
    def note(quote: Callable[[Order, list[Study], int], list[str]], name: str) -> mo.Html:
        try:
            return page.note(*quote(order, studies, plan[name]))
        except AnchorlabError as error:
            return page.warning(site.current().explain(error))

    return page.columns(note(_even, "rollouts"), note(_search, "search"))


def _even(order: Order, studies: list[Study], each: int) -> list[str]:
    rollouts, tokens, most = map(sum, zip(*(resampling_cost(study, each) for study in studies), strict=True))
    if not rollouts:
        return [f"Every cut has {count_of(each, 'rollout')} already."]
    return [
        f"Resampling has {count_of(rollouts, 'rollout')} to draw: about {tokens:,} tokens, and at most "
        f"{most:,}, plus a short forced answer for each.",
        *_rated(order),
    ]


def _search(order: Order, studies: list[Study], total: int) -> list[str]:
    rollouts = tokens = 0
    for study in studies:
        cuts = range(study.manifest.trace.num_cuts)
        left = max(total - len(planned_places(search_rounds(study, order.options.get("outcome")))), 0)
        rollouts += left
        tokens += left * sum(tokens_left(study.manifest, cut) for cut in cuts) // len(cuts)
    quote = f"A search draws at most {count_of(rollouts, 'rollout')}: about {tokens:,} tokens."
    if "search" not in order.plan:
        return [quote, *_rated(order)]
    if not order.finished:
        return [f"The search has not ended. {quote}"]
    found = [f"{study.path.name}: " * order.many + _found(order, study) for study in studies[:_MOST_TOLD]]
    return [*found, *[quote] * (total > order.plan["search"])]


def _found(order: Order, study: Study) -> str:
    evidence = searched_evidence(study, order.options.get("outcome"))
    return " ".join(Findings.of(evidence).in_words(Terms.of(study.manifest, evidence)))


def _rated(order: Order) -> list[str]:
    return ["The rater is asked about each."] * ("outcome" in order.options)


def resumable(place: Place, panel: JobPanel) -> tuple[mo.Html | None, list[mo.ui.button]]:
    """With its buttons, for the cell to hold."""

    def buttons(order: Order) -> list[mo.ui.button]:
        def forget(_: object) -> None:
            order.forget()
            place.redraw()

        resume = mo.ui.button(label="Resume", kind="success", on_change=lambda _: start(place, panel, order))
        return [resume, mo.ui.button(label="Forget", on_change=forget)]

    waiting = [(order, buttons(order)) for order in orders.unfinished()]
    rows = [page.row(*pair, page.html(tag("span", _described(order)))) for order, pair in waiting]
    title = page.heading(
        "Unfinished runs", "Resuming draws only what is missing. Forgetting keeps the study."
    )
    return mo.vstack([title, *rows]) if rows else None, [button for _, pair in waiting for button in pair]


def _described(order: Order) -> str:
    [(kind, count)] = order.plan.items()
    plan = f"{count_of(count, 'rollout')} {'per trace' if kind == 'search' else 'per cut'}, " * bool(count)
    server = f" at {url}" if (url := order.options.get("base_url")) else ""
    return f"{order.name}: {order.title.lower()}, {plan}with {order.model}{server}"
