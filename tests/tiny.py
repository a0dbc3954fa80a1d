"""Small randomly initialised models, and a tokenizer for them."""

from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]

WINDOW = {"sliding_window": 7}
MIXED = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
VARIANTS = {
    "gemma": {},
    "gemma2": {**MIXED, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 5.0},
    "gemma3_text": MIXED,
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "llama": {},
    "mistral": WINDOW,
    "olmo2": {},
    "phi3": WINDOW,
    "qwen2": {**MIXED, "use_sliding_window": True},
    "qwen3": {"head_dim": 16},  # wider than hidden size / heads, as in Qwen3-0.6B
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "smollm3": {"no_rope_layer_interval": 2},
}

CORPUS = "First add 2 and 3.\n\nThen the total is 5. Wait, check it again! The final answer is \\boxed{5}."


def model(kind="llama", seed=0, vocab_size=320, **overrides):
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
    config = AutoConfig.for_model(kind, **{**shape, **VARIANTS.get(kind, {}), **overrides})
    torch.manual_seed(seed)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager", dtype=torch.float32).eval()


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
