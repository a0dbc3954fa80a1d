# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Attention · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import offers, page, shell
    from anchorlab.apps.views.controls import Controls
    from anchorlab.apps.views.pooling import pooling_menu
    from anchorlab.apps.views.whitebox import scope, sections


@app.cell
def _():
    here, panel, changes = shell.begin()
    return changes, here, panel


@app.cell
def _(here):
    place = here()
    name = shell.study_name(place)
    pickers = shell.study_pickers(place)
    mo.vstack([page.header("attention", name), page.row(*pickers)])
    return name, place


@app.cell
def _(name):
    arrived = page.open_study(name)  # for what must stay put when a job ends
    return (arrived,)


@app.cell
def _(arrived, changes):
    changes()
    opened = page.open_study(arrived.name)
    return (opened,)


@app.cell
def _(arrived, place):
    over = pooling_menu(Controls(place), pooled=True).chosen
    chosen = scope.scoring_controls(place).chosen
    fields = offers.fields(place, arrived.study)
    typed = fields.chosen
    page.row(*over().elements.values(), *chosen().elements.values(), *fields.elements.values())
    return chosen, fields, over, typed


@app.cell
def _(chosen):
    scoring = chosen().value
    return (scoring,)


@app.cell
def _(opened, over):
    with page.explained():
        shown = scope.open_scope(opened.study, over()["over"] == "model")
    return (shown,)


@app.cell
def _(shown):
    sections.provenance(shown)
    return


@app.cell
def _(fields, panel, scoring, shown):
    offered = scope.offered(shown, scoring)
    buttons = offers.buttons(offered, shown.study, fields, panel)
    return buttons, offered


@app.cell
def _(buttons, offered, shown, typed):
    offers.listing(offered, buttons, shown.study, typed())
    return


@app.cell
def _(scoring, shown):
    sections.receivers(shown, scoring)
    return


@app.cell
def _(place, scoring, shown):
    picker = sections.head_picker(place, shown, scoring)
    return (picker,)


@app.cell
def _(picker, place, scoring, shown):
    picked = sections.picked_head(place, shown, scoring, picker)
    sections.head_matrix(shown, scoring, picker, picked)
    return (picked,)


@app.cell
def _(picked, scoring, shown):
    sections.vertical(shown, scoring, picked)
    return


@app.cell
def _(scoring, shown):
    sections.suppression(shown, scoring)
    return


@app.cell
def _(scoring, shown):
    sections.agreement(shown, scoring)
    return


@app.cell
def _(shown):
    sections.layers(shown)
    return


@app.cell
def _(shown):
    sections.patching(shown)
    return


@app.cell
def _(shown):
    sections.head_ablation(shown)
    return


if __name__ == "__main__":
    app.run()
