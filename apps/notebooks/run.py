# /// script
# [tool.marimo.display]
# theme = "system"
# ///
import marimo

app = marimo.App(width="full", app_title="New run · anchorlab")

with app.setup:
    import marimo as mo

    from anchorlab.apps.views import page, shell
    from anchorlab.apps.views.new_run import form, resampling, sources


@app.cell
def _():
    here, panel, changes = shell.begin()
    return changes, here, panel


@app.cell
def _(here):
    place = here()
    page.header("run")
    return (place,)


@app.cell
def _(changes, panel, place):
    changes()
    _listed, resume_buttons = resampling.resumable(place, panel)
    _listed
    return


@app.cell
def _(place):
    starting = sources.source_menu(place).chosen
    mo.vstack([page.heading("Study a trace of your own"), starting().row()])
    return (starting,)


@app.cell
def _(panel, place, starting):
    source = starting()["from"]
    uploaded = sources.upload(place, source, panel).chosen
    uploaded().elements.get("file")
    return source, uploaded


@app.cell
def _(place, source, uploaded):
    file = sources.file_of(uploaded())
    part, _shown = sources.part_controls(place, source, file)
    parted = part.chosen
    _shown
    return file, part, parted


@app.cell
def _(file, parted, place, source):
    turn, _shown = sources.turn_menu(place, source, file, parted())
    _shown
    return (turn,)


@app.cell
def _(place, source):
    fields = form.fields(place, source)
    typed = fields.chosen
    form.layout(fields, source)
    return fields, typed


@app.cell
def _(fields, file, panel, part, place, source, turn):
    run = form.run_button(place, panel, lambda: form.order_of(source, file, fields, part, turn))
    run
    return


@app.cell
def _(file, parted, source, turn, typed):
    form.quote_note(source, file, typed(), parted(), turn)
    return


@app.cell
def _(changes, place):
    changes()
    order, studies = resampling.made(place)
    resampling.traces(order, studies)
    return order, studies


@app.cell
def _(order, panel, place):
    plan = resampling.plan_fields(place, order, panel).chosen
    resampling.plan_layout(plan())
    return (plan,)


@app.cell
def _(order, plan, studies):
    resampling.plan_quotes(order, studies, plan())
    return


if __name__ == "__main__":
    app.run()
