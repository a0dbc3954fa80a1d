"""Small randomly initialised models, and a tokenizer for them."""

import copy
from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    PreTrainedTokenizerFast,
)

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]

WINDOW = {"sliding_window": 7}
MIXED = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
# The last two layers read the keys and values of the first two, whose heads differ in size and number.
GEMMA4 = {
    **WINDOW,
    "num_hidden_layers": 4,
    "layer_types": MIXED["layer_types"] * 2,
    "num_kv_shared_layers": 2,
    "global_head_dim": 16,
    "num_global_key_value_heads": 1,
    "attention_k_eq_v": True,
    "final_logit_softcapping": 5.0,
    "use_bidirectional_attention": "vision",
}
HYBRID = {
    "num_hidden_layers": 4,
    "layer_types": ["linear_attention", "full_attention"] * 2,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 6,
    "linear_value_head_dim": 8,
}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
# Queries grow with their position, past 16 tokens.
YARN = {
    "rope_type": "yarn",
    "rope_theta": 1e4,
    "factor": 128.0,
    "original_max_position_embeddings": 16,
    "llama_4_scaling_beta": 0.1,
}
VARIANTS = {
    "gemma": {},
    "gemma2": {**MIXED, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 5.0},
    "gemma3_text": MIXED,
    "gemma4_text": {**GEMMA4, "hidden_size_per_layer_input": 8},
    "gemma4_unified_text": GEMMA4,
    "gpt_oss": {**MIXED, "num_local_experts": 4, "num_experts_per_tok": 2},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "llama": {},
    "ministral3": {"rope_parameters": YARN},
    "mistral": WINDOW,
    "olmo2": {},
    "olmo3": MIXED,
    "phi3": WINDOW,
    "qwen2": {**MIXED, "use_sliding_window": True},
    "qwen3": {"head_dim": 16},  # wider than hidden size / heads, as in Qwen3-0.6B
    "qwen3_5_moe_text": {**HYBRID, **EXPERTS, "shared_expert_intermediate_size": 16},
    "qwen3_5_text": HYBRID,
    "qwen3_moe": EXPERTS,
    "qwen3_next": {**HYBRID, **EXPERTS, "shared_expert_intermediate_size": 16},
    "smollm3": {"no_rope_layer_interval": 2},
}
MIXTURES = {"gpt_oss", "qwen3_5_moe_text", "qwen3_moe", "qwen3_next"}

_VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_QWEN_VISION = {"hidden_size": 16, "intermediate_size": 16, "depth": 1, "num_heads": 2, "out_hidden_size": 32}
# The kind of its text model, and the shape of its image encoder.
MULTIMODAL = {
    "gemma3": ("gemma3_text", _VISION),
    "gemma4": ("gemma4_text", {**_VISION, "num_key_value_heads": 2, "head_dim": 8}),
    "gemma4_unified": ("gemma4_unified_text", None),
    "mistral3": ("ministral3", {**_VISION, "model_type": "pixtral", "head_dim": 8}),
    "qwen3_5": ("qwen3_5_text", _QWEN_VISION),
    "qwen3_5_moe": ("qwen3_5_moe_text", _QWEN_VISION),
}

CORPUS = "First add 2 and 3.\n\nThen the total is 5. Wait, check it again! The final answer is \\boxed{5}."


def config(kind, vocab_size, **overrides):
    if kind in MULTIMODAL:
        text, vision = MULTIMODAL[kind]
        text = config(text, vocab_size, pad_token_id=0, **overrides)
        return AutoConfig.for_model(kind, text_config=text, vision_config=copy.copy(vision))
    shape = {
        "vocab_size": vocab_size,
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 2048,
        "initializer_range": 0.2,  # sharp enough attention that a wrong mask shows
        "pad_token_id": None,
        "bos_token_id": None,
        "eos_token_id": None,
    }
    if kind != "gpt2":
        shape |= {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
    if kind == "gemma4_text":
        shape["vocab_size_per_layer_input"] = vocab_size
    return AutoConfig.for_model(kind, **copy.deepcopy({**shape, **VARIANTS.get(kind, {}), **overrides}))


def model(kind="llama", seed=0, vocab_size=320, **overrides):
    auto = AutoModelForImageTextToText if kind in MULTIMODAL else AutoModelForCausalLM
    shape = config(kind, vocab_size, **overrides)
    torch.manual_seed(seed)
    made = auto.from_config(shape, attn_implementation="eager", dtype=torch.float32).eval()
    for name, parameter in made.named_parameters():
        if name.endswith("sinks"):  # so that they take much of the attention, and each head its own share
            parameter.data.normal_(2, 2)
        if name.endswith("A_log"):  # as initialised, a state forgets within a token or two
            parameter.data.uniform_(-6, -1)
    return made


@cache
def tokenizer():
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=300,
        special_tokens=["<end>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator([CORPUS], trainer)
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:\n"
    return PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>", chat_template=template)


def save(folder, kind="llama", **overrides):
    model(kind, vocab_size=len(tokenizer()), **overrides).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder
