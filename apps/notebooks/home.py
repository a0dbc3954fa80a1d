# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import home, page


@app.cell
def _():
    search = mo.ui.text(placeholder="Search by problem, model or solution", full_width=True, debounce=200)
    mo.vstack([page.header(""), search])
    return (search,)


@app.cell
def _(search):
    home.study_list(search.value)
    return


if __name__ == "__main__":
    app.run()
