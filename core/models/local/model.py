"""A transformers model given by hub name, folder or loaded object. Parts load when first needed."""

import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from ...errors import AnchorlabError, first_line
from ...memo import Memo, digest
from ..subject import ModelRecord
from ..weights import folder_fingerprint, hub_revision, model_folder
from .machine import DTYPES, choose_device, choose_dtype
from .tokens import Tokens

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase


class LocalModel:
    def __init__(
        self,
        model: "str | os.PathLike[str] | PreTrainedModel",
        memo: Memo,
        *,
        tokenizer: "PreTrainedTokenizerBase | None" = None,
        device: str | None = None,
        dtype: str | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        self._trusted = trust_remote_code
        self._folder: Path | None = None
        if isinstance(model, str | os.PathLike):
            name = os.fspath(model)
            self._folder = model_folder(name, trust_remote_code)
            self._device = choose_device(device)
            fingerprint = folder_fingerprint(self._folder, memo, trust_remote_code)
            dtype = choose_dtype(dtype, self._device)
        else:
            if not hasattr(model, "generation_config"):
                raise AnchorlabError(f"a {type(model).__name__} is not a transformers language model")
            if device or dtype:
                raise AnchorlabError("a loaded model keeps its own device and dtype; do not pass them")
            if tokenizer is None and not model.name_or_path:
                raise AnchorlabError("this loaded model does not name its tokenizer; pass tokenizer=")
            name = model.name_or_path or type(model).__name__
            self.weights, self.config = model, model.config
            if tokenizer is None:
                self._folder = model_folder(name, trust_remote_code)
                tokenizer = self._load("AutoTokenizer")
            fingerprint = _loaded_fingerprint(model)
            dtype = str(model.dtype).removeprefix("torch.")
        if tokenizer is not None:
            self.tokens = Tokens(tokenizer)
            vocabulary = [tokenizer.get_vocab(), tokenizer.chat_template, tokenizer.eos_token]
            fingerprint = digest([fingerprint, vocabulary])[:32]
        self.record = ModelRecord(
            name, hub_revision(self._folder) if self._folder else None, fingerprint, dtype
        )

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self._load("AutoTokenizer"))

    @cached_property
    def config(self) -> Any:
        return self._load("AutoConfig")

    @cached_property
    def weights(self) -> "PreTrainedModel":
        dtype = DTYPES[self.record.dtype]
        model, report = self._load(
            "AutoModelForCausalLM", dtype=dtype, use_safetensors=True, output_loading_info=True
        )
        if missing := report["missing_keys"]:  # transformers would fill them with random numbers
            raise AnchorlabError(
                f"{self.record.name} is not a causal language model: it lacks {min(missing)}"
            )
        return model.to(self._device).eval()

    @property
    def context_length(self) -> int:
        return getattr(self.config.get_text_config(), "max_position_embeddings", None) or 2**31

    @cached_property
    def stop_tokens(self) -> frozenset[int]:
        declared = self.weights.generation_config.eos_token_id
        tokens = [*declared] if isinstance(declared, list) else [declared]
        return frozenset(
            token for token in [*tokens, self.tokens.tokenizer.eos_token_id] if token is not None
        )

    def _load(self, auto_class: str, **options: Any) -> Any:
        import transformers

        transformers.logging.disable_progress_bar()
        try:
            return getattr(transformers, auto_class).from_pretrained(
                self._folder, local_files_only=True, trust_remote_code=self._trusted, **options
            )
        except Exception as error:  # a damaged file surfaces as any of a dozen types
            if not self._trusted and "trust_remote_code" in str(error):
                raise AnchorlabError(
                    f"the model in {self._folder} needs code of its own; "
                    "if you have read it and trust it, add --trust-remote-code"
                ) from error
            raise AnchorlabError(f"cannot load the model in {self._folder}: {first_line(error)}") from error


def _loaded_fingerprint(model: "PreTrainedModel") -> str:
    """Reads every weight: a loaded model may have been fine-tuned or edited since it was loaded."""
    weights = hashlib.sha256()
    for name, tensor in model.state_dict().items():
        weights.update(name.encode())
        weights.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    stop = model.generation_config.eos_token_id
    return digest([weights.hexdigest(), model.config.to_json_string(), stop])[:32]
