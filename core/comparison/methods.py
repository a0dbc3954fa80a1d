"""A paper's methods paragraph, from the studies' own settings.

A study does not record which release drew it, so the version named is the one that computed the figures.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from ..corpus.thoughts import Thoughts
from ..errors import count_of
from ..faithfulness import Faithfulness
from ..outcomes import OUTCOMES, UNANSWERED, outcome_in_force
from ..version import VERSION
from .group import Group

_LANHAM = "Lanham and others, 2023"
_SOURCES = {
    "direct": "CoTLab 0.8.0",
    "hint": "Turpin and others, 2023; Chen and others, 2025",
    "probe": "Chain-of-Probe",
    "information_gain": "Ton and others, 2024",
} | dict.fromkeys(("early_answering", "mistakes", "paraphrase", "filler"), _LANHAM)


def methods_paragraph(groups: Sequence[Group], paired: bool, thoughts: Thoughts | None) -> str:
    manifests = [study.manifest for group in groups for study in group.studies]
    formats = _each(each.format for each in manifests)
    begun = _each(each.version or "a release before 0.2.0" for each in manifests)
    lines = [
        "Sentence importance was measured by resampling",
        "(Bogdan and others, 2025, Thought Anchors, arXiv 2506.19143).",
        *(line for group in groups for line in _of_group(group, len(groups) > 1)),
        *dict.fromkeys(_cited(groups)),
        *(_of_thoughts(thoughts.about) if thoughts else ()),
        *["Conditions are paired by problem."] * paired,
        "The problem is the unit, and intervals are 95%, from the jackknife over problems.",
        "A claim about one of several categories or figures allows for their number (Bonferroni).",
        f"The figures were computed by anchorlab {VERSION}, from studies in format {formats}",
        f"that were begun with {begun}.",
    ]
    return " ".join(lines)


def _of_group(group: Group, named: bool) -> Iterator[str]:
    manifests, traces, traits = [study.manifest for study in group.studies], group.traces, group.traits
    model, origins = manifests[0].model, _each(each.trace.origin for each in manifests)
    details = {"revision": (model.revision or "")[:8], "weights": traits["weights"], "in": model.dtype}
    yield f"{f'Under {group.name}, the' if named else 'The'} model is {model.label}{_aside(details)},"
    yield f"with {count_of(len(traces), 'trace')} ({origins})"
    yield f"of {count_of(traces['problem'].nunique(), 'problem')}"
    yield f"and {count_of(traces['sentences'].sum(), 'sentence')}."
    for name in ("system prompt", "template", "template options", "reasoning", "hooks", "splitter"):
        if traits[name] not in (None, "plain"):
            yield f"Its {name}: “{' '.join(str(traits[name]).split())}”."
    if total := traces["rollouts"].sum():
        sampling = {
            name.replace("_", "-"): _each(getattr(each.settings, name) for each in manifests)
            for name in ("temperature", "top_p", "max_tokens", "seed")
        }
        cut_off, empty = (traces[name].sum() / total for name in UNANSWERED)
        yield f"It has {count_of(total, 'rollout')}{' from searches' * bool(traits['rollouts'])},"
        yield f"with a median of {traces['per_cut'].median():g} a cut{_aside(sampling)};"
        yield f"{cut_off:.1%} were cut off and {empty:.1%} gave no outcome, and both count as failures."
    if group.corpus._published:
        yield "Scores and their summary follow the authors' own definitions."
    elif group.sentences["published"].any():
        yield "Traces without rollouts have the scores that their source published."
    yield from _raters(group)


def _raters(group: Group) -> Iterator[str]:
    if outcome := outcome_in_force(group.studies[0], group.corpus._outcome):
        its = [("outcome", "==", outcome)]
        rows = pd.concat(study.read(OUTCOMES, ["decided_by"], filters=its) for study in group.studies)
        defined = _aside({"defined as": group.traits["outcome's definition"]})
        yield f"The outcome “{outcome}”{defined} was decided by {_each(rows['decided_by'].unique())}."
    else:
        yield f"The outcome is {group.measure}."
    if labellers := _each(group.sentences["rater"].unique()):
        yield f"Sentences were labelled by the rater “{labellers}”."
    for results in group.tested:
        if isinstance(results, Faithfulness) and (makers := _each(results.tests()["made_by"])):
            yield f"The faithfulness tests' edits and verdicts were made by {makers}."


def _of_thoughts(about: Mapping[str, Any]) -> Iterator[str]:
    yield "Sentences and their replacements were clustered into thoughts (after Thought Branches, arXiv"
    yield f"2510.27484) with {about['embedder']}, at a cosine of {about['threshold']}."
    if about["choosing"]:
        yield "They were chosen on {choosing} problems and measured on {measuring} others.".format(**about)


def _aside(details: Mapping[str, object]) -> str:
    known = ", ".join(f"{name} {value}" for name, value in details.items() if value)
    return known and f" ({known})"


def _cited(groups: Sequence[Group]) -> Iterator[str]:
    for group in groups:
        if group.traits["reasoning"] != "plain":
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
