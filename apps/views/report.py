"""A report: a page that needs no script or network, with its figures as PDF and its tables as CSV."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from ...core.comparison import Claim, Example
from ...core.study import Study, replace_file
from ..output import to_csv
from . import export, figures
from .markup import Html, table, tag, typeset
from .page import static
from .sections import KEY, Section

_MOST_ROWS = 300  # on the page
_CONTEXT = 400  # characters of the question


def write(file: Path, title: str, sections: Sequence[Section], methods: str) -> list[Path]:
    """Gives the files, the page first. It is written last, so that it never links to what is missing."""
    folder, beside = file.with_name(f"{file.stem}_files"), dict[str, bytes]()
    shown = dict.fromkeys(each for part in sections for claim in part.claims for each in claim.examples)
    numbers = {example: number for number, example in enumerate(shown, 1)}
    names = [name for part in sections for name in part.tables]
    stems = [f"{number}-" * (len(set(names)) < len(names)) for number in range(1, len(sections) + 1)]

    def linked(name: str, content: bytes) -> Html:
        beside[name] = content
        return tag("a", name, href=quote(f"{folder.name}/{name}"))

    parts = [tag("h1", title), tag("h2", "Findings")]
    for part in sections:
        parts += [tag("h3", part.title)] * (part.title != title)
        parts += [tag("ul", *(_claim(claim, numbers) for claim in part.claims))]
    if notices := dict.fromkeys(line for part in sections for line in part.notices):
        parts += [tag("h2", "What bends them"), tag("ul", *(tag("li", line) for line in notices))]
    parts += [tag("h2", "Figures and tables"), tag("p", KEY)]
    for stem, part in zip(stems, sections, strict=True):
        parts += [tag("h3", part.title)] * (part.title != title)
        for name, chart in part.charts.items():
            if chart is not None:
                link = linked(f"{stem}{name}.pdf", figures.drawn(chart, ".pdf"))
                parts += [tag("figure", figures.picture(chart, name), tag("figcaption", link))]
        for name, rows in part.tables.items():
            if len(rows):
                link = linked(f"{stem}{name}.csv", to_csv(rows).encode())
                parts += [tag("details", tag("summary", f"Table of {name} (", link, ")"), *listing(rows))]
    if numbers:
        parts += [tag("h2", "Examples"), tag("p", _PICKED), *map(_example, numbers, numbers.values())]
    parts += [tag("h2", "Methods"), tag("p", methods)]

    folder.mkdir(parents=True, exist_ok=True)
    body = f"<style>{static('report.css')}</style>{tag('main', *parts, class_='al-paper')}"
    files = {folder / name: content for name, content in beside.items()} | {
        file: export.page(title, body).encode()
    }
    for path, content in files.items():
        replace_file(path, partial(Path.write_bytes, data=content))
    return [file, *list(files)[:-1]]


_PICKED = "These were picked for their large scores, so they overstate what is typical."


def _claim(claim: Claim, numbers: Mapping[Example, int]) -> Html:
    links = [tag("a", numbers[each], href=f"#example-{numbers[each]}") for each in claim.examples]
    return tag("li", claim.text, tag("span", " Examples:", *links, class_="al-examples") if links else None)


def _example(example: Example, number: int) -> Html:
    study = Study(example.study)
    question, texts = study.manifest.question, study.manifest.trace.texts
    where = f"{example.condition}, {study.path.name}, sentence {example.sentence}"
    before = texts[max(example.sentence - 1, 0) : example.sentence]
    return tag(
        "section",
        tag("h4", f"{number}. {where}{f': {example.note}' * bool(example.note)}"),
        tag("p", typeset(question[:_CONTEXT] + "…" * (len(question) > _CONTEXT)), class_="al-question"),
        tag("blockquote", *map(typeset, before), " ", tag("mark", typeset(example.text))),
        id=f"example-{number}",
    )


def listing(rows: pd.DataFrame) -> Iterator[Html]:
    def cell(value: object) -> object:
        if isinstance(value, list):
            return " | ".join(map(str, value))
        return "" if pd.isna(value) else f"{value:z.3f}" if isinstance(value, float) else value

    shown = rows.dropna(axis=1, how="all")[:_MOST_ROWS]
    header = [name.replace("_", " ") for name in shown.columns]
    yield tag(
        "div", table(header, ([*map(cell, row)] for row in shown.itertuples(index=False))), class_="al-scroll"
    )
    if len(rows) > _MOST_ROWS:
        yield tag("p", f"The first {_MOST_ROWS} of {len(rows):,} rows.")
