"""The methods that choose heads over a corpus and test them against random ones.

Recovery is null where the two answers are equivalent, or its denominator is under one logit. The best heads
of one half of the problems are tested on the other against 20 sets of random heads for each question.

Head ablation uses the study's sampling settings, and the same random streams in all three conditions. No
answer counts as wrong. Without a reference, the target is the trace's own answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import AnchorlabError, count_of
from ..memo import digest
from ..models import Head
from ..outcomes import Actions, Judge, grouped, same_answer
from ..progress import Progress
from ..resampling import Condition, Decomposition, Drawer, Prefixes, Session, sampling_of
from ..study import Study
from ..whitebox import Inspector, reasoning_end
from .controls import halves, random_heads
from .tables import HEAD_ABLATION, HEAD_PATCHING, JOINT_PATCHING

if TYPE_CHECKING:
    from ..whitebox.readout import Answer

LEAST_SHIFT = 1.0  # logits: below it, recovery is a ratio of small numbers
_RANDOM_SETS = 20  # per question, in patching


def _head_set(experiment: str, condition: str, heads: Sequence[Head]) -> dict[str, Any]:
    layers, numbers = [layer for layer, _ in heads], [head for _, head in heads]
    return {"experiment": experiment, "condition": condition, "layers": layers, "heads": numbers}


def with_targets(studies: Sequence[Study], progress: Progress) -> list[Study]:
    """Those on which head ablation can measure accuracy."""
    scored = [study for study in studies if study.manifest.target and not study.manifest.settings.open_ended]
    if not scored:
        raise AnchorlabError("head ablation measures accuracy, and no study here has an answer to reach")
    if len(scored) < len(studies):
        skipped = count_of(len(studies) - len(scored), "study", "studies")
        progress.note(f"Skipped for want of an answer to reach: {skipped}.")
    return scored


def ablate_heads(
    session: Session,
    folder: Path,
    receivers: Sequence[Head],
    rollouts: int,
    max_tokens: int | None,
    seed: int,
) -> None:
    """Answers the question afresh with no head silenced, with the receivers, and with as many others."""
    inspector, study = session.kept(Inspector), Study(folder)
    experiment = digest([sorted(receivers), inspector.made_by["dtype"], max_tokens, seed])[:12]
    manifest, prefixes = study.manifest, Prefixes.of_trace(inspector.trace(study))
    sampling = sampling_of(manifest.settings, max_tokens=max_tokens, seed=seed)
    # Each problem gets its own random heads, so the interval over problems covers that luck too.
    others = random_heads(receivers, inspector.heads, [seed, manifest.question])
    parts = []
    for name, heads in {"none": [], "receivers": receivers, "random": others}.items():
        # One drawer each, so that only one silenced twin is held at a time.
        drawer = Drawer(
            inspector.silenced(heads),
            sampling,
            session.progress,
            actions=Actions.of(manifest),
            decomposition=Decomposition.of(manifest),
        )
        draws = [(Condition(prefixes), index) for index in range(rollouts)]
        drawn = drawer.draw(draws, f"Silencing heads in {folder.name}: {name}")
        parts.append(pd.DataFrame([_head_set(experiment, name, heads)]).merge(drawn, how="cross"))
    rows = pd.concat(parts, ignore_index=True)
    group = grouped(session.raters.judge.of(manifest), manifest.question, manifest.target, rows["answer"])
    inspector.store(
        study, HEAD_ABLATION, rows.assign(group=group, correct=group == manifest.target), ["experiment"]
    )


@dataclass
class _Question:
    reasoned: list[int]
    direct: list[int]
    answer: "Answer | None"
    direct_answer: "Answer | None"


def patch_each_head(inspector: Inspector, study: Study, judge: Judge, k: int) -> None:
    every_head = inspector.heads
    random_heads(every_head[:k], inspector.heads, 0)  # too large a k fails before the work
    inspector.progress.start(f"Patching each head in {study.path.name}")
    question = _question(inspector, study)
    answers = [answer.text if answer else None for answer in (question.answer, question.direct_answer)]
    rows = pd.DataFrame(every_head, columns=["layer", "head"]).assign(
        answer=answers[0], direct_answer=answers[1]
    )
    # Between 18 and $18, heads would be credited with a matter of format.
    if all(answers) and not same_answer(study, judge, *answers):
        shift, gains = _gains(inspector, question, [[head] for head in every_head])
        rows["shift"] = shift
        if shift >= LEAST_SHIFT:
            rows["recovery"] = [gain / shift for gain in gains]
    inspector.store(study, HEAD_PATCHING, rows)


def choose_heads(studies: Sequence[Study], k: int, progress: Progress) -> tuple[list[Head], str, list[Study]]:
    """The best k heads on half of the problems, a hash of those, and the studies of the other half."""
    tables = {study: study.read(HEAD_PATCHING, ["layer", "head", "recovery"]) for study in studies}
    usable = {study: table for study, table in tables.items() if table["recovery"].notna().any()}
    finding, confirming = halves(study.manifest.question for study in usable)
    if len(usable) < len(studies):
        progress.note(
            f"Only the {len(usable)} of {len(studies)} studies count in which reasoning changes the answer."
        )
    if not confirming:
        progress.note(
            "Confirming the best heads needs at least two problems in which reasoning changes the answer."
        )
        return [], "", []
    rows = pd.concat(table.assign(problem=study.manifest.question) for study, table in usable.items())
    by_problem = rows[rows["problem"].isin(finding)].groupby(["layer", "head", "problem"])["recovery"].mean()
    best = by_problem.groupby(["layer", "head"]).mean().nlargest(k).index
    held_out = [study for study in usable if study.manifest.question in confirming]
    return sorted((int(layer), int(head)) for layer, head in best), digest(sorted(finding)), held_out


def confirm_heads(session: Session, folder: Path, best: list[Head], found_on: str, seed: int) -> None:
    """Patches the best heads together, and random sets as large. `found_on` names the other problems."""
    inspector, study = session.kept(Inspector), Study(folder)
    inspector.progress.start(f"Confirming the best heads on {study.path.name}")
    experiment = digest([best, found_on, inspector.made_by["dtype"], seed])[:12]
    problem = study.manifest.question
    sets = [best, *(random_heads(best, inspector.heads, [seed, problem, n]) for n in range(_RANDOM_SETS))]
    shift, gains = _gains(inspector, _question(inspector, study), sets)
    rows = pd.DataFrame(
        [_head_set(experiment, "best" if heads is best else "random", heads) for heads in sets]
    )
    inspector.store(study, JOINT_PATCHING, rows.assign(recovery=np.array(gains) / shift), ["experiment"])


def _question(inspector: Inspector, study: Study) -> _Question:
    trace = inspector.trace(study)
    reasoned, direct = (inspector.ask(trace, cut).tokens for cut in (reasoning_end(trace), 0))
    if not study.manifest.settings.boxed:
        return _Question(reasoned, direct, None, None)
    return _Question(reasoned, direct, inspector.answer(reasoned), inspector.answer(direct))


def _gains(inspector: Inspector, question: _Question, sets: list[list[Head]]) -> tuple[float, list[float]]:
    def patch(*runs: list[int]) -> tuple[float, list[float]]:
        from .patching import Patching

        patching = Patching(inspector.hooked, *runs)
        return patching.shift, patching.gains(sets, inspector.progress)

    answers = [answer.tokens for answer in (question.answer, question.direct_answer) if answer]
    runs = [question.reasoned, question.direct, *answers]
    shift, gains = inspector.recall("head-patching", partial(patch, *runs), runs=runs, sets=sets)
    return shift, gains
