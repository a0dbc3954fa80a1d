# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="New run · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import new_run, page
    from anchorlab.apps.views.job_panel import JobPanel


@app.cell
def _(panel):
    form = new_run.run_form(panel)
    mo.vstack([page.header("run"), new_run.form_layout(form)])
    return


@app.cell
def _():
    panel = JobPanel()
    job = mo.ui.anywidget(panel)
    job
    return job, panel


@app.cell
def _(job, panel):
    job.value  # runs again when a job ends
    step, resample_button = new_run.next_step(panel)
    step
    return


if __name__ == "__main__":
    app.run()
