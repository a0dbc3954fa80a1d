"""The order of work: first what needs one study, then what needs heads chosen over many."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..defaults import INSIDE_METHODS, MODES
from ..errors import AnchorlabError
from ..limits import MAX_ROLLOUTS, MAX_SEED, MAX_TOKENS, check_numbers
from ..models import Head
from ..progress import Progress
from ..resampling import CHECKING, Each, Session
from ..study import Study
from ..whitebox import Inspector
from . import measuring
from .coverage import coverage_notices
from .heads import ablate_heads, choose_heads, confirm_heads, patch_each_head, with_targets
from .internals import Internals, top_heads
from .receivers import FEWEST_SCORES, check_settings
from .tables import HEAD_KURTOSIS, LAYER_ABLATION, SUPPRESSION

_LIMITS = {
    "sentence": (0, 10**6),
    "rollouts": (1, MAX_ROLLOUTS),
    "max_tokens": (1, MAX_TOKENS),
    "seed": (0, MAX_SEED),
}


@dataclass
class Look:
    """What the user chose. Creating one checks it."""

    methods: list[str]
    mode: str
    sentence: int | None
    gap: int
    k: int
    depth_control: bool
    rollouts: int
    max_tokens: int | None
    seed: int

    def __post_init__(self) -> None:
        for kind, given, known in [("method", self.methods, INSIDE_METHODS), ("mode", [self.mode], MODES)]:
            if unknown := set(given) - set(known):
                raise AnchorlabError(f"unknown {kind} {min(unknown)!r}: choose from {', '.join(known)}")
        check_settings(self.gap, self.k)
        self.k = int(self.k)
        check_numbers(self, _LIMITS, "sentence", "max_tokens")
        if self.sentence is not None and "layer_ablation" not in self.methods:
            raise AnchorlabError("a sentence is chosen only for layer ablation")

    def __call__(self, each: Each, studies: Sequence[Study], progress: Progress) -> None:
        each(CHECKING, _check, studies)
        chosen = {name: getattr(self, name) for name in ("methods", "mode", "sentence", "k", "seed")}
        each("Looking inside", measure_inside, studies, **chosen)
        if not {"head_patching", "head_ablation"} & set(self.methods):
            return
        internals = Internals(studies)
        for label in internals.groups:
            group = [study for name, study in internals.studies.items() if internals.group_of(name) == label]
            if "head_patching" in self.methods:
                best, found_on, others = choose_heads(group, self.k, progress)
                each("Confirming heads", confirm_heads, others, best=best, found_on=found_on, seed=self.seed)
            if "head_ablation" in self.methods:
                heads = internals.heads(gap=self.gap, k=self.k, depth_control=self.depth_control)
                self._ablate(each, top_heads(heads, label), group, progress)

    def _ablate(self, each: Each, heads: Sequence[Head], group: list[Study], progress: Progress) -> None:
        if not heads:
            needed = self.gap + FEWEST_SCORES
            raise AnchorlabError(f"no receiver heads: a gap of {self.gap} needs {needed} sentences")
        sampling: dict[str, Any] = {
            "rollouts": self.rollouts,
            "max_tokens": self.max_tokens,
            "seed": self.seed,
        }
        each("Silencing heads", ablate_heads, with_targets(group, progress), receivers=heads, **sampling)


def _check(session: Session, folder: Path) -> None:
    """Refuses a model that cannot be hooked, or a trace too long for it."""
    _ = session.kept(Inspector).shape, session.kept(Inspector).trace(Study(folder))


def measure_inside(
    session: Session, folder: Path, methods: list[str], mode: str, sentence: int | None, k: int, seed: int
) -> None:
    inspector, study = session.kept(Inspector), Study(folder)
    measuring.record_layers(inspector, study)
    for method in methods:
        table = {"suppression": SUPPRESSION, "layer_ablation": LAYER_ABLATION}.get(method, HEAD_KURTOSIS)
        for notice in coverage_notices(inspector.kinds, table):
            inspector.note_once(notice)
    if "attention" in methods or ("head_ablation" in methods and not inspector.made(study, HEAD_KURTOSIS)):
        measuring.measure_attention(inspector, study)
    if "suppression" in methods:
        measuring.measure_suppression(inspector, study)
    if "layer_ablation" in methods:
        measuring.measure_layers(inspector, study, mode, sentence, seed)
    if "head_patching" in methods:
        patch_each_head(inspector, study, session.raters.judge, k)
