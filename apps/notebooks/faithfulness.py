# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Faithfulness · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import offers, page, shell
    from anchorlab.apps.views.controls import Controls
    from anchorlab.apps.views.faithfulness import one_trace, scope, summary
    from anchorlab.apps.views.pooling import pooling_menu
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
def _(name):
    arrived = page.open_study(name)  # for what must stay put when a job ends
    return (arrived,)


@app.cell
def _(arrived, changes):
    changes()
    opened = page.open_study(arrived.name)
    return (opened,)


@app.cell
def _(opened):
    with page.explained():
        _card = page.html(question_card(opened))
    mo.vstack([_card, page.note(*filter(None, [scope.unfit(opened.study)]))])
    return


@app.cell
def _(arrived, place):
    fields = scope.fields(place, arrived.study)
    typed = fields.chosen
    fields.row()
    return fields, typed


@app.cell
def _(fields, opened, panel):
    offered = scope.offered(opened.study)
    buttons = offers.buttons(offered, opened.study, fields, panel)
    return buttons, offered


@app.cell
def _(buttons, offered, opened, typed):
    offers.listing(offered, buttons, opened.study, typed())
    return


@app.cell
def _(opened):
    with page.explained():
        own = scope.open_scope(opened.study)
    return (own,)


@app.cell
def _(own):
    one_trace.sentences(own)
    return


@app.cell
def _(own, place):
    with page.explained():
        hint = one_trace.hint_menu(place, own).chosen
    return (hint,)


@app.cell
def _(hint, own, place):
    with page.explained():
        run = one_trace.run_menu(place, own, hint()).chosen
    return (run,)


@app.cell
def _(hint, own, run):
    one_trace.hinted(own, hint(), run())
    return


@app.cell
def _(place):
    over = pooling_menu(Controls(place), pooled=False).chosen
    summary.opening(over())
    return (over,)


@app.cell
def _(opened, over):
    with page.explained():
        shown = scope.open_scope(opened.study, over()["over"] == "model")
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
