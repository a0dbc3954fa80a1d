# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="New run · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import new_run, page, shell


@app.cell
def _():
    here, panel, changes = shell.begin()
    return changes, panel


@app.cell
def _(panel):
    form = new_run.run_form(panel)
    mo.vstack([page.header("run"), new_run.form_layout(form)])
    return


if __name__ == "__main__":
    app.run()
