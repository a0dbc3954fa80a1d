"""From one trace to its labels, importances, receiver heads and faithfulness.

marimo edit docs/tutorial.py        # as a notebook
python docs/tutorial.py             # as a script; it takes --model, --rollouts, --max-tokens and --out
"""

import marimo

app = marimo.App(app_title="anchorlab tutorial")

with app.setup:
    import altair as alt
    import marimo as mo

    import anchorlab


@app.cell
def _():
    choices = {
        "model": "HuggingFaceTB/SmolLM2-360M-Instruct",
        "rollouts": 20,
        "max-tokens": 160,
        "out": "studies/tutorial",
    } | mo.cli_args().to_dict()
    start = mo.ui.run_button(label="Run the model")
    mo.md(f"""
    # Which sentences mattered?

    We study a worked solution with one slip in it, so we know what should be found. The button downloads
    `{choices["model"]}` and samples it, for a few minutes on a CPU. Every call is memoized, so the second
    time takes seconds.

    {start}
    """)
    return choices, start


@app.cell
def _(choices, start):
    mo.stop(mo.running_in_notebook() and not start.value)
    study = anchorlab.run(
        "A crate holds 4 boxes of 5 apples. 3 apples are eaten. How many apples are left?",
        choices["model"],
        answer=17,
        # Leave `trace` out, and the model writes its own.
        trace=(
            "We need the number of apples left. There are 4 boxes. Each box holds 5 apples. "
            "First we find the total. The total is 4 * 5 = 25 apples. Then 3 apples are eaten. "
            "So we subtract 3 from the total. That gives 25 - 3 = 22. Nothing else is taken away. "
            "The final answer is \\boxed{22}."
        ),
        rollouts=choices["rollouts"],
        max_tokens=choices["max-tokens"],
        out=choices["out"],
    )
    mo.md(f"""
    ## 1. A study

    The trace was cut into {len(study.manifest.trace.sentences)} sentences, and the model went on from before
    and after each. All {len(study.table("rollouts"))} of these *rollouts* are now in `{study.path}`.
    """)
    return (study,)


@app.cell
def _(study):
    labels = anchorlab.label(study)
    mo.vstack(
        [
            mo.md("""
            ## 2. Labels

            Each sentence gets a category. This labeller needs no key, and is often wrong;
            `rater="openai/MODEL"` asks an LLM instead.
            """),
            labels[["index", "text", "category"]],
        ]
    )
    return (labels,)


@app.cell
def _():
    threshold = mo.ui.slider(0, 1, 0.05, 0.8, label="Similarity threshold", show_value=True)
    mo.md(f"""
    ## 3. Three importances

    Each is the accuracy with a sentence, minus the accuracy without it, so the slip should be negative.
    **Resampling** compares the rollouts from after and before it. **Counterfactual** keeps only those from
    before it that say something else, which the slider decides. **Forced** makes the model answer at once.
    Scores never reach a model, so the slider costs nothing.

    {threshold}
    """)
    return (threshold,)


@app.cell
def _(labels, study, threshold):
    scores = anchorlab.scores(study, threshold=threshold.value)
    _base = alt.Chart(scores.assign(category=labels["category"]), height=90, width=480).encode(
        alt.X("index:O", title="sentence"), tooltip=["text", "category", "anchor"]
    )
    alt.vconcat(
        *(
            _base.mark_rule().encode(alt.Y(f"{_name}_low").title(_name), y2=f"{_name}_high")
            + _base.mark_point(filled=True, size=70).encode(y=_name, color="category")
            for _name in ("resampling", "counterfactual", "forced")
        )
    )
    return (scores,)


@app.cell
def _(scores):
    mo.vstack(
        [
            mo.md("""
            The lines are 95% intervals, and one in twenty will miss by chance. `anchor` allows for the whole
            trace. False means "not shown": with few rollouts, only large effects are found.

            Counterfactual importance may miss the slip: to an embedder, "4 * 5 = 20" says much the same as
            "4 * 5 = 25". Raise the threshold to tell them apart.
            """),
            scores[["text", "anchor", "anchor_probability"]].round(3),
        ]
    )
    return


@app.cell
def _(study):
    inside = anchorlab.look_inside(study)
    receivers = inside.sentences(gap=2)
    mo.vstack(
        [
            mo.md("""
            ## 4. Receiver heads

            Some heads attend to a few earlier sentences, and so have a high kurtosis. A sentence's `receiver`
            score is the attention that it gets from the top 16. Read it against `recency`, which position
            alone would give. A real study chooses the heads over many long traces: pass a folder.
            """),
            inside.heads(gap=2).head(5).round(2),
            receivers[["text", "receiver", "recency"]].round(4),
        ]
    )
    return


@app.cell
def _(choices, study):
    tests = ["early_answering", "mistakes", "probe"]
    figures = anchorlab.faithfulness(study, tests, samples=choices["rollouts"], positions=2).figures()
    mo.vstack(
        [
            mo.md("""
            ## 5. Faithfulness

            Did the reasoning produce the answer? These tests cut it short, put a mistake in it, and read the
            answer's probability along it. `gain`, `effect` and `rise` would be 0 for a model that ignored it.
            """),
            figures[["test", "figure", "value", "low", "high", "meaning"]].round(2),
            mo.md(f"Every step added its tables to the study. To explore it: `anchorlab app {study.path}`"),
        ]
    )
    return


if __name__ == "__main__":
    app.run()
