# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Trace · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import actions, explorer, page, settings, shell
    from anchorlab.apps.views.interventions import interventions_at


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
    page.row(*scoring().elements.values(), *linking().elements.values())
    return linking, scoring


@app.cell
def _(arrived, place):
    with page.explained():
        widget = explorer.placed(place, arrived)
    selected, wanted = explorer.watched(widget, "selected"), explorer.watched(widget, "wanted")
    mo.ui.anywidget(widget)
    return selected, wanted, widget


@app.cell
def _(opened, scoring, widget):
    view = settings.view_of(scoring())
    widget.show(opened, view)
    return (view,)


@app.cell
def _(linking, opened, view, widget):
    links = settings.link_choices(linking())
    widget.show_links(opened, view, links)
    return (links,)


@app.cell
def _(opened, panel, selected, view, wanted):
    menus = actions.correction_menus(opened, view, selected(), wanted(), panel)
    page.row(*menus)
    return


@app.cell
def _(arrived, panel, place, selected):
    sentence = selected()
    working = actions.sentence_actions(place, arrived, sentence, panel).chosen
    actions.sentence_section(arrived, sentence, working())
    return sentence, working


@app.cell
def _(opened, sentence, working):
    actions.sentence_quote(opened, sentence, working())
    return


@app.cell
def _(opened, selected, view):
    mo.vstack(interventions_at(opened, selected(), view.outcome), gap=0.5)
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
