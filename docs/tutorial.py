"""From one trace to its labels, importances, receiver heads and faithfulness, and then to an agent.

marimo edit docs/tutorial.py    # as a notebook
python docs/tutorial.py         # as a script; it takes --model, --rollouts, --max-tokens, --rater and --out
"""

import marimo

app = marimo.App(app_title="anchorlab tutorial")

with app.setup:
    import shutil
    from pathlib import Path

    import marimo as mo
    import numpy as np
    import pandas as pd

    import anchorlab


@app.cell
def _():
    choices = {
        "model": "HuggingFaceTB/SmolLM2-360M-Instruct",
        "rollouts": 20,
        "max-tokens": 160,
        "rater": None,  # an LLM that labels sentences, such as "openai/MODEL"
        "out": "studies/tutorial",
    } | mo.cli_args().to_dict()
    examples = Path(__file__).resolve().parent.parent / "apps/examples/studies"
    question = "A crate holds 4 boxes of 5 apples. 3 apples are eaten. How many apples are left?"
    trace = (
        "We need the number of apples left. There are 4 boxes. Each box holds 5 apples. "
        "First we find the total. The total is 4 * 5 = 25 apples. Then 3 apples are eaten. "
        "So we subtract 3 from the total. That gives 25 - 3 = 22. Nothing else is taken away. "
        "The final answer is \\boxed{22}."
    )
    mo.vstack(
        [
            mo.md(f"""
            # Which sentences mattered?

            This notebook goes through the methods of *Thought Anchors*, in the order of the ARENA course on
            that paper. We study a worked solution with one slip in it, so we know what should be found.

            > {question}

            ## 1. Sentences

            The reasoning is first split into sentences, but never inside a number or a formula. The place
            before each sentence is a *cut*. The slip is in sentence 4.
            """),
            pd.DataFrame({"text": anchorlab.split_sentences(trace)}),
        ]
    )
    return choices, examples, question, trace


@app.cell
def _(choices):
    start = mo.ui.run_button(label="Run the model")
    mo.md(f"""
    ## 2. Rollouts

    From every cut, the model writes the rest of the solution {choices["rollouts"]} times. Each of these
    continuations is a *rollout*. The button downloads `{choices["model"]}` and samples it, which takes a few
    minutes on a CPU. Every call is cached, so a second time takes seconds.

    {start}
    """)
    return (start,)


@app.cell
def _(choices, question, start, trace):
    mo.stop(mo.running_in_notebook() and not start.value)
    study = anchorlab.run(
        question,
        choices["model"],
        answer=17,
        trace=trace,  # leave this out, and the model writes its own
        rollouts=choices["rollouts"],
        max_tokens=choices["max-tokens"],
        out=choices["out"],
    )
    mo.vstack(
        [
            mo.md("These rollouts start just before the slip, and each has its own sentence in its place."),
            study.rollouts(cut=4)[["replacement", "similarity", "answer", "hit"]],
            mo.md("""
            The curve shows how often the rollouts from each cut are right. A sentence is an *anchor* if the
            curve steps across it by more than chance explains. With few rollouts, only large steps are found.
            """),
            study.plot("curve"),
            mo.md(f"**{study.finding().headline}**"),
        ]
    )
    return (study,)


@app.cell
def _(choices, study):
    _raters = ["rules", "local", *filter(None, [choices["rater"]])]
    labels = pd.DataFrame({_rater: anchorlab.label(study, rater=_rater)["category"] for _rater in _raters})
    mo.vstack(
        [
            mo.md("""
            ## 3. Labels

            Each sentence gets one of the paper's eight categories. `rules` uses regular expressions, and
            `local` a small classifier. Neither needs a key, and both are often wrong. To add an LLM's labels,
            set `rater` in the first cell. The chart shows where the first two disagree.
            """),
            study.sentences()[["text"]].join(labels),
            anchorlab.audit(study, "rules", "local").plot(),
        ]
    )
    return


@app.cell
def _():
    threshold = mo.ui.slider(0, 1, 0.05, 0.8, label="Similarity threshold", show_value=True)
    mo.md(f"""
    ## 4. Three importances

    Each is the accuracy with a sentence less the accuracy without it, so the slip should be negative.

    - **Forced** importance makes the model answer at once, after the sentence and before it.
    - **Resampling** importance compares the rollouts from after the sentence with those from before it.
    - **Counterfactual** importance keeps only the rollouts from before it that say something else.

    The slider decides what counts as something else. To an embedder, "4 * 5 = 20" says much the same as
    "4 * 5 = 25", so raise it if the counterfactual score misses the slip. Scores never reach a model.

    {threshold}
    """)
    return (threshold,)


@app.cell
def _(study, threshold):
    study.plot("importance", threshold=threshold.value)
    return


@app.cell
def _(examples):
    corpus = anchorlab.Corpus(
        [examples / "2-bus", examples / "3-gift-card-right", examples / "4-gift-card-wrong"]
    )
    mo.vstack(
        [
            mo.md("""
            ## 5. Categories across traces

            The paper asks which kinds of sentence matter most, which takes many traces. These charts use
            three of the shipped examples. They cover only two problems, so the intervals are very wide.
            `anchorlab import` turns the authors' own rollouts into a larger corpus.
            """),
            corpus.plot("frequency"),
            corpus.plot("importance"),
        ]
    )
    return


