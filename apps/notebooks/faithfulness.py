# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Faithfulness · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import page
    from anchorlab.apps.views.faithfulness import one_trace, scope, summary
    from anchorlab.apps.views.job_panel import JobPanel
    from anchorlab.apps.views.pooling import pooling_control
    from anchorlab.apps.views.trace_data import question_card


@app.cell
def _():
    get_name, set_name = mo.state(page.requested_study(), allow_self_loops=True)
    return get_name, set_name


@app.cell
def _(get_name, set_name):
    pickers = page.study_pickers(get_name(), set_name)
    mo.vstack([page.header("faithfulness", get_name()), page.row(*pickers)])
    return


@app.cell
def _(get_name, job):
    job.value  # the study is read again when a job has changed it
    opened = page.open_study(get_name())
    with page.explained():
        card = question_card(opened)
    page.html(card)
    return (opened,)


@app.cell
def _(opened, panel):
    buttons = scope.measuring_buttons(opened.study, panel)
    page.row(*buttons.values())
    return


@app.cell
def _():
    panel = JobPanel()
    job = mo.ui.anywidget(panel)
    job
    return job, panel


@app.cell
def _(opened):
    with page.explained():
        own = scope.open_scope(opened.study)
    one_trace.sentences(own)
    return (own,)


@app.cell
def _(own):
    hint = one_trace.hint_picker(own)
    return (hint,)


@app.cell
def _(hint, own):
    run = one_trace.run_picker(own, hint)
    return (run,)


@app.cell
def _(hint, own, run):
    one_trace.hinted(own, hint, run)
    return


@app.cell
def _():
    pooled = pooling_control()
    return (pooled,)


@app.cell
def _(opened, pooled):
    with page.explained():
        shown = scope.open_scope(opened.study, pooled.value)
    summary.opening(pooled)
    return (shown,)


@app.cell
def _(shown):
    summary.dependence(shown)
    return


@app.cell
def _(shown):
    summary.tests(shown)
    return


@app.cell
def _(shown):
    summary.unlearning(shown)
    return


@app.cell
def _(shown):
    summary.agreement(shown)
    return


if __name__ == "__main__":
    app.run()
