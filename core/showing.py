"""How a result shows itself in a notebook, as a chart and as a file.

This is the one place where a lower layer reaches the views. It does so by name and only when asked, so no
import depends on them. `apps/views/results.py` says what each kind of result shows.
"""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import altair as alt


def _views() -> Any:
    return import_module("anchorlab.apps.views.showing")


class Shown:
    """Showing reads what is stored, and never reaches a model."""

    def plot(self, name: str | None = None, **options: Any) -> "alt.TopLevelMixin":
        """The app's Altair chart of that name, or else the first that has something to draw."""
        return _views().plot(self, name, options)

    def save(self, file: str | PathLike[str], name: str | None = None, **options: Any) -> Path:
        """As a page that needs no network (.html), or one chart as a figure (.pdf, .svg or .png)."""
        return _views().save(self, Path(file).expanduser(), name, options)

    def _repr_mimebundle_(self, **_: object) -> Any:
        return _views().for_jupyter(self)

    def _display_(self) -> object:
        return _views().for_marimo(self)
