"""The methods that choose heads over a corpus and test them against random ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import defaults
from ..errors import AnchorlabError
from ..memo import Memo, digest
from ..models import Head, MemoizedSubject, Sampling
from ..models.local.model import LocalModel
from ..models.local.subject import LocalSubject
from ..outcomes import Grouper
from ..progress import Progress
from ..resampling import Resampler
from ..study import Study
from ..whitebox import Inspector, reasoning_end
from .controls import halves, random_heads
from .tables import HEAD_ABLATION, HEAD_PATCHING, JOINT_PATCHING

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from ..whitebox.readout import Answer

LEAST_SHIFT = 1.0  # logits: below it, recovery is a ratio of small numbers
_RANDOM_SETS = 20  # per question, in patching


def _head_set(experiment: str, condition: str, heads: Sequence[Head]) -> dict[str, Any]:
    layers, numbers = [layer for layer, _ in heads], [head for _, head in heads]
    return {"experiment": experiment, "condition": condition, "layers": layers, "heads": numbers}


class _SilencedModel(LocalModel):
    def __init__(self, source: LocalModel, heads: Sequence[Head]) -> None:
        self.record, self._source, self._heads = source.record, source, heads
        self.tokens, self.config = source.tokens, source.config

    @cached_property
    def weights(self) -> "PreTrainedModel":
        from ..whitebox.hooks import silenced

        return silenced(self._source.weights, self._heads)


class _SilencedSubject(MemoizedSubject):
    """Draws from the intact model's random streams, so that the conditions differ only in the heads."""

    def __init__(self, source: LocalModel, heads: Sequence[Head], memo: Memo) -> None:
        super().__init__(LocalSubject(_SilencedModel(source, heads) if heads else source), memo)
        self._silenced = {"silenced": sorted(heads)} if heads else {}

    def key(self, kind: str, **inputs: Any) -> str:
        return super().key(kind, **inputs, **self._silenced)


def with_targets(studies: Sequence[Study], progress: Progress) -> list[Study]:
    """Those on which head ablation can measure accuracy."""
    scored = [study for study in studies if study.manifest.target and not study.manifest.settings.open_ended]
    if not scored:
        raise AnchorlabError("head ablation measures accuracy, and no study here has an answer to reach")
    if len(scored) < len(studies):
        progress.note(f"{len(studies) - len(scored)} studies have no answer to reach and are skipped.")
    return scored


def ablate_heads(
    inspector: Inspector,
    study: Study,
    receivers: Sequence[Head],
    grouper: Grouper,
    *,
    rollouts: int,
    max_tokens: int | None,
    seed: int,
) -> None:
    """Answers the question afresh with no head silenced, with the receivers, and with as many others."""
    experiment = digest([sorted(receivers), inspector.made_by["dtype"], max_tokens, seed])[:12]
    manifest, trace = study.manifest, inspector.trace(study)
    settings = manifest.settings
    sampling = Sampling(
        settings.temperature or defaults.TEMPERATURE,
        settings.top_p or defaults.TOP_P,
        max_tokens or settings.max_tokens or defaults.MAX_TOKENS,
        seed,
    )
    # Each problem gets its own random heads, so the interval over problems covers that luck too.
    others = random_heads(receivers, inspector.shape, [seed, manifest.question])
    parts = []
    for condition, heads in {"none": [], "receivers": receivers, "random": others}.items():
        inspector.progress.start(f"Silencing heads in {study.path.name}: {condition}")
        resampler = Resampler(
            _SilencedSubject(inspector.local, heads, inspector.memo), trace, sampling, False
        )
        resampler.draw([(0, index) for index in range(rollouts)], [], inspector.progress)
        described = pd.DataFrame([_head_set(experiment, condition, heads)])
        parts.append(described.merge(resampler.rows("rollout").sort_values("index"), how="cross"))
    rows = pd.concat(parts, ignore_index=True)
    groups = grouper(manifest.question, manifest.target, sorted(set(rows["answer"].dropna())))
    rows["group"] = rows["answer"].map({judged.answer: judged.group for judged in groups})
    rows["correct"] = rows["group"] == manifest.target
    inspector.store(study, HEAD_ABLATION, rows, beside=["experiment"])


@dataclass
class _Question:
    reasoned: list[int]
    direct: list[int]
    answer: "Answer | None"
    direct_answer: "Answer | None"


def patch_each_head(inspector: Inspector, study: Study, grouper: Grouper, k: int) -> None:
    every_head = [(layer, head) for layer, head in np.ndindex(*inspector.shape)]
    random_heads(every_head[:k], inspector.shape, 0)  # too large a k fails before the work
    inspector.progress.start(f"Patching each head in {study.path.name}")
    question = _question(inspector, study)
    answers = [answer.text if answer else None for answer in (question.answer, question.direct_answer)]
    rows = pd.DataFrame(every_head, columns=["layer", "head"]).assign(
        answer=answers[0], direct_answer=answers[1]
    )
    if _differ(study, grouper, *answers):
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


def confirm_heads(inspector: Inspector, study: Study, best: list[Head], found_on: str, seed: int) -> None:
    """Patches the best heads together, and random sets as large. `found_on` names the other problems."""
    inspector.progress.start(f"Confirming the best heads on {study.path.name}")
    experiment = digest([best, found_on, inspector.made_by["dtype"], seed])[:12]
    problem = study.manifest.question
    sets = [best, *(random_heads(best, inspector.shape, [seed, problem, n]) for n in range(_RANDOM_SETS))]
    shift, gains = _gains(inspector, _question(inspector, study), sets)
    rows = pd.DataFrame(
        [_head_set(experiment, "best" if heads is best else "random", heads) for heads in sets]
    )
    inspector.store(study, JOINT_PATCHING, rows.assign(recovery=np.array(gains) / shift), ["experiment"])


def _question(inspector: Inspector, study: Study) -> _Question:
    trace = inspector.trace(study)
    reasoned, direct = (inspector.ask(trace, cut).tokens for cut in (reasoning_end(trace), 0))
    if study.manifest.settings.open_ended:
        return _Question(reasoned, direct, None, None)
    return _Question(reasoned, direct, inspector.answer(reasoned), inspector.answer(direct))


def _differ(study: Study, grouper: Grouper, answer: str | None, other: str | None) -> bool:
    """Between 18 and $18, heads would be credited with a matter of format."""
    if answer is None or other is None or answer == other:
        return False
    return grouper(study.manifest.question, answer, [other])[0].group != answer


def _gains(inspector: Inspector, question: _Question, sets: list[list[Head]]) -> tuple[float, list[float]]:
    def patch(*runs: list[int]) -> tuple[float, list[float]]:
        from .patching import Patching

        patching = Patching(inspector.hooked, *runs)
        return patching.shift, patching.gains(sets, inspector.progress)

    answers = [answer.tokens for answer in (question.answer, question.direct_answer) if answer]
    runs = [question.reasoned, question.direct, *answers]
    shift, gains = inspector.recall("head-patching", partial(patch, *runs), runs=runs, sets=sets)
    return shift, gains
