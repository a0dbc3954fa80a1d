"""Which studies may be pooled. Those that differ in how they were made form groups, and copies count once.

Each family of methods adds what keeps its own results apart: a corpus the taxonomy and the outcome with its
definition, the others the weights that were tested, and unlearning its rate and epochs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import pandas as pd

from .. import defaults
from ..errors import count_of, warn
from ..memo import digest
from ..problems import default_template
from ..showing import Shown
from .folder import Studies, Study, by_name
from .manifest import Manifest
from .tables import Table

Traits = dict[str, Any]


def setup(manifest: Manifest) -> Traits:
    """What decides how the model behaves. A seed does not, and a token limit only cuts it off."""
    model, settings = manifest.model, manifest.settings
    usual = settings.template == default_template(manifest.question, settings.open_ended)
    return {
        "model": model.label,
        "weights": model.fingerprint and model.fingerprint[:8],
        "dtype": model.dtype,
        "hooks": model.hooks,
        "template options": {k: v for k, v in settings.template_options.items() if k != "date"} or None,
        "splitter": settings.splitter,
        "outcome": f"turns in {settings.task}"
        if settings.chat
        else settings.task or ("actions" if settings.actions else None),
        "scorer": settings.scorer,
        "system prompt": settings.system,
        "template": None if usual else settings.template,
        "reasoning": settings.reasoning,
        "temperature": settings.temperature or defaults.TEMPERATURE,
        "top-p": settings.top_p or defaults.TOP_P,
    }


class Results(Shown):
    """What a family of methods stored in some studies. Pooled tables have rows for each `group`."""

    measured: tuple[Table, ...] = ()  # its tables that record `token_rules`

    def __init__(self, studies: Studies) -> None:
        self.studies = by_name(Study.all(studies))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._count})"

    @property
    def _count(self) -> str:
        return count_of(len(self.studies), "study", "studies")

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """The names of the studies that are pooled with each other, the largest group first."""
        warn(*self.notices())
        return self._split[0]

    def notices(self) -> list[str]:
        """What bends these results, or is left out of them."""
        marked = sum(bool(study.manifest.trace.caveats) for study in self.studies.values())
        said = (
            f"In {marked} of {self._count} the trace is a summary, is redacted or follows a rewritten "
            "history, so it is not what the model thought."
        )
        dates = sorted({date for study in self.studies.values() if (date := study.manifest.trace.date)})
        dated = (
            f"The prompts give different days as today ({', '.join(dates[:4])}). "
            "To share one, run with --template-option date=YYYY-MM-DD."
        )
        lines = [*self._split[2], *[said] * bool(marked), *[dated] * (len(dates) > 1)]
        return lines + self.start_token_notices()

    def start_token_notices(self) -> list[str]:
        if not (stale := [tables for tables in map(self._unstarted, self.studies) if tables]):
            return []
        return [
            f"In {len(stale)} of {self._count} an imported trace was measured without the model's "
            f"start token, if it has one ({', '.join(sorted(set().union(*stale)))}). Repeat those commands."
        ]

    def _unstarted(self, name: str) -> set[str]:
        study = self.studies[name]
        tables = self.measured if study.manifest.trace.origin == "imported" else ()
        return {each.name for each in tables if study.read(each, ["token_rules"])["token_rules"].isna().any()}

    def apart(self) -> dict[str, Self]:
        """The results of each group on their own."""
        if len(self.groups) < 2:
            return {next(iter(self.groups), ""): self}
        return {label: self._like([self.studies[n] for n in names]) for label, names in self.groups.items()}

    def _like(self, studies: Studies) -> Self:
        return type(self)(studies)

    def traits(self, name: str) -> Traits | None:
        """What else keeps the study's results apart from others. None if it has none."""
        return {}

    def _measured(self, name: str) -> object:
        """What tells two copies of a study apart that were then put to different use."""
        return None

    def group_of(self, name: str) -> str | None:
        """None for a study that holds no results."""
        return self._split[1].get(name)

    def _gathered(self, read: Callable[[str], pd.DataFrame]) -> pd.DataFrame:
        """Every study's rows, with its `problem`, and its `group` unless it is a copy."""
        group = {name: label for label, names in self.groups.items() for name in names}
        parts = [
            read(name).assign(study=name, problem=study.manifest.question, group=group.get(name))
            for name, study in self.studies.items()
        ]
        return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)

    def _per_group(self, rows: pd.DataFrame, pool: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
        """`pool` also gives the columns of an empty table."""
        labels: list[Any] = [label for label in self.groups if (rows["group"] == label).any()] or [None]
        return pd.concat(
            [pool(rows[rows["group"] == label]).assign(group=label) for label in labels], ignore_index=True
        )

    @cached_property
    def _split(self) -> tuple[dict[str, list[str]], dict[str, str], list[str]]:
        """The groups, each study's group if it is a copy or not, and what to say of both."""
        alike: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        traits = {}
        for name, study in self.studies.items():
            if (more := self.traits(name)) is not None:
                found = setup(study.manifest) | more
                found["start token"] = "missing" if self._unstarted(name) else None
                traits[key := digest(found)] = found
                alike[key][digest([_studied(study.manifest), self._measured(name)])].append(name)
        groups, copies, group_of, differing = {}, [], dict[str, str](), dict[str, Any]()
        for key in sorted(alike, key=lambda key: -len(alike[key])):
            own = traits[key]
            others = [other for other in traits.values() if other["model"] == own["model"]]
            apart = {name: value for name, value in own.items() if any(o[name] != value for o in others)}
            label = own["model"] + (f" ({'; '.join(_described(apart))})" if apart else "")
            groups[label] = [max(names, key=self._size) for names in alike[key].values()]
            group_of |= {name: label for names in alike[key].values() for name in names}
            copies += [name for names in alike[key].values() for name in names if name not in groups[label]]
            differing |= apart
        lines = []
        if differing:
            listed = "; ".join(f"{len(names)} of {label}" for label, names in list(groups.items())[:6])
            lines += [
                f"These studies differ in {' and '.join(differing)}, so they are split into {len(groups)} "
                f"groups that are never pooled: {listed}{'; …' * (len(groups) > 6)}."
            ]
        if copies:
            lines += [
                f"Left out as copies of another study: {', '.join(copies[:6])}{' …' * (len(copies) > 6)}."
            ]
        return groups, group_of, lines

    def _size(self, name: str) -> tuple[int, int]:
        """Of several copies, the one that holds the most counts."""
        files = [file for file in self.studies[name].path.glob("*.parquet") if file.exists()]
        return len(files), sum(file.stat().st_size for file in files)


def _studied(manifest: Manifest) -> str:
    """The same for copies. A trace of whole turns lacks their reasoning and results."""
    parts = dict.fromkeys(("question", "reference", "settings", "trace"), True)
    replayed: dict[str, Any] = {"conversation": {"messages"}} if manifest.settings.chat else {}
    return manifest.model_dump_json(include=parts | replayed)


def _described(traits: Traits) -> Iterator[str]:
    for name, value in traits.items():
        text = "default" if value is None else repr(value)
        yield f"{name} {text if len(text) <= 40 else f'{text[:32]}… {digest(value)[:4]}'}"
