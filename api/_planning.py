"""From `intervene`'s keywords to a plan. None of them is ignored."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from ._session import Keywords
from .core import defaults
from .core.errors import AnchorlabError, Unavailable
from .core.functions import name_of
from .core.interventions import (
    Choice,
    Example,
    Meaning,
    MeaningPlan,
    Plan,
    Steering,
    given_vectors,
    in_category,
    is_thought_id,
)
from .core.limits import listed
from .core.memo import Memo, digest
from .core.study import Study
from .raters.endpoints import find_endpoint

_KINDS = (
    "replace",
    "insert",
    "remove",
    "ban",
    "ban_words",
    "prefer",
    "hide",
    "steer",
    "steer_category",
    "steer_sentences",
)
_TRANSPLANTS = ("system", "question", "template_options", "own_model")
_SHARED = (
    "rollouts",
    "tries",
    "threshold",
    "control",
    "max_tokens",
    "seed",
    "splitter",
    "system",
    "question",
)
_MOST_EXAMPLES = 64  # traces whose activations make a category's vector


def plan_of(given: Keywords, corpus: Sequence[Study]) -> Plan:
    asked = [key for key in _KINDS if given[key] is not None and given[key] is not False]
    moved = [key for key in _TRANSPLANTS if given[key] is not None]
    if len(both := asked + moved[:1]) > 1:
        raise AnchorlabError(
            f"{_flag(both[0])} and {_flag(both[1])} are two interventions: give one at a time"
        )
    if not both and given["model"] is None and given["adapter"] is None:
        raise AnchorlabError(
            "choose an intervention: --replace, --insert, --remove, --ban, --prefer, --hide or --steer, or a "
            "transplant to another --model, --adapter, --system or --question"
        )
    key = next(iter(asked), "transplant")
    kind, value = key.partition("_")[0], given.get(key)
    own: dict[str, Any] = {}
    if kind == "steer":
        own["steering"] = _steering(key, given, corpus)
    elif given["layer"] is not None or given["strength"] is not None:
        raise AnchorlabError("--layer and --strength are for steering")
    elif key == "ban_words":
        if not (words := listed(value)):
            raise AnchorlabError("the list of words to ban is empty")
        own["words"] = words
    elif callable(value) and kind in ("ban", "prefer"):
        own |= {"function": value, "name": _function_name(value, given["name"])}
    elif kind in ("remove", "hide") and value is not True:
        raise AnchorlabError(f"{kind} takes True, and the sentence's number goes in `sentence`")
    elif kind in ("ban", "prefer") and is_thought_id(value):
        own = _found_thought(str(value), given)
    elif kind in ("replace", "insert", "prefer") or (kind == "ban" and value is not True):
        own["text"] = value
        if kind in ("ban", "prefer") and given["rater"]:
            own["rater"] = find_endpoint(given["rater"]).name
    if given["name"] and not ("function" in own or isinstance(given["steer"], Mapping)):
        raise AnchorlabError("name is for a function that picks sentences, or for hooks")
    return (MeaningPlan if "meaning" in own else Plan)(kind, **{name: given[name] for name in _SHARED} | own)


def _found_thought(name: str, given: Keywords) -> dict[str, Any]:
    with Memo(given["cache"]) as memo:
        meaning = Meaning.recall(name.strip(), memo)
    if given["threshold"] not in (defaults.THRESHOLD, meaning.threshold):
        raise AnchorlabError(f"{meaning.id} has a threshold of its own, {meaning.threshold}: give no other")
    return {"meaning": meaning, "text": meaning.sentences[0], "threshold": meaning.threshold}


def _steering(key: str, given: Keywords, corpus: Sequence[Study]) -> Steering:
    value, layer, strength = (
        given[key],
        given["layer"],
        1.0 if given["strength"] is None else given["strength"],
    )
    if not (isinstance(layer, Integral | None) and isinstance(strength, Real)):
        raise AnchorlabError("the layer must be a whole number, and the strength a number")
    layer, strength = None if layer is None else int(layer), float(strength)
    if isinstance(value, Mapping):
        if not (value and all(map(callable, value.values()))):
            raise AnchorlabError('hooks must be functions by module path, such as {"model.layers.3": steer}')
        if not given["name"] or layer is not None or given["strength"] is not None:
            raise AnchorlabError("hooks take a name that stands for what they do, and no layer or strength")
        return Steering(f"the hook {given['name']}", hooks=dict(value))
    if key == "steer":
        return given_vectors(value, layer, strength)
    if key == "steer_sentences":
        if len(corpus) > 1:
            raise AnchorlabError(
                "--steer-sentences numbers the sentences of one study; for several, use --steer-category"
            )
        choice = Choice.given(value, None, 1, "replace")
        example = Example(corpus[0].manifest, tuple(choice.of(corpus[0], None)))
        return Steering(f"the direction of {choice}", examples=[example], layer=layer, strength=strength)
    examples, lacking = [], []
    for study in sorted(corpus, key=lambda study: digest(study.manifest.trace.response)):
        try:
            examples.append(Example(study.manifest, tuple(in_category(study, value))))
        except Unavailable as error:
            lacking.append(error)
    if not examples:
        raise lacking[0]
    return Steering(
        f"the direction of {value}", examples=examples[:_MOST_EXAMPLES], layer=layer, strength=strength
    )


def _function_name(function: Any, name: str | None) -> str:
    """Results are stored under it, and functions that one line makes in a loop have the same code."""
    if not name and (name_of(function) in ("<lambda>", "partial") or getattr(function, "__closure__", None)):
        raise AnchorlabError("this function has no name that tells it from others: pass name=")
    return name or name_of(function)


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-").replace("options", "option")
