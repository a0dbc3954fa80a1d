# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Audit · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import audit, page
    from anchorlab.apps.views.job_panel import JobPanel


@app.cell
def _():
    get_name, set_name = mo.state(page.requested_study(), allow_self_loops=True)
    return get_name, set_name


@app.cell
def _(get_name, set_name):
    pickers = page.study_pickers(get_name(), set_name)
    mo.vstack([page.header("audit", get_name()), page.row(*pickers)])
    return


@app.cell
def _(get_name, job):
    job.value  # the study is read again when a job has changed it
    opened = page.open_study(get_name())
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


@app.cell
def _():
    panel = JobPanel()
    job = mo.ui.anywidget(panel)
    job
    return job, panel


if __name__ == "__main__":
    app.run()
