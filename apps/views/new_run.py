"""The page that starts a run: first the trace, then what resampling it costs, then the resampling."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import marimo as mo

from ..._running import run
from ..._study import Study
from ...core import defaults
from ...core.address import Address
from ...core.defaults import KEY_VARIABLE
from ...core.errors import AnchorlabError
from ...core.memo import digest
from ...core.progress import Progress
from ...core.resampling import resampling_cost, search_offer
from ...core.study import MANIFEST
from .. import site
from . import page
from .job_panel import JobPanel
from .markup import tag, typeset

_MODELS = [
    *("HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct", "Qwen/Qwen3-1.7B"),
    *("deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B", "deepseek-ai/DeepSeek-R1-Distill-Qwen-14B"),
]


@dataclass(frozen=True)
class Order:
    """The form as it was when Run was pressed."""

    question: str
    model: str
    rollouts: int
    options: dict[str, Any]

    @classmethod
    def of(cls, form: Mapping[str, Any]) -> Self:
        options = {name: form[name].strip() or None for name in ("answer", "system")}
        options |= {name: int(form[name] or 0) for name in ("max_tokens", "seed")}
        options |= {name: round(form[name] or 0, 6) for name in ("temperature", "top_p")}
        options |= {name: text for name in ("base_url", "tokenizer") if (text := form[name].strip())}
        model = form["other_model"].strip() or form["model"]
        return cls(form["question"].strip(), model, int(form["rollouts"] or 0), options)

    @property
    def folder(self) -> Path:
        """The same choices give the same folder, so running again tops a study up."""
        words = re.findall(r"[a-z0-9]{1,12}", self.question.lower())[:4]
        options = self.options
        if "base_url" in options:  # a new password does not make another study
            with suppress(AnchorlabError):
                options = options | {"base_url": Address.of_subject(options["base_url"]).url}
        return site.current().home_of_new / "-".join(
            [*words, digest([self.question, self.model, options])[:6]]
        )

    def run(self, rollouts: int, progress: Progress) -> None:
        progress.start(f"Loading {self.model}")
        run(self.question, self.model, out=self.folder, rollouts=rollouts, progress=progress, **self.options)


def run_form(panel: JobPanel) -> mo.ui.dictionary:
    def write_trace(_: object) -> None:
        order = Order.of({name: element.value for name, element in form.items()})
        panel.start("Writing the trace", lambda progress: order.run(0, progress), order)

    used = [
        entry.model
        for entry in site.current().entries()
        if "forced" in entry.tables and "published_sentences" not in entry.tables
    ]
    models = list(dict.fromkeys([*used, *_MODELS]))
    form = mo.ui.dictionary(
        {
            "question": mo.ui.text_area(
                placeholder="Type a question. Lettered options make it multiple choice.",
                rows=3,
                full_width=True,
                debounce=False,
            ),
            "answer": mo.ui.text(label="Right answer", placeholder="optional", debounce=False),
            "model": page.menu(models, "Model"),
            "other_model": mo.ui.text(label="or another", placeholder="hub name or folder", debounce=False),
            "rollouts": mo.ui.number(1, 10_000, 1, defaults.ROLLOUTS, label="Rollouts per cut"),
            "max_tokens": mo.ui.number(1, 1_000_000, 1, 400, label="Token limit"),
            "temperature": mo.ui.number(0.05, 2, 0.05, defaults.TEMPERATURE, label="Temperature"),
            "top_p": mo.ui.number(0.05, 1, 0.05, defaults.TOP_P, label="Top-p"),
            "seed": mo.ui.number(0, 10**9, 1, 0, label="Seed"),
            "system": mo.ui.text(label="System prompt", placeholder="the model's own", debounce=False),
            "base_url": mo.ui.text(label="Base URL", placeholder="http://localhost:8000/v1", debounce=False),
            "tokenizer": mo.ui.text(label="Tokenizer", placeholder="the model's name", debounce=False),
            "run": mo.ui.button(label="Run", kind="success", on_change=write_trace),
        }
    )
    return form


def form_layout(form: mo.ui.dictionary) -> mo.Html:
    advice = (
        "Run writes one trace, of at most the token limit. You then see what "
        "resampling it costs, before that starts."
    )
    more = page.row(*(form[name] for name in ("temperature", "top_p", "seed", "system")))
    key = page.html(tag("small", f"Any key comes from {KEY_VARIABLE}, where the app was started."))
    server = page.row(form["base_url"], form["tokenizer"], key)
    return mo.vstack(
        [
            page.heading("Study a question of your own", advice),
            form["question"],
            page.row(form["model"], form["other_model"], form["answer"]),
            page.row(form["rollouts"], form["max_tokens"], form["run"]),
            mo.accordion({"More settings": more, "Sample on a server": server}),
        ],
        gap=0.75,
    )


def next_step(panel: JobPanel) -> tuple[mo.Html | None, mo.ui.button | None]:
    """The trace that the last job made, and the button that resamples it."""
    order = panel.job and panel.job.about
    if not isinstance(order, Order) or not (order.folder / MANIFEST).exists():
        return None, None
    study = Study(order.folder)
    cost, texts = resampling_cost(study, order.rollouts), study.manifest.trace.texts

    def resample(_: object) -> None:
        panel.start("Resampling", lambda progress: order.run(order.rollouts, progress), order)

    button = mo.ui.button(label="Resample", kind="success", on_change=resample) if cost.rollouts else None
    name = next((name for name, path in site.current().names().items() if path == study.path), None)
    link = (
        tag("a", "Open the study →", href=page.url("trace", name), target="_self", class_="al-link")
        if name
        else tag("span", f"Saved in {study.path}")
    )
    quote = (
        f"{cost.rollouts:,} rollouts to draw: about {cost.tokens:,} tokens, and at most "
        f"{cost.most_tokens:,}, plus a short forced answer for each."
    )
    tokens = cost.tokens * defaults.SEARCH // max(cost.rollouts, 1)
    if offer := search_offer(cost.rollouts, f"about {tokens:,} tokens"):
        quote += f" {offer.replace('--search', 'anchorlab run --search')}"
    sentences = tag(
        "div",
        *(tag("p", tag("small", f"{index}  "), typeset(text)) for index, text in enumerate(texts)),
        class_="al-card al-scroll",
    )
    title = page.heading(
        f"The trace has {len(texts)} sentences", quote if cost.rollouts else "It has all its rollouts."
    )
    return mo.vstack([title, page.row(button, page.html(link)), page.html(sentences)], gap=0.75), button
