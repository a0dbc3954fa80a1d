# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Compare · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import compare, page, settings, shell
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
    pair = compare.opened_pair(names)
    scoring = compare.score_controls(place, pair).chosen
    switch = settings.more_switch(place).chosen
    all_settings = scoring()
    return all_settings, pair, scoring, switch


@app.cell
def _(all_settings, pair, place, switch):
    mo.vstack([settings.settings_row(place, switch(), all_settings), compare.caveat(pair)])
    return


@app.cell
def _(names, place):
    widgets = compare.explorers(place, compare.opened_pair(names))
    compare.side_by_side(widgets)
    return (widgets,)


@app.cell
def _(pair, scoring, switch, widgets):
    compare.show(widgets, pair, settings.view_of(scoring()), switch()["more"])
    return


if __name__ == "__main__":
    app.run()
