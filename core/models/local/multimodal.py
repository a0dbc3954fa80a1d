"""The text model inside a checkpoint that also reads images or sound."""

from typing import Any

import torch

from .identity import hooks_on

# Given only text, each is its `language_model` and its `lm_head`, and nothing else.
MULTIMODAL = frozenset({"gemma3", "gemma4", "gemma4_unified", "mistral3", "qwen3_5", "qwen3_5_moe"})


def auto_class(config: Any) -> str:
    """The class of transformers that loads a checkpoint as a model that writes text."""
    return "AutoModelForImageTextToText" if config.model_type == "mistral3" else "AutoModelForCausalLM"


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
