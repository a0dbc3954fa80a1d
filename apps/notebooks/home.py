# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import home, page, shell


@app.cell
def _():
    here, _panel, changes = shell.begin()
    return changes, here


@app.cell
def _(here):
    search = home.search_field(here()).chosen
    mo.vstack([page.header(""), search().elements["search"]])
    return (search,)


@app.cell
def _(changes):
    changes()
    home.unfinished_note()
    return


@app.cell
def _(changes, search):
    changes()
    home.study_list(search()["search"])
    return


if __name__ == "__main__":
    app.run()
