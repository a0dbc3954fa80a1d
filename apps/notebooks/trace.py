# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Trace · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import actions, page, settings
    from anchorlab.apps.views.explorer import Explorer, requested_sentence
    from anchorlab.apps.views.job_panel import JobPanel


@app.cell
def _():
    get_name, set_name = mo.state(page.requested_study(), allow_self_loops=True)
    return get_name, set_name


@app.cell
def _(get_name, set_name):
    pickers = page.study_pickers(get_name(), set_name)
    mo.vstack([page.header("trace", get_name()), page.row(*pickers)])
    return


@app.cell
def _(get_name, job):
    job.value  # the study is read again when a job has changed it
    opened = page.open_study(get_name())
    return (opened,)


@app.cell
def _(opened):
    with page.explained():
        controls = settings.score_controls(opened)
        link_controls = settings.link_controls(opened)
    page.row(*controls.values(), *link_controls.values())
    return controls, link_controls


@app.cell
def _(get_name):
    with page.explained():
        widget = Explorer(page.open_study(get_name()), requested_sentence())
    explorer = mo.ui.anywidget(widget)
    explorer
    return explorer, widget


@app.cell
def _(controls, opened, widget):
    view = settings.view_of(controls.value)
    widget.show(opened, view)
    return (view,)


@app.cell
def _(link_controls, opened, view, widget):
    widget.show_links(opened, view, link_controls.value)
    return


@app.cell
def _():
    panel = JobPanel()
    job = mo.ui.anywidget(panel)
    job
    return job, panel


@app.cell
def _(explorer, opened, panel, view):
    sentence_controls = actions.sentence_actions(opened, view, explorer.value, panel)
    actions.sentence_section(opened, view, explorer.value["selected"], sentence_controls)
    return


@app.cell
def _(opened, panel):
    study_controls = actions.study_actions(opened, panel)
    mo.vstack([page.heading("The whole study"), page.row(*study_controls.values())])
    return


@app.cell
def _(link_controls, opened, view):
    downloads = actions.downloads(opened, view, link_controls.value)
    page.row(*downloads)
    return


if __name__ == "__main__":
    app.run()
