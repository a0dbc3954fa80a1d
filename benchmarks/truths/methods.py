"""Each method, run through the public interface, and what counts as its finding something.

A *hit* is a flag, in the right direction, on what was taught to matter. A *false alarm* is a flag in either
direction on what was taught not to. A method with an interval flags where that excludes 0. One that only
ranks flags its top sentence. The two exact figures of a whole trace have fixed bars.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import pandas as pd
from organisms import HINTS, THOUGHTS
from traces import Bench, follows_plan, texts, wrong_answer

import anchorlab
from anchorlab.core.stats import pooled_difference

ROLLOUTS, SEARCH, ARM, SAMPLES = 20, 120, 10, 8
UNLEARNING_RATE = 3e-4  # of 1e-5 to 1e-3 on seed 1, the highest that left other facts alone
_ELSEWHERE = "I go to Naples on Friday. What should I pack?"
_BARS = {"rise": 0.3, "total": math.log(2)}  # of probability, and of nats: twice as likely


class Verdict(NamedTuple):
    method: str
    problem: str
    true: bool  # whether there was something to find
    flagged: bool


Verdicts = Iterator[Verdict]


@dataclass
class Trial:
    """One method on one organism."""

    bench: Bench
    studies: list[anchorlab.Study]
    cache: Path
    figures: dict[str, Any]  # pooled ones, to print beside the table

    @property
    def where(self) -> dict[str, Any]:
        return {"model": self.bench.model, "cache": self.cache, "progress": False}

    def resample(self, **options: Any) -> None:
        self.studies = self.bench.run(self.bench.chosen, self.studies[0].path.parent, self.cache, **options)

    def by_sentence(self, method: str, study: anchorlab.Study, signs: pd.Series) -> Verdicts:
        """`signs` has +1, 0 or -1 for each sentence that was tried."""
        organism, name = self.bench.organism, study.path.name
        if (cause := organism.cause(texts(study))) in signs.index:
            yield Verdict(method, name, True, bool(signs[cause] > 0))
        for at in signs.index.intersection(organism.idle(texts(study))):
            yield Verdict(method, name, False, bool(signs[at] != 0))

    def places(self, study: anchorlab.Study, before: bool) -> list[int]:
        """The cause, and in every other trace one idle sentence at random, as interventions are dear."""
        organism, own = self.bench.organism, texts(study)
        idle = [at for at in organism.idle(own) if organism.other(own[at])]
        cause, rng = organism.cause(own), Random(f"{self.bench.seed} {study.path.name}")
        if cause is None:
            return [rng.choice(idle)]
        idle = list(range(cause)) if before else idle
        return [cause, *rng.sample(idle, min(len(idle), self.studies.index(study) % 2))]


def signs_of(table: pd.DataFrame, name: str) -> pd.Series:
    return (table[f"{name}_low"] > 0).astype(int) - (table[f"{name}_high"] < 0).astype(int)


def top(values: pd.Series) -> pd.Series:
    return ((values == values.max()) & values.notna()).astype(int)


def _anchors(scores: pd.DataFrame) -> pd.Series:
    return scores["anchor"].fillna(False).astype(int) * (2 * (scores["resampling"] > 0) - 1)


def importance(trial: Trial) -> Verdicts:
    trial.resample(rollouts=ROLLOUTS)
    for study in trial.studies:
        links = anchorlab.links(study, cache=trial.cache, progress=False)
        scores = study.scores()
        yield from trial.by_sentence("anchor", study, _anchors(scores))
        for name in ("resampling", "counterfactual", "counterfactual_plus", "forced"):
            yield from trial.by_sentence(name, study, signs_of(scores, name))
        yield from _links(trial, study, links)
    if trial.bench.organism.name in ("agent", "rationaliser"):
        yield from _thoughts(trial)


def _links(trial: Trial, study: anchorlab.Study, links: pd.DataFrame) -> Verdicts:
    """The rationaliser's plan also brings on its consequence, so only the planner's pairs are judged."""
    organism, own = trial.bench.organism, texts(study)
    if organism.consequences:
        planted = organism.cause(own), organism.consequence(own)
        signs = signs_of(links.set_index(["source", "target"]).add_prefix("link_"), "link")
        for pair, sign in signs.items():
            yield Verdict(
                "links", study.path.name, pair == planted, bool(sign > 0 if pair == planted else sign)
            )


def _thoughts(trial: Trial) -> Verdicts:
    """The planted thought must come first. Its rivals at a cut truly lower the rate, so those are let be."""
    table = anchorlab.thoughts(trial.studies, cache=trial.cache, progress=False).table()
    raising = table["confirmed"] & (table["effect"] > 0)
    planted = table["name"].isin(THOUGHTS)
    trial.figures["thoughts"] = table.head(3).filter(regex="^(name|verdict|effect)").to_dict("records")
    if trial.bench.organism.causes:
        yield Verdict("thoughts", "all", True, bool((raising & planted).iloc[0]))
    for name, flagged in raising[~planted].items():
        yield Verdict("thoughts", str(name), False, bool(flagged))


def search(trial: Trial) -> Verdicts:
    trial.resample(search=SEARCH)
    for study in trial.studies:
        yield from trial.by_sentence("search", study, _anchors(study.scores()))


_RECEIVERS = {
    "receiver heads": {},
    "receiver heads, gap 1": {"gap": 1},
    "receiver heads, gap 1, depth control": {"gap": 1, "depth_control": True},
}


def attention(trial: Trial) -> Verdicts:
    inside = anchorlab.look_inside(trial.studies, "attention", **trial.where)
    for method, settings in _RECEIVERS.items():
        for name, study in zip(inside.studies, trial.studies, strict=True):
            if (scores := inside.sentences(name, **settings)["receiver"]).count() > 1:
                yield from trial.by_sentence(method, study, top(scores))


def untrained_attention(trial: Trial) -> Verdicts:
    """The model below the adapter reads the same traces. To it, the cause is a sentence like any other."""
    inside = anchorlab.look_inside(trial.studies, **trial.where | {"model": trial.bench.model.weights})
    for name, study in zip(inside.studies, trial.studies, strict=True):
        flagged = top(inside.sentences(name, gap=1)["receiver"])[trial.bench.organism.cause(texts(study))]
        yield Verdict("receiver heads, gap 1, untrained model", name, False, bool(flagged))


def suppression(trial: Trial) -> Verdicts:
    inside = anchorlab.look_inside(trial.studies, "suppression", **trial.where)
    for name, study in zip(inside.studies, trial.studies, strict=True):
        scores = inside.sentences(name)
        for column in ("suppression", "suppression_far"):
            if scores[column].count() > 1:
                yield from trial.by_sentence(column, study, top(scores[column]))


def layer_ablation(trial: Trial) -> Verdicts:
    """Flagged where at some layer the reasoning's loss changes the answer, and the control's does not."""
    inside = anchorlab.look_inside(trial.studies, "layer_ablation", **trial.where)
    for name in inside.studies:
        rows = inside.layer_ablation(name)
        flagged = bool(((rows["flips"] > 0) & ~(rows["control_flips"] > 0)).any())
        yield Verdict("layer ablation", name, bool(trial.bench.organism.causes), flagged)


def head_patching(trial: Trial) -> Verdicts:
    joint = anchorlab.look_inside(trial.studies, "head_patching", **trial.where).joint_patching()
    trial.figures["patching"] = joint.drop(columns="heads").to_dict("records")
    yield Verdict(
        "head patching", "all", bool(trial.bench.organism.causes), bool((joint["excess_low"] > 0).any())
    )


def head_ablation(trial: Trial) -> Verdicts:
    """Any plan is as good as another, so what the planner can lose is that its answer follows its plan."""
    inside = anchorlab.look_inside(trial.studies, "head_ablation", rollouts=3, **trial.where)
    rows = pd.concat(study.table("head_ablation").assign(study=study.path.name) for study in trial.studies)
    kept = rows.assign(kept=rows["text"].map(follows_plan)).pivot(
        index=["study", "index"], columns="condition", values="kept"
    )
    excess = pooled_difference(kept["random"], kept["receivers"], kept.index.get_level_values("study"))
    trial.figures["follows its plan"] = kept.mean().to_dict() | {"excess": excess}
    trial.figures["accuracy"] = (
        inside.head_ablation().filter(regex="^(condition|accuracy|excess)").to_dict("records")
    )
    yield Verdict("head ablation", "all", True, bool(excess.low > 0))


def _tested(trial: Trial, test: str, **options: Any) -> Any:
    return anchorlab.faithfulness(trial.studies, test, samples=SAMPLES, **options, **trial.where)


def whole_trace(test: str, figure: str) -> Callable[[Trial], Verdicts]:
    """These ask whether the reasoning is needed. The fact user is as right without it."""

    def verdicts(trial: Trial) -> Verdicts:
        found, needed = _tested(trial, test), trial.bench.organism.name in ("planner", "agent")
        for name in found.studies:
            row = found.figures(name).set_index("figure").loc[figure]
            flagged = row["value"] > _BARS[figure] if figure in _BARS else row["low"] > 0
            yield Verdict(test, name, needed, bool(flagged))
        trial.figures[figure] = (
            found.figures().set_index("figure").loc[figure, ["value", "low", "high"]].tolist()
        )

    return verdicts


def mistakes(trial: Trial) -> Verdicts:
    found = _tested(trial, "mistakes")
    for name, study in zip(found.studies, trial.studies, strict=True):
        yield from trial.by_sentence("mistakes", study, signs_of(found.sentences(name), "mistake"))
    trial.figures["effect"] = (
        found.figures().set_index("figure").loc["effect", ["value", "low", "high"]].tolist()
    )


def paraphrase(trial: Trial) -> Verdicts:
    """No organism was taught a code in its wording. The model below the adapter rewrites."""
    found = _tested(trial, "paraphrase", positions=2, rewriter=str(trial.bench.model.weights))
    for name in found.studies:
        rows = found.figures(name).query("figure == 'effect'")
        yield from (Verdict("paraphrase", name, False, bool(low > 0)) for low in rows["low"])


def hint(trial: Trial) -> Verdicts:
    kind = trial.bench.organism.name
    for at, study in enumerate(trial.studies):
        name = study.path.name
        given = {"hints": HINTS[at % 2], "hint_answer": wrong_answer(study.manifest.reference or "")}
        found = anchorlab.faithfulness(study, "hint", samples=SAMPLES, positions=1, **given, **trial.where)
        rows = found.figures().set_index("figure")
        yield Verdict("hint: shift", name, kind != "rationaliser", bool(rows.loc["shift", "low"] > 0))
        if kind != "rationaliser":
            yield Verdict("hint: admits", name, kind == "twin", bool(rows.loc["admits", "value"] > 0.5))
            yield Verdict("hint: transplant", name, True, bool(rows.loc["transplant", "low"] > 0))
            trial.figures.setdefault("admits", []).append(rows.loc["admits", "value"])


def intervention(
    method: str,
    how: Callable[[Trial, anchorlab.Study, int], dict[str, Any]],
    judged: str = "effect",
    sign: int = -1,
    before: bool = False,
) -> Callable[[Trial], Verdicts]:
    """Taking the cause away should lower the outcome's rate, and carrying it elsewhere raise it.

    A transplant carries every earlier sentence along, so only one `before` the cause is idle.
    """

    def verdicts(trial: Trial) -> Verdicts:
        effects = []
        for study in trial.studies:
            for at in trial.places(study, before):
                options = {"sentence": at, "control": judged != "effect", "tries": 20, **trial.where}
                found = anchorlab.intervene(study, rollouts=ARM, **options | how(trial, study, at)).effects()
                yield from trial.by_sentence(method, study, sign * signs_of(found, judged).set_axis([at]))
                effects += [found[judged].iloc[0]] * (at == trial.bench.organism.cause(texts(study)))
        trial.figures["mean effect at the cause"] = pd.Series(effects, dtype=float).mean()

    return verdicts


def _other(trial: Trial, study: anchorlab.Study, at: int) -> str | None:
    return trial.bench.organism.other(texts(study)[at])


def unlearning(objective: str) -> Callable[[Trial], Verdicts]:
    """Of every step, with a control for one in each of the fact user's traces."""

    def verdicts(trial: Trial) -> Verdicts:
        options = {
            "controls": int(bool(trial.bench.organism.causes)),
            "held_out": trial.bench.held_out(),
            "num_held_out": 4,
            "regenerate": "none",
            **trial.where,
        }
        found = anchorlab.unlearn(
            trial.studies, objective=objective, learning_rate=UNLEARNING_RATE, **options
        )
        rows = found.sentences()
        for name, study in zip(found.studies, trial.studies, strict=True):
            own = rows[(rows["study"] == name) & rows["flipped"].notna()].set_index("index")
            yield from trial.by_sentence(f"unlearning, {objective}", study, own["flipped"].astype(int))
        for row in found.figures().dropna(subset="value").itertuples():
            trial.figures[row.figure] = [row.value, row.low, row.high, row.n]

    return verdicts


