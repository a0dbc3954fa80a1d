"""Other ways to draw the same rollouts, for `sampler.py`. Each returns the tokens that it delivered."""

import copy
import tempfile
from collections.abc import Callable, Sequence
from itertools import takewhile, zip_longest
from operator import eq
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from transformers import ContinuousBatchingConfig, GenerationConfig, PreTrainedModel

from anchorlab.core.defaults import TEMPERATURE, TOP_P

LOOP_BATCH = 8
_DRAFTING = 8  # rollouts left, from when on llama.cpp is given drafts
# transformers' own top-k of 50 stays on, as in the authors' code.
SAMPLING = {"do_sample": True, "temperature": TEMPERATURE, "top_p": TOP_P, "pad_token_id": 0}


class Workload(NamedTuple):
    tokens: list[int]
    rollouts: list[tuple[int, int]]  # cut and length, by cut
    written: Sequence[list[int]] = ()  # by rollout: what a real run drew, against which drafts are checked


def _generate(model: PreTrainedModel, lengths: tuple[int, ...], **inputs: object) -> int:
    model.generate(**inputs, **SAMPLING, min_new_tokens=max(lengths), max_new_tokens=max(lengths)).cpu()
    return sum(lengths)


@torch.inference_mode()
def loop(model: PreTrainedModel, work: Workload) -> int:
    """The authors': one prefix at a time, in batches of 8. All cost the same, so one per cut is run."""
    delivered = 0
    for cut in sorted({cut for cut, _ in work.rollouts}):
        lengths = tuple(length for own, length in work.rollouts if own == cut)[:LOOP_BATCH]
        ids = torch.tensor([work.tokens[:cut]] * len(lengths), device=model.device)
        delivered += _generate(model, lengths, input_ids=ids, attention_mask=torch.ones_like(ids))
    return delivered


@torch.inference_mode()
def cached_generate(model: PreTrainedModel, work: Workload, batch: int) -> int:
    """One prefill, copied into every row of a batch and masked beyond the row's cut."""
    trunk = torch.tensor(work.tokens, device=model.device)
    prefilled, delivered = model(trunk[None], logits_to_keep=1).past_key_values, 0
    for start in range(0, len(work.rollouts), batch):
        cuts, lengths = zip(*work.rollouts[start : start + batch], strict=True)
        last = torch.tensor(cuts, device=model.device) - 1
        cache = copy.deepcopy(prefilled)
        cache.crop(max(cuts) - 1 - len(trunk))
        cache.batch_repeat_interleave(len(cuts))
        ids = trunk[: max(cuts)].repeat(len(cuts), 1)
        mask = (torch.arange(max(cuts), device=model.device) < last[:, None]).long()
        ids[:, -1], mask[:, -1] = trunk[last], 1
        delivered += _generate(model, lengths, input_ids=ids, attention_mask=mask, cache=cache)
    return delivered


