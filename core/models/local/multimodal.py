"""The text model inside a checkpoint that also reads images or sound."""

from pathlib import Path
from typing import Any

import torch

from .identity import hooks_on

# Given only text, each is its `language_model` and its `lm_head`, and nothing else.
MULTIMODAL = frozenset({"gemma3", "gemma4", "gemma4_unified", "mistral3", "qwen3_5", "qwen3_5_moe"})


def auto_class(config: Any, adapter: Path | None) -> str:
    """The class of transformers that loads a checkpoint as a model that writes text.

    The usual one does not know Mistral 3, and renames the layers of Qwen3.5, which an adapter may not expect.
    """
    whole = config.model_type == "mistral3" or (config.model_type in MULTIMODAL and _fits_the_whole(adapter))
    return "AutoModelForImageTextToText" if whole else "AutoModelForCausalLM"


def _fits_the_whole(adapter: Path | None) -> bool:
    if adapter is None:
        return False
    from peft.utils import load_peft_weights

    try:
        return any(".language_model." in name for name in load_peft_weights(str(adapter), device="cpu"))
    except Exception:  # a damaged file is reported when the adapter is put on
        return False


def text_model(model: Any) -> Any:
    """A causal language model made of the same modules, or `model` itself if that would not be the same."""
    if model.config.model_type not in MULTIMODAL or not type(model).__module__.startswith("transformers."):
        return model
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING

    if any(hooks_on(wrapper) or "forward" in vars(wrapper) for wrapper in (model, model.model)):
        return model
    body = model.model.language_model
    if model.config.model_type == "gemma3" and body.config.final_logit_softcapping:
        return model  # only the text model would apply it
    causal: Any = MODEL_FOR_CAUSAL_LM_MAPPING[type(body.config)]
    with torch.device("meta"):
        text = causal(body.config)
    text.model, text.lm_head, text.generation_config = body, model.lm_head, model.generation_config
    text.training = model.training
    return text
