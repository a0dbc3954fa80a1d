"""Find which sentences of a model's chain of thought mattered, and how sure you can be.

Names load on first use, so that importing the package costs nothing and reading a study needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.version import VERSION

if TYPE_CHECKING:
    from ._agents import make_task as make_task
    from ._comparing import compare as compare, run_conditions as run_conditions
    from ._importing import import_studies as import_studies
    from ._intervening import alternatives as alternatives, intervene as intervene
    from ._methods import faithfulness as faithfulness, look_inside as look_inside, unlearn as unlearn
    from ._rating import judge as judge, label as label, rate as rate
    from ._running import run as run, run_problems as run_problems, run_samples as run_samples
    from ._scoring import audit as audit, links as links, scores as scores
    from ._study import Corpus as Corpus, Internals as Internals, Study as Study
    from ._thoughts import thoughts as thoughts
    from ._topping_up import top_up as top_up
    from ._turns import turns as turns
    from .core.errors import AnchorlabError as AnchorlabError, AnchorlabWarning as AnchorlabWarning
    from .core.models import Model as Model
    from .core.traces import split_sentences as split_sentences

_NAMES = {
    "._agents": "make_task",
    "._comparing": "compare run_conditions",
    "._importing": "import_studies",
    "._intervening": "alternatives intervene",
    "._methods": "faithfulness look_inside unlearn",
    "._rating": "judge label rate",
    "._running": "run run_problems run_samples",
    "._scoring": "audit links scores",
    "._study": "Corpus Internals Study",
    "._thoughts": "thoughts",
    "._topping_up": "top_up",
    "._turns": "turns",
    ".core.errors": "AnchorlabError AnchorlabWarning",
    ".core.models": "Model",
    ".core.traces": "split_sentences",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_HOMES)
__version__ = VERSION


def __getattr__(name: str) -> Any:
    if name == "raters":
        return import_module(".raters", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