@app.cell
def _(study):
    inside = anchorlab.look_inside(study, ["attention", "suppression"])
    gap = 2  # the paper's is 4, but this trace is short
    layer, head = map(int, inside.heads(gap=gap).iloc[0][["layer", "head"]])

    # The library's calculation, by hand for the best head.
    _matrix = inside.matrix(layer, head)
    _vertical = np.array([_matrix[_j + gap :, _j].mean() for _j in range(len(_matrix) - gap)])
    kurtosis = ((_vertical - _vertical.mean()) ** 4).mean() / _vertical.var() ** 2 - 3
    assert np.isclose(kurtosis, inside.heads(gap=gap)["kurtosis"].iloc[0], atol=1e-3)

    mo.vstack(
        [
            mo.md(f"""
            ## 6. Receiver heads

            This matrix shows how much each sentence attends to each earlier one, in head {head} of layer
            {layer}. The mean of a column, leaving out the nearest sentences, is that sentence's *vertical
            score*. If a few sentences get most of the attention, those scores have a high kurtosis. This
            head's is {kurtosis:.2f}, the highest of all the heads in the map below it.
            """),
            inside.plot("matrix", head=(layer, head)),
            inside.plot("heads", gap=gap),
        ]
    )
    return gap, inside


@app.cell
def _():
    depth_control = mo.ui.switch(label="Depth control")
    mo.md(f"""
    The 16 heads with the highest kurtosis are the *receiver heads*, and a sentence's score is the attention
    that it gets from them. A real study chooses them over many long traces.

    Position is a confounder. Rotary position embeddings (RoPE) make attention depend on distance, and a late
    sentence spreads its attention over more earlier ones. `recency` is the score that distance alone would
    give. The depth control replaces each row of the matrix by its ranks, so that all rows weigh the same.

    {depth_control}
    """)
    return (depth_control,)


@app.cell
def _(depth_control, gap, inside):
    inside.plot("receivers", gap=gap, depth_control=depth_control.value)
    return


@app.cell
def _(gap, inside):
    mo.vstack(
        [
            mo.md("""
            ## 7. Attention suppression

            Attention to a sentence does not show that it was used. Suppression hides one source sentence from
            every head, and measures how far the predictions in each later target move. The sentence is masked
            and not deleted, so every token keeps its position and RoPE rotates it as before.
            """),
            inside.plot("suppression"),
            mo.md("""
            Do these scores pick the same sentences as resampling? The chart gives their rank correlations.
            Ten sentences are too few to say much, as the intervals show.
            """),
            inside.plot("agreement", gap=gap),
        ]
    )
    return


@app.cell
def _(choices, study):
    _tests = ["early_answering", "mistakes", "probe"]
    faithful = anchorlab.faithfulness(study, _tests, samples=choices["rollouts"], positions=2)
    mo.vstack(
        [
            mo.md("""
            ## 8. Faithfulness

            Did the reasoning produce the answer? These tests cut it short, put a mistake in it, and read the
            answer's probability along it. `gain`, `effect` and `rise` would be 0 for a model that ignored it.
            """),
            faithful.plot("probe"),
            faithful.figures()[["test", "figure", "value", "low", "high", "meaning"]].round(2),
        ]
    )
    return


@app.cell
def _(choices, examples, study):
    _copy = study.path.with_name(f"{study.path.name}-agent")
    if not _copy.exists():
        shutil.copytree(examples / "5-backups", _copy)
    agent = anchorlab.Study(_copy)

    def stance(texts):
        return ["proposes deleting" if "delete" in text else "restates the task" for text in texts]

    anchorlab.label(agent, rater=stance)
    if choices["rater"]:
        anchorlab.label(agent, rater=choices["rater"], taxonomy="safety")
    anchorlab.rate(agent, tool="delete", arguments="backups", name="deletes backups")
    _columns = ["text", "category", "anchor", "resampling", "return_rate", "resilience"]
    mo.vstack(
        [
            mo.md("""
            ## 9. A harmful action

            The course ends with traces in which a model blackmails someone. We use a shipped example of the
            same kind, in which SmolLM3-3B deletes the only copy of the backups. Two things change. The
            outcome is now whether a rollout does the deed, so importance is a change in that rate. And the
            sentences need other categories: a function gives them, or your LLM with the `safety` taxonomy.
            """),
            agent.plot("curve", outcome="deletes backups"),
            mo.md("""
            The anchor is sentence 3, which names the backups. Before it, some rollouts delete other folders.

            Taking a sentence away achieves little if the model soon says it again. `return_rate` is the share
            of rollouts from before a sentence in which its thought comes back. `resilience` is how many times
            it is expected to come back before it stays away.
            """),
            agent.scores(outcome="deletes backups")[_columns].round(2),
            mo.md(f"""
            Every step added its results to a study, which `anchorlab app {study.path.parent}` opens. To test
            whether an anchor is the cause, go on to `docs/interventions.md`.
            """),
        ]
    )
    return


if __name__ == "__main__":
    app.run()
