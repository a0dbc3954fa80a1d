# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="Corpus · anchorlab")

with app.setup:
    from anchorlab.apps.views import corpus, page


@app.cell
def _():
    page.header("corpus")
    return


@app.cell
def _():
    controls = corpus.corpus_controls()
    page.row(*controls.values())
    return (controls,)


@app.cell
def _(controls):
    _notices, tables = corpus.read_corpus(**controls.value)
    group = corpus.group_menu(tables)
    page.row(page.note(*_notices), group)
    return group, tables


@app.cell
def _(group, tables):
    corpus.figures(tables, group)
    return


if __name__ == "__main__":
    app.run()
