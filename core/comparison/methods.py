"""A paper's methods paragraph, from the studies' own settings."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version

import pandas as pd

from ..errors import count_of
from ..faithfulness import Faithfulness
from ..outcomes import OUTCOMES, definition, outcome_in_force
from .group import Group

_LANHAM = "Lanham and others, 2023"
_SOURCES = {
    "direct": "CoTLab 0.8.0",
    "hint": "Turpin and others, 2023; Chen and others, 2025",
    "probe": "Chain-of-Probe",
    "information_gain": "Ton and others, 2024",
} | dict.fromkeys(("early_answering", "mistakes", "paraphrase", "filler"), _LANHAM)


def methods_paragraph(groups: Sequence[Group], paired: bool, more: Sequence[str] = ()) -> str:
    """`more` are sentences on other methods that the report used."""
    formats = _each(study.manifest.format for group in groups for study in group.studies)
    pairing = "Conditions are paired by problem. " * paired
    return " ".join(
        [
            "Sentence importance was measured by resampling (Bogdan and others, 2025, Thought Anchors, arXiv 2506.19143).",
            *(line for group in groups for line in _of_group(group, len(groups) > 1)),
            *dict.fromkeys(_cited(groups)),
            *more,
            f"{pairing}The problem is the unit, and intervals are 95%, from the jackknife over problems. "
            "A claim about one of several categories or figures allows for their number (Bonferroni). "
            f"The figures were computed by anchorlab {version('anchorlab')}, from studies in format {formats}.",
        ]
    )


def _of_group(group: Group, named: bool) -> Iterator[str]:
    manifests, traces, traits = [study.manifest for study in group.studies], group.traces, group.traits
    model, settings = manifests[0].model, [each.settings for each in manifests]
    about = {"revision": (model.revision or "")[:8], "weights": traits["weights"], "in": model.dtype}
    details = ", ".join(f"{name} {value}" for name, value in about.items() if value)
    made = _each(each.trace.origin for each in manifests)
    yield (
        f"{f'Under {group.name}, the' if named else 'The'} model is {model.label}{f' ({details})' * bool(details)}, "
        f"with {count_of(len(traces), 'trace')} ({made}) of {count_of(traces['problem'].nunique(), 'problem')} "
        f"and {count_of(traces['sentences'].sum(), 'sentence')}."
    )
    for name in ("system prompt", "template", "template options", "reasoning", "hooks", "splitter"):
        if traits.get(name):
            yield f"Its {name}: “{traits[name]}”."
    if total := traces["rollouts"].sum():
        known = {
            name.replace("_", "-"): _each(getattr(each, name) for each in settings)
            for name in ("temperature", "top_p", "max_tokens", "seed")
        }
        how = ", ".join(f"{name} {value}" for name, value in known.items() if value)
        yield (
            f"It has {count_of(total, 'rollout')}{' from searches' * bool(traits['rollouts'])}, with a median of "
            f"{traces['per_cut'].median():g} a cut{f' ({how})' * bool(how)}; {traces['cut_off'].sum() / total:.1%} were "
            f"cut off and {traces['empty'].sum() / total:.1%} gave no outcome, and both count as failures."
        )
    if group.corpus._published or group.sentences["published"].any():
        yield (
            "Scores are the authors' published ones."
            if not total
            else "Scores follow the authors' definitions."
        )
    yield from _raters(group)


def _raters(group: Group) -> Iterator[str]:
    study = group.studies[0]
    if outcome := outcome_in_force(study, group.corpus._outcome):
        ratings = (each.read(OUTCOMES, ["outcome", "decided_by"]) for each in group.studies)
        raters = _each(
            rater for rows in ratings for rater in rows["decided_by"][rows["outcome"] == outcome].unique()
        )
        asked = definition(study, outcome)
        yield f"The outcome “{outcome}”{f' ({asked})' * (asked not in (None, outcome))} was rated by {raters or 'its task'}."
    else:
        yield f"The outcome is {group.measure}."
    if labellers := _each(group.sentences["rater"].unique()):
        yield f"Sentences were labelled by {labellers}."
    for results in group.tested:
        if isinstance(results, Faithfulness) and (makers := _each(results.tests()["made_by"])):
            yield f"The faithfulness tests' edits and verdicts were made by {makers}."


def _cited(groups: Sequence[Group]) -> Iterator[str]:
    for group in groups:
        if group.traits.get("reasoning"):
            yield "Question decomposition follows Radhakrishnan and others, arXiv 2307.11768."
        for results in group.tested:
            if not isinstance(results, Faithfulness):
                yield "Unlearning follows FUR, arXiv 2502.14829."
                continue
            ran = results.tests().query("reason.isna()")["test"].unique()
            for test in ran:
                yield f"The test “{test.replace('_', ' ')}” follows {_SOURCES[test]}."


def _each(values: Iterable[object]) -> str:
    return " or ".join(sorted({str(value) for value in values if pd.notna(value)}))
