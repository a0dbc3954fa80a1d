"""Findings across traces with their charts and tables, as a report and the Findings page both show them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import altair as alt
import pandas as pd

from ...core.comparison import KINDS, Claim, Comparison, Group, Summary, thought_claims
from ...core.corpus.thoughts import Thoughts
from . import comparison_charts

KEY = "Lines are 95% intervals over problems. A hollow point could be chance, given how many were tested."


@dataclass
class Section:
    title: str
    claims: Sequence[Claim]
    notices: Sequence[str]
    charts: Mapping[str, alt.TopLevelMixin | None]
    tables: Mapping[str, pd.DataFrame]


def of_comparison(found: Comparison) -> Section:
    effects = found.effects()
    charts = {kind: comparison_charts.compared(effects, kind) for kind in KINDS}
    tables = {"differences": found.differences(), "effects": effects, "unpaired": found.unpaired()}
    title = f"{', '.join(found.conditions[1:])} against {found.conditions[0]}"
    return Section(title, found._claims, found.notices(), charts, tables)


def of_group(group: Group) -> Section:
    found = Summary(group)
    charts = {kind: comparison_charts.summarised(found.figures, kind) for kind in KINDS if kind != "length"}
    tables = {"figures": found.figures, "contrasts": found.contrasts}
    notices = list(dict.fromkeys([*group.corpus.notices(), *group.notices()]))
    return Section(group.name, found.claims(), notices, charts, tables)


def of_thoughts(found: Thoughts, groups: Sequence[Group]) -> Section:
    charts = {"thoughts": comparison_charts.thoughts(found)}
    tables = {"thoughts": found.table(), "thoughts-by-condition": found.by_condition()}
    return Section("Thoughts", thought_claims(found, groups), found.notices(), charts, tables)
