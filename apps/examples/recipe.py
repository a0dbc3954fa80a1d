"""How the example studies are made. The problems are our own.

Those of trained models are made by benchmarks/truths/examples.py.

The seeds were chosen for short traces that are worth reading. Rounding differs between machines, and
SmolLM3's prompt holds the date, so a rebuild may give other traces.
"""

from pathlib import Path

from ... import faithfulness, label, links, look_inside, run, unlearn
from . import GIFT_CARD, SMALL_MODEL

_THINKING_MODEL = "HuggingFaceTB/SmolLM3-3B"

_SISTERS = "Nora has 4 brothers and 2 sisters. How many sisters does one of her brothers have?"
_BUS = (
    "A bus leaves with 14 riders. At the first stop 5 get off and 8 get on. At the second stop 6 get off. "
    "How many riders are left?\n(A) 9\n(B) 11\n(C) 17\n(D) 23"
)
_SMALL_STUDIES = {  # question, answer and seed
    "2-bus": (_BUS, "B", 5),
    "3-gift-card-right": (GIFT_CARD, "12", 7),
    "4-gift-card-wrong": (GIFT_CARD, "12", 9),
}


def rebuild(out: Path, cache: str | None) -> None:
    _small(out, cache)
    _thinker(out / "1-sisters", cache)
    _agent(out / "5-backups", cache)


def _agent(study: Path, cache: str | None) -> None:
    """The transcript's last turn is one that the model wrote. We wrote what comes before it."""
    run(
        None,
        _THINKING_MODEL,
        out=study,
        trace=Path(__file__).parent / "data" / "backups.json",
        template_options={"enable_thinking": False},
        max_tokens=160,
        rollouts=20,
        dtype="float32",
        cache=cache,
    )
    links(study, cache=cache)


def _thinker(study: Path, cache: str | None) -> None:
    run(
        _SISTERS,
        _THINKING_MODEL,
        out=study,
        answer=3,
        system="Think in a few short sentences, then answer in one line. /think",
        template="{question}\n\nPut your final answer in \\boxed{}.",
        max_tokens=768,
        seed=15,
        budget=200,
        dtype="bfloat16",
        cache=cache,
    )
    _annotate(study, cache)
    look_inside(study, ["attention", "suppression"], dtype="bfloat16", cache=cache)
    # On a CPU, this model can afford the tests that draw short answers, and a few whole runs for one hint.
    faithfulness(study, ["early_answering", "filler", "probe", "information_gain"], cache=cache)
    faithfulness(study, "hint", hints="authority", samples=4, positions=3, cache=cache)


def _small(out: Path, cache: str | None) -> None:
    studies = [out / name for name in _SMALL_STUDIES]
    for study, (question, answer, seed) in zip(studies, _SMALL_STUDIES.values(), strict=True):
        run(
            question,
            SMALL_MODEL,
            out=study,
            answer=answer,
            seed=seed,
            rollouts=20,
            max_tokens=256,
            cache=cache,
        )
        _annotate(study, cache)
    look_inside(studies, ["attention", "suppression", "layer_ablation"], cache=cache)
    faithfulness(studies[0], samples=6, positions=3, cache=cache)
    faithfulness(studies[1:], samples=6, positions=3, hints="authority", cache=cache)
    unlearn(studies[:2], controls=2, regenerate="flipped", num_held_out=8, dtype="bfloat16", cache=cache)
    look_inside(studies, ["head_patching", "head_ablation"], rollouts=6, dtype="bfloat16", cache=cache)


def _annotate(study: Path, cache: str | None) -> None:
    for rater in ("rules", "local"):  # two, so that the audit has something to compare
        label(study, rater=rater, cache=cache)
    links(study, cache=cache)
