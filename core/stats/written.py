"""Estimates as text, wherever people read them.

A number is rounded once, from full precision, as Python's `format` does it: an exact half goes to the even
digit. `number` and `percent` in the explorer's `dom.js` keep to the same rule.
"""

import pandas as pd


def written(
    value: float, low: float | None = None, high: float | None = None, sign: str = "+", digits: int = 2
) -> str:
    if pd.isna(value):
        return "-"
    form = f"{sign}z.{digits}f"
    return f"{value:{form}}" + ("" if pd.isna(low) else f" [{low:{form}}, {high:{form}}]")


def written_rate(value: float, graded: bool = False) -> str:
    """A share of rollouts, or the mean of an outcome that is a number."""
    return "-" if pd.isna(value) else f"{value:.2f}" if graded else f"{value:.0%}"
