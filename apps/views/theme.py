"""How the app's charts look, whatever marimo's own theme."""

from typing import Any

import altair as alt

# A chart is saved without the page behind it, so its text has to be legible on white and on black.
INK = "#747c86"
# The menu's other entries lead to Vega's online editor, and would take the chart's data there.
EMBEDDING = {
    "embedOptions": {"actions": {"export": True, "source": False, "compiled": False, "editor": False}}
}


def use_in_app() -> None:
    """For the whole process, so never in a user's own notebook."""
    alt.theme.register("anchorlab", enable=True)(_theme)


def _theme() -> Any:
    text = {"labelColor": INK, "titleColor": INK}
    lines = {"domainColor": INK, "tickColor": INK, "gridColor": INK, "gridOpacity": 0.2}
    return {
        "usermeta": EMBEDDING,
        "config": {
            "background": "transparent",
            "view": {"continuousWidth": 300, "continuousHeight": 300, "stroke": INK, "strokeOpacity": 0.3},
            "axis": text | lines,
            "legend": text,
            "header": text,
            "title": {"color": INK, "subtitleColor": INK},
            "text": {"color": INK},
        },
    }
