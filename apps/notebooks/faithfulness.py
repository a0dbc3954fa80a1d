# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Faithfulness · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import page, shell
    from anchorlab.apps.views.faithfulness import one_trace, scope, summary
    from anchorlab.apps.views.pooling import pooling_control
    from anchorlab.apps.views.trace_data import question_card


@app.cell
def _():
    here, panel, changes = shell.begin()
    return changes, here, panel


@app.cell
def _(here):
    place = here()
    name = shell.study_name(place)
    pickers = shell.study_pickers(place)
    mo.vstack([page.header("faithfulness", name), page.row(*pickers)])
    return name, place


@app.cell
def _(changes, name):
    changes()
    opened = page.open_study(name)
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