def generate_batch(model: PreTrainedModel, work: Workload) -> int:
    """transformers' continuous batching, which shares whole pages of equal prefixes."""
    longest, page = max(length for _, length in work.rollouts), 32
    config = GenerationConfig(**SAMPLING, top_k=50, max_new_tokens=longest, eos_token_id=-1)
    pages = sum((cut + length) // page + 2 for cut, length in work.rollouts)
    batching = ContinuousBatchingConfig(page_size=page, num_blocks=pages, max_batch_tokens=512)
    # Its manager, since `generate_batch` itself gives every request the same length.
    with model.continuous_batching_context_manager(config, continuous_batching_config=batching) as manager:
        for cut, length in work.rollouts:
            manager.add_request(work.tokens[:cut], max_new_tokens=length)
        results = [manager.get_result(timeout=600) for _ in work.rollouts]
    assert sorted(len(each.generated_tokens) for each in results) == sorted(n for _, n in work.rollouts)
    return sum(length for _, length in work.rollouts)


def vllm(model: PreTrainedModel) -> Callable[[Workload], int]:
    """With prefix caching, on random weights of the same shape. It has never been run."""
    from vllm import LLM, SamplingParams

    with tempfile.TemporaryDirectory() as scratch:
        config = copy.deepcopy(model.config)
        config.architectures = [type(model).__name__]
        config.save_pretrained(scratch)
        options = {"skip_tokenizer_init": True, "enable_prefix_caching": True, "gpu_memory_utilization": 0.4}
        engine = LLM(scratch, load_format="dummy", dtype=model.dtype, **options)

    def draw(work: Workload) -> int:
        prompts = [{"prompt_token_ids": work.tokens[:cut]} for cut, _ in work.rollouts]
        usual = {"temperature": TEMPERATURE, "top_p": TOP_P, "ignore_eos": True, "detokenize": False}
        settings = [SamplingParams(max_tokens=length, **usual) for _, length in work.rollouts]
        return sum(
            len(each.outputs[0].token_ids) for each in engine.generate(prompts, settings, use_tqdm=False)
        )

    return draw


def llama_cpp(model: PreTrainedModel, sequences: int, drafts: bool = False) -> Callable[[Workload], int]:
    """Shared prompt, flash attention, continuous batching. It is spared the choice of tokens.

    Its `drafts` come from llama-cpp-python's own prompt lookup.
    """
    import llama_cpp as lib
    from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

    look_up = LlamaPromptLookupDecoding(max_ngram_size=4, num_pred_tokens=4)

    silent = llama_cpp.silent = lib.llama_log_callback(lambda *_: None)  # kept alive for the C side
    lib.llama_log_set(silent, None)
    with tempfile.TemporaryDirectory() as scratch:
        _write_gguf(model, path := Path(scratch, "model.gguf"))
        weights = lib.llama_model_load_from_file(bytes(path), lib.llama_model_default_params())

    def draw(work: Workload) -> int:
        options = lib.llama_context_default_params()
        options.n_ctx = len(work.tokens) + sequences * (max(length for _, length in work.rollouts) + 8)
        options.n_batch, options.n_seq_max, options.kv_unified = len(work.tokens) + 256, sequences + 1, True
        options.n_threads = options.n_threads_batch = torch.get_num_threads()
        options.flash_attn_type = lib.LLAMA_FLASH_ATTN_TYPE_ENABLED
        context = lib.llama_init_from_model(weights, options)
        memory, batch = lib.llama_get_memory(context), lib.llama_batch_init(options.n_batch, 0, 1)

        def decode(entries: list[tuple[int, int, int, bool]]) -> None:
            batch.n_tokens = len(entries)
            for row, (token, position, sequence, read) in enumerate(entries):
                batch.token[row], batch.pos[row], batch.logits[row] = token, position, read
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, sequence
            assert lib.llama_decode(context, batch) == 0

        decode([(token, position, sequences, False) for position, token in enumerate(work.tokens)])
        waiting = list(zip_longest(work.rollouts, work.written, fillvalue=[]))[::-1]
        spans, texts = [range(0)] * sequences, [np.zeros(0)] * sequences
        while waiting or any(spans):
            for sequence in range(sequences):
                if waiting and not spans[sequence]:
                    (cut, length), written = waiting.pop()
                    lib.llama_memory_seq_rm(memory, sequence, -1, -1)
                    lib.llama_memory_seq_cp(memory, sequences, sequence, 0, cut - 1)
                    spans[sequence] = range(cut - 1, cut - 1 + length)
                    texts[sequence] = np.array(work.tokens[:cut] + written, np.intc)
            running = [(sequence, span[0]) for sequence, span in enumerate(spans) if span]
            drafting = drafts and work.written and len(running) <= _DRAFTING
            guesses = {one: look_up(texts[one][: at + 1]) if drafting else () for one, at in running}
            decode([(1, at + k, one, True) for one, at in running for k in range(1 + len(guesses[one]))])
            for one, at in running:
                right = sum(takewhile(bool, map(eq, guesses[one], texts[one][at + 1 :])))
                spans[one] = spans[one][1 + right :]
                if right < len(guesses[one]):
                    lib.llama_memory_seq_rm(memory, one, at + 1 + right, -1)
        lib.llama_batch_free(batch)
        lib.llama_free(context)
        return sum(length for _, length in work.rollouts)

    return draw


def _write_gguf(model: PreTrainedModel, path: Path) -> None:
    """For timing only: it has no vocabulary, and the rotary halves are not reordered."""
    import gguf

    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        name, weight = names.get_name(name, (".weight", ".bias")), weight.detach().cpu()
        if weight.dim() == 2 and weight.dtype == torch.bfloat16:
            raw = weight.view(torch.uint8).numpy()
            writer.add_tensor(name, raw, raw_dtype=gguf.GGMLQuantizationType.BF16)
        else:
            writer.add_tensor(name, np.asarray(weight.float()))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
