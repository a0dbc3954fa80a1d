# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Findings · anchorlab")

with app.setup:
    from anchorlab.apps.views import findings, page, shell


@app.cell
def _():
    here, panel, changes = shell.begin()
    return changes, here, panel


@app.cell
def _(here):
    place = here()
    page.header("findings")
    return (place,)


@app.cell
def _(changes, place):
    changes()
    choices = findings.controls(place).chosen
    choices().row()
    return (choices,)


@app.cell
def _(choices):
    shown = findings.read(**choices().value)
    findings.opening(shown)
    return (shown,)


@app.cell
def _(panel, shown):
    offer = findings.thoughts_button(shown, panel)
    findings.recurring(shown, offer)
    return


if __name__ == "__main__":
    app.run()
