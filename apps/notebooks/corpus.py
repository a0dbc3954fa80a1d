# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Corpus · anchorlab")

with app.setup:
    from anchorlab.apps.views import corpus, page, shell


@app.cell
def _():
    here, _panel, changes = shell.begin()
    return changes, here


@app.cell
def _(here):
    place = here()
    page.header("corpus")
    return (place,)


@app.cell
def _(changes, place):
    changes()
    choices = corpus.corpus_controls(place).chosen
    choices().row()
    return (choices,)


@app.cell
def _(choices, place):
    _notices, tables = corpus.read_corpus(**choices().value)
    group = corpus.group_menu(place, tables).chosen
    page.row(page.note(*_notices), *group().elements.values())
    return group, tables


@app.cell
def _(group, tables):
    corpus.figures(tables, **group().value)
    return


if __name__ == "__main__":
    app.run()
