"""The form, the order that it makes, and what that order will spend."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import marimo as mo

from ....core import defaults
from ....core.address import Address
from ....core.errors import AnchorlabError, count_of
from ....core.limits import MAX_TOKENS
from ....core.models import is_downloaded
from ....core.problems import default_template, fill, read
from ....core.problems.reading import Reading
from ... import site
from ...orders import Order, Source
from .. import page, quotes
from ..controls import Controls
from ..job_panel import JobPanel
from ..markup import tag
from ..place import Place
from .sources import listing

_TOKEN_LIMIT = 400
_READING = ("limit", "question_column", "answer_column", "ignore_columns")
_QUESTIONS = {
    "question": "Type a question. Lettered options make it multiple choice.",
    "transcript": "The question, if the file holds only the response.",
}


def fields(place: Place, source: str) -> Controls:
    # A model that this folder's studies used comes first, unless it would have to be downloaded.
    used = dict.fromkeys(entry.model for entry in site.current().entries() if "forced" in entry.tables)
    models = list(dict.fromkeys([*filter(is_downloaded, used), *quotes.SIZES]))
    form = Controls(place.drafts("run"))
    if source in _QUESTIONS:
        form.text(source, rows=3 if source == "question" else 1, placeholder=_QUESTIONS[source])
        form.text("answer", "Right answer", placeholder="optional")
    form.menu("model", "Model", models)
    form.text("other_model", "or another", placeholder="hub name or folder")
    form.number("max_tokens", "Token limit", _TOKEN_LIMIT, 1, MAX_TOKENS)
    form.number("temperature", "Temperature", defaults.TEMPERATURE, 0.05, 2)
    form.number("top_p", "Top-p", defaults.TOP_P, 0.05, 1)
    form.number("seed", "Seed", 0, 0, 10**9)
    form.text("system", "System prompt", placeholder="the model's own")
    form.text("base_url", "Base URL", placeholder="http://localhost:8000/v1")
    form.text("tokenizer", "Tokenizer", placeholder="the model's name")
    form.text("outcome", "Outcome", placeholder="a yes-or-no question")
    form.text("rater", "Rater", placeholder="openai/MODEL or MODEL@URL")
    form.checkbox("open_ended", "the response has no short answer")
    return form


def layout(form: Controls, source: str) -> mo.Html:
    key = page.note(f"Any key comes from {defaults.KEY_VARIABLE}, where the app was started.")
    folded = {
        "More settings": (("temperature", "top_p", "seed", "system"), None),
        "Count something other than the answer": (("outcome", "rater", "open_ended"), None),
        "Sample on a server": (("base_url", "tokenizer"), key),
    }
    # What has been changed is never hidden, since it decides the run.
    groups = [
        page.folded(title, form.row(*names), more, opened=form.changed(*names))
        for title, (names, more) in folded.items()
    ]
    main = form.row("model", "other_model", "answer", "max_tokens")
    question = [form.elements[source]] if source in _QUESTIONS else []
    return mo.vstack([*question, main, *groups], gap=0.5)


def order_of(source: Source, file: Path | None, form: Controls, *parts: Controls) -> Order:
    """Raises if the form is not ready."""
    typed = form.value
    question = typed.get(source, "")
    if source == "question" and not question:
        raise AnchorlabError("Type a question first.")
    if source != "question" and not file:
        raise AnchorlabError("Upload a file first.")
    options: dict[str, Any] = {name: typed[name] or None for name in ("answer", "system") if name in typed}
    options |= {name: typed[name] for name in ("max_tokens", "seed", "temperature", "top_p")}
    options |= {name: typed[name] for name in ("tokenizer", "outcome", "rater", "open_ended") if typed[name]}
    options |= {name: value for part in parts for name, value in part.value.items() if value != ""}
    if typed["base_url"]:  # a new password does not make another study
        options["base_url"] = Address.of_subject(typed["base_url"]).url
    model = typed["other_model"] or typed["model"]
    return Order(source=source, question=question, model=model, file=file, options=options)


def start(place: Place, panel: JobPanel, order: Order) -> None:
    """The address then names the order, and the page shows what it has made."""
    work = partial(order.perform, base_url=(place.drafts("run").get("base_url") or "").strip())
    if panel.start(order.title, work, order.folder):
        place.go(order.name, "run")


def run_button(place: Place, panel: JobPanel, order: Callable[[], Order]) -> mo.ui.button:
    def press(_: object) -> None:
        try:
            quote(made := order())  # what cannot be quoted is not started
        except AnchorlabError as error:
            panel.refuse(error)
        else:
            start(place, panel, made)

    return mo.ui.button(label="Run", kind="success", on_change=press)


def quote_note(source: Source, file: Path | None, form: Controls, *parts: Controls) -> mo.Html:
    try:
        order = order_of(source, file, form, *parts)
        lines, preview = quote(order), _preview(order)
    except AnchorlabError as error:
        lines, preview = [site.current().explain(error)], None
    model = "" if form["base_url"] else form["other_model"] or form["model"]
    return mo.vstack([page.note(*lines), page.warning(*quotes.download(model)), *filter(None, [preview])])


def quote(order: Order) -> list[str]:
    limit = order.options["max_tokens"]
    if order.source == "transcript" and order.file:
        rows = listing(order.file, None if order.many else order.options.get("sample"))
        does = f"cuts {count_of(len(rows) if order.many else 1, 'trace')} into sentences"
    else:
        count = len(_reading(order).problems) if order.many else 1
        does = f"writes {count_of(count, 'trace')}, of at most {count_of(count * limit, 'token')}"
    return [f"Run {does}{' in all' * (order.source == 'problems')}. You then see what resampling costs."]


def _preview(order: Order) -> mo.Html | None:
    if order.source != "problems":
        return None
    reading = _reading(order)
    first = reading.problems[0].question
    shown = reading.preview(fill(default_template(first, "open_ended" in order.options), first))
    text = site.current().explain("\n".join([shown, *reading.doubts]))
    return page.html(tag("div", text, class_="al-card al-output"))


def _reading(order: Order) -> Reading:
    chosen = {name: order.options[name] for name in _READING if name in order.options}
    return _read(order.file, needs_keys="open_ended" not in order.options, **chosen)


_read = lru_cache(maxsize=4)(read)  # the quote is made again at every key
