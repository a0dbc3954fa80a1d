"""A transformers model given by hub name, folder or loaded object. Parts load when first needed."""

import os
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import torch

from ...errors import AnchorlabError, first_line
from ...memo import Memo, digest
from ..subject import UNNAMED, ModelRecord
from ..weights import adapter_folder, folder_fingerprint, hub_revision, model_folder
from .identity import foreign_code, loaded_fingerprint, with_adapter_state
from .machine import DTYPES, choose_device, choose_dtype
from .multimodal import auto_class, text_model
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
        adapter: str | os.PathLike[str] | None = None,
        hooks: Mapping[str, Callable[..., Any]] = {},
        hooks_name: str | None = None,
    ) -> None:
        self._trusted, self._hooks = trust_remote_code, hooks
        self._folder: Path | None = None
        self._adapter = None if adapter is None else adapter_folder(os.fspath(adapter))
        self._given: PreTrainedModel | None = None
        self.hooked_at = [(path, getattr(hook, "__qualname__", "")) for path, hook in sorted(hooks.items())]
        if isinstance(model, str | os.PathLike):
            name = os.fspath(model)
            self._folder = model_folder(name, trust_remote_code)
            self.device = choose_device(device)
            fingerprint = folder_fingerprint(self._folder, memo, trust_remote_code)
            dtype = choose_dtype(dtype, self.device)
            self.hooked_at += foreign_code(torch.nn.Identity())  # hooks on every module
        else:
            if not hasattr(model, "generation_config"):
                raise AnchorlabError(f"a {type(model).__name__} is not a transformers language model")
            if device or dtype or adapter:
                raise AnchorlabError(
                    "a loaded model keeps its own device, dtype and adapter; do not pass them"
                )
            if tokenizer is None and not model.name_or_path:
                raise AnchorlabError("this loaded model does not name its tokenizer; pass tokenizer=")
            name = model.name_or_path or type(model).__name__
            self._given, self.config, self.device = model, model.config, model.device
            if tokenizer is None:
                self._folder = model_folder(name, trust_remote_code)
                tokenizer = self._load("AutoTokenizer")
            fingerprint = with_adapter_state(loaded_fingerprint(model), model, memo)
            dtype = str(model.dtype).removeprefix("torch.")
            self.hooked_at += foreign_code(model)
        if tokenizer is not None:
            self.tokens = Tokens(tokenizer)
            vocabulary = [tokenizer.get_vocab(), tokenizer.chat_template, tokenizer.eos_token]
            fingerprint = digest([fingerprint, vocabulary])[:32]
        if self._adapter:
            fingerprint = digest([fingerprint, folder_fingerprint(self._adapter, memo)])[:32]
        if self.hooked_at:  # what an unnamed hook does may have changed since the last call
            fingerprint = digest([fingerprint, self.hooked_at, hooks_name or uuid4().hex])[:32]
        revision = hub_revision(self._folder) if self._folder else None
        hooks_name = hooks_name or UNNAMED if self.hooked_at else None
        self.record = ModelRecord(
            name, revision, fingerprint, dtype, str(self._adapter) if self._adapter else None, hooks_name
        )

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self._load("AutoTokenizer"))

    @cached_property
    def config(self) -> Any:
        return self._load("AutoConfig")

    @cached_property
    def weights(self) -> "PreTrainedModel":
        from .architectures import twin

        model = self._read() if self._given is None else twin(self._given) if self._hooks else self._given
        for path, hook in self._hooks.items():
            if path not in (modules := dict(model.named_modules())):
                raise AnchorlabError(f"{self.record.name} has no module {path!r} to hook")
            modules[path].register_forward_hook(hook)
        return text_model(model)

    @cached_property
    def unsupported(self) -> str | None:
        """Why its attention cannot be replaced exactly, if it cannot."""
        from .architectures import unsupported
        from .positions import treats_positions_alike

        if (reason := unsupported(self.weights)) or not self.hooked_at:
            return reason
        return None if treats_positions_alike(self.weights) else "a hook treats some positions otherwise"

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

    def _read(self) -> "PreTrainedModel":
        dtype = DTYPES[self.record.dtype]
        model, report = self._load(
            auto_class(self.config), dtype=dtype, use_safetensors=True, output_loading_info=True
        )
        if missing := report["missing_keys"]:  # transformers would fill them with random numbers
            raise AnchorlabError(
                f"{self.record.name} is not a causal language model: it lacks {min(missing)}"
            )
        return (self._adapted(model) if self._adapter else model).to(self.device).eval()

    def _adapted(self, model: "PreTrainedModel") -> Any:
        from peft import PeftModel

        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("error", ".*missing adapter keys")  # they would stay as initialised
                adapted = PeftModel.from_pretrained(model, str(self._adapter), torch_device="cpu")
            if adapted.active_peft_config.is_prompt_learning:
                raise ValueError("it learned a prompt, and changes no weight")
        except Exception as error:
            raise AnchorlabError(
                f"cannot put the adapter {self._adapter} on {self.record.name}: {first_line(error)}"
            ) from error
        # Merged into half-precision weights, much of a small update would be rounded away.
        return adapted.merge_and_unload() if model.dtype == torch.float32 else adapted.get_base_model()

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
