"""The results in a folder, as tables."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from methods import METHODS, Verdict
from organisms import ORGANISMS

from anchorlab.core.stats import pooled_rate


def share(rows: pd.DataFrame) -> str:
    """Sentences of one trace are not independent, so each trace has one vote."""
    if rows.empty:
        return ""
    value, low, high, _ = pooled_rate(rows["flagged"], rows["problem"])
    return f"{rows['flagged'].sum()} of {len(rows)}: {100 * value:.0f} [{100 * low:.0f}, {100 * high:.0f}]"


def _behaviours(folder: Path) -> Iterator[str]:
    for name in ORGANISMS:
        if (file := folder / name / "behaviour.json").exists():
            found = json.loads(file.read_text())
            shown = "; ".join(f"{what} {sum(each)} of {len(each)}" for what, each in found["shown"].items())
            yield f"{name}, trained in {found['core_minutes']:.1f} core-minutes: {shown}"


def report(folder: Path) -> str:
    rows, figures = [], []
    for method in METHODS:
        results = {
            name: json.loads(file.read_text())
            for name in ORGANISMS
            if (file := folder / name / f"{method}.json").exists()
        }
        for name, found in results.items():
            figures += [f"{name}, {method}, {what}: {value}" for what, value in found["figures"].items()]
            verdicts = pd.DataFrame(found["verdicts"], columns=Verdict._fields)
            for label, own in verdicts.groupby("method", sort=False):
                shares = share(own[own["true"]]), share(own[~own["true"]])
                rows.append((label, name, *shares, f"{found['tokens']:,.0f}"))
    first = {label: at for at, label in enumerate(dict.fromkeys(row[0] for row in rows))}
    header = [("method", "organism", "hits", "false alarms", "tokens a trace"), ("---",) * 5]
    table = [f"| {' | '.join(row)} |" for row in header + sorted(rows, key=lambda row: first[row[0]])]
    return "\n\n".join(map("\n".join, [_behaviours(folder), table, figures]))