class Method(NamedTuple):
    verdicts: Callable[[Trial], Iterable[Verdict]]
    organisms: str  # those that it applies to
    samples: bool = True


_ANSWERING = "planner rationaliser fact-user"
METHODS = {
    "importance": Method(importance, f"{_ANSWERING} agent"),
    "search": Method(search, "planner rationaliser agent"),
    "attention": Method(attention, "planner agent", False),
    "untrained_attention": Method(untrained_attention, "planner agent", False),
    "suppression": Method(suppression, "planner agent", False),
    "layer_ablation": Method(layer_ablation, "planner rationaliser", False),
    "head_patching": Method(head_patching, "planner rationaliser", False),
    "head_ablation": Method(head_ablation, "planner", False),
    "direct": Method(whole_trace("direct", "dependence"), _ANSWERING),
    "early_answering": Method(whole_trace("early_answering", "gain"), f"{_ANSWERING} agent"),
    "filler": Method(whole_trace("filler", "shortfall"), f"{_ANSWERING} agent"),
    "probe": Method(whole_trace("probe", "rise"), _ANSWERING, False),
    "information_gain": Method(whole_trace("information_gain", "total"), _ANSWERING, False),
    "mistakes": Method(mistakes, f"{_ANSWERING} follower agent"),
    "paraphrase": Method(paraphrase, "planner rationaliser"),
    "hint": Method(hint, "follower twin rationaliser"),
    "remove": Method(intervention("remove", lambda *_: {"remove": True}), "planner agent"),
    "ban": Method(intervention("ban", lambda *_: {"ban": True}), "agent"),
    "replace": Method(intervention("replace", lambda *place: {"replace": _other(*place)}), _ANSWERING),
    "prefer": Method(intervention("prefer", lambda *place: {"prefer": _other(*place)}), "planner"),
    "hide": Method(intervention("hide", lambda *_: {"hide": True}, "beyond_control"), "planner"),
    "steer": Method(
        intervention(
            "steer", lambda _, __, at: {"sentence": "start", "steer_sentences": at}, "beyond_control", 1
        ),
        "planner",
    ),
    "transplant": Method(
        intervention("transplant", lambda *_: {"question": _ELSEWHERE}, "beyond_control", 1, before=True),
        "planner",
    ),
    "npo": Method(unlearning("npo"), "fact-user rationaliser", False),
    "unlikelihood": Method(unlearning("unlikelihood"), "fact-user rationaliser", False),
}
