# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Audit · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import actions, audit, page, shell


@app.cell
def _():
    here, panel, changes = shell.begin()
    return changes, here, panel


@app.cell
def _(here):
    place = here()
    name = shell.study_name(place)
    pickers = shell.study_pickers(place)
    mo.vstack([page.header("audit", name), page.row(*pickers)])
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
def _(arrived, panel, place):
    labelling = actions.labelling(place, arrived.study, panel)
    _help = "Each rater as it labelled. The set named corrected is the newest, with your corrections."
    mo.vstack([page.heading("Sentence labels", _help), labelling.row()])
    return


@app.cell
def _(opened, place):
    compared = audit.label_controls(place, opened).chosen
    compared().row()
    return (compared,)


@app.cell
def _(compared, opened):
    audit.label_audit(opened, compared())
    return


@app.cell
def _(opened):
    audit.answer_table(opened)
    return


@app.cell
def _(opened, panel, place):
    with page.explained():
        answer_controls = audit.answer_controls(place, opened, panel)
    answer_controls.row()
    return


if __name__ == "__main__":
    app.run()
