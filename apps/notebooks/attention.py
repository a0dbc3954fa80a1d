# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Attention · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import page, shell
    from anchorlab.apps.views.pooling import pooling_control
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
def _():
    pooled = pooling_control()
    scoring = scope.scoring_controls()
    page.row(pooled, *scoring.values())
    return pooled, scoring


@app.cell
def _(changes, name, pooled):
    changes()
    with page.explained():
        shown = scope.open_scope(page.open_study(name).study, pooled.value)
    sections.provenance(shown)
    return (shown,)


@app.cell
def _(panel, shown):
    buttons = scope.measuring_buttons(shown.study, panel)
    page.row(*buttons.values())
    return


@app.cell
def _(scoring, shown):
    picker = sections.head_picker(shown, scoring.value)
    sections.receivers(shown, scoring.value, picker)
    return (picker,)


@app.cell
def _(picker, scoring, shown):
    sections.head_matrix(shown, scoring.value, picker)
    return


@app.cell
def _(picker, scoring, shown):
    sections.vertical(shown, scoring.value, picker)
    return


@app.cell
def _(shown):
    sections.suppression(shown)
    return


@app.cell
def _(scoring, shown):
    sections.agreement(shown, scoring.value)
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
