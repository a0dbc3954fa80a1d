# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Audit · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import audit, page, shell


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
def _(changes, name):
    changes()
    opened = page.open_study(name)
    return (opened,)


@app.cell
def _(opened):
    label_controls = audit.label_controls(opened)
    _help = "Each rater as it labelled. The set named corrected is the newest, with your corrections."
    mo.vstack([page.heading("Sentence labels", _help), page.row(*label_controls.values())])
    return (label_controls,)


@app.cell
def _(label_controls, opened):
    audit.label_audit(opened, label_controls.value)
    return


@app.cell
def _(opened, panel):
    answer_controls = audit.answer_controls(opened, panel)
    _title = page.heading(
        "Verdicts on answers", "Scores count answers by these groups. Corrections win over them."
    )
    mo.vstack([_title, audit.answer_table(opened), page.row(*answer_controls.values())])
    return


if __name__ == "__main__":
    app.run()
