# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Compare · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import page, settings
    from anchorlab.apps.views.explorer import Explorer


@app.cell
def _():
    get_left, set_left = mo.state(page.requested_study(), allow_self_loops=True)
    get_right, set_right = mo.state(page.requested_partner("other"), allow_self_loops=True)
    return get_left, get_right, set_left, set_right


@app.cell
def _(get_left, get_right, set_left, set_right):
    left_pickers = page.study_pickers(get_left(), set_left)
    right_pickers = page.study_pickers(get_right(), set_right, "other")
    _pickers = mo.hstack([page.row(*left_pickers), page.row(*right_pickers)], widths="equal", gap=2)
    mo.vstack([page.header("compare", get_left()), _pickers])
    return


@app.cell
def _(get_left, get_right):
    pair = [page.open_study(get_left()), page.open_study(get_right())]
    with page.explained():
        controls = settings.score_controls(*pair)
    page.row(*controls.values())
    return controls, pair


@app.cell
def _(pair):
    widgets = [Explorer(opened, compact=True) for opened in pair]
    explorers = [mo.ui.anywidget(widget) for widget in widgets]
    page.columns(*explorers)
    return (widgets,)


@app.cell
def _(controls, pair, widgets):
    for _widget, _opened in zip(widgets, pair, strict=True):
        _widget.show(_opened, settings.view_of(controls.value))
    return


if __name__ == "__main__":
    app.run()
