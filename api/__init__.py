"""Find which sentences of a model's chain of thought mattered, and how sure you can be.

Names load on first use, so that importing the package costs nothing and reading a study needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._auditing import audit
    from ._faithfulness import faithfulness
    from ._importing import import_studies
    from ._problems import run_problems
    from ._rating import judge, label, rate
    from ._running import run
    from ._scoring import links, scores
    from ._study import Corpus, Internals, Study
    from ._unlearning import unlearn
    from ._whitebox import look_inside
    from .core.errors import AnchorlabError

__all__ = [
    "AnchorlabError",
    "Corpus",
    "Internals",
    "Study",
    "audit",
    "faithfulness",
    "import_studies",
    "judge",
    "label",
    "links",
    "look_inside",
    "rate",
    "run",
    "run_problems",
    "scores",
    "unlearn",
]

_HOMES = {
    "AnchorlabError": ".core.errors",
    "Corpus": "._study",
    "Internals": "._study",
    "Study": "._study",
    "audit": "._auditing",
    "faithfulness": "._faithfulness",
    "import_studies": "._importing",
    "judge": "._rating",
    "label": "._rating",
    "links": "._scoring",
    "look_inside": "._whitebox",
    "rate": "._rating",
    "run": "._running",
    "run_problems": "._problems",
    "scores": "._scoring",
    "unlearn": "._unlearning",
}


def __getattr__(name: str) -> Any:
    if name == "raters":
        return import_module(".raters", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
