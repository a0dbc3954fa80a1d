# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Compare · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import explorer, page, settings, shell
    from anchorlab.apps.views.place import PARTNER


@app.cell
def _():
    here, _panel, changes = shell.begin()
    return changes, here


@app.cell
def _(here):
    place = here()
    names = [shell.study_name(place), shell.partner_name(place)]
    pickers = [shell.study_pickers(place), shell.study_pickers(place, PARTNER)]
    _sides = page.columns(*(page.row(*side) for side in pickers))
    mo.vstack([page.header("compare", names[0]), page.damage(names[1]), _sides])
    return names, place


@app.cell
def _(changes, names, place):
    changes()
    pair = [page.open_study(name) for name in names]
    with page.explained():
        scoring = settings.score_controls(place, *pair).chosen
    scoring().row()
    return pair, scoring


@app.cell
def _(names, place):
    with page.explained():
        widgets = [
            explorer.placed(place, page.open_study(name), prefix, compact=True)
            for name, prefix in zip(names, ["", f"{PARTNER}_"], strict=True)
        ]
    page.columns(*map(mo.ui.anywidget, widgets))
    return (widgets,)


@app.cell
def _(pair, scoring, widgets):
    for _widget, _opened in zip(widgets, pair, strict=True):
        _widget.show(_opened, settings.view_of(scoring()))
    return


if __name__ == "__main__":
    app.run()
