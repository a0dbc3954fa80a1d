# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Trace · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import actions, explorer, next_step, page, sentence_actions, settings, shell


@app.cell
def _():
    here, panel, changes = shell.begin()
    return changes, here, panel


@app.cell
def _(here):
    place = here()
    name = shell.study_name(place)
    pickers = shell.study_pickers(place)
    mo.vstack([page.header("trace", name), page.row(*pickers)])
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
def _(opened, place):
    with page.explained():
        scoring = settings.score_controls(place, opened).chosen
        linking = settings.link_controls(place, opened).chosen
    switch = settings.more_switch(place).chosen
    all_settings = scoring(), linking()
    return all_settings, linking, scoring, switch


@app.cell
def _(linking, scoring):
    view, links = settings.view_of(scoring()), settings.link_choices(linking())
    return links, view


@app.cell
def _(opened, panel, place, view):
    with page.explained():
        stepping = next_step.step_controls(place, opened, view, panel).chosen
    next_step.opening(opened, view, stepping())
    return (stepping,)


@app.cell
def _(opened, stepping, view):
    next_step.step_quote(opened, view, stepping())
    return


@app.cell
def _(all_settings, opened, place, switch):
    mo.vstack([next_step.question(opened), settings.settings_row(place, switch(), *all_settings)])
    return


@app.cell
def _(arrived, place):
    with page.explained():
        _outcome = settings.chosen_outcome(place, arrived)
        widget = explorer.placed(place, arrived, within="trace", outcome=_outcome)
    selected, wanted = explorer.watched(widget, "selected"), explorer.watched(widget, "wanted")
    mo.ui.anywidget(widget)
    return selected, wanted, widget


@app.cell
def _(links, opened, switch, view, widget):
    with page.explained():
        widget.show(opened, view, links=links, more=switch()["more"])
    return


@app.cell
def _(opened, panel, selected, view, wanted):
    menus = actions.correction_menus(opened, view, selected(), wanted(), panel)
    page.row(*menus)
    return


@app.cell
def _(arrived, panel, place, selected):
    sentence = selected()
    working = sentence_actions.controls_for(place, arrived, sentence, panel).chosen
    sentence_actions.section(arrived, sentence, working())
    return sentence, working


@app.cell
def _(opened, sentence, working):
    sentence_actions.quote(opened, sentence, working())
    return


@app.cell
def _(changes, opened, sentence, view):
    changes()
    sentence_actions.meanings(opened, sentence, view.outcome)
    return


@app.cell
def _(arrived, panel, place):
    study_controls = actions.study_actions(place, arrived, panel)
    actions.study_section(study_controls)
    return


@app.cell
def _(links, opened, view):
    downloads = actions.downloads(opened, view, links)
    page.row(*downloads)
    return


if __name__ == "__main__":
    app.run()
