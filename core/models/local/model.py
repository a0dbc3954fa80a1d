"""A transformers model given by hub name, folder or loaded object. Parts load when first needed."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from pickle import UnpicklingError
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import torch

from ...errors import AnchorlabError, first_line, is_out_of_memory, memory_explained
from ...memo import Memo, digest
from ..adapters import LOADED, Adapter, locate
from ..subject import UNNAMED, ModelRecord
from ..weights import folder_fingerprint, hub_revision, model_folder
from .adapted import MISFIT, adapted, is_wrapped, needs_wrapper
from .identity import foreign_code, loaded_fingerprint, with_adapter_state
from .loading import UNQUANTISED, check_loaded, has_packed_weights, quantisation, settle, warn_if_too_large
from .machine import DTYPES, choose_device, choose_dtype
from .tokens import Tokens

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase


_SMALLER = "use --dtype bfloat16, another --device or a smaller model, or serve it and give --base-url"


class LocalModel:
    _adapter: Adapter | None = None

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
        self._given: PreTrainedModel | None = None
        self.hooked_at = [(path, getattr(hook, "__qualname__", "")) for path, hook in sorted(hooks.items())]
        if isinstance(model, str | os.PathLike):
            named = None if adapter is None else os.fspath(adapter)
            name, self._folder, self._adapter = locate(os.fspath(model), named, trust_remote_code)
            if self._adapter and named:
                self._adapter.check_base(name)
            adapter_name = self._adapter.name if self._adapter else None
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
            check_loaded(model)
            settle(model)
            name = model.name_or_path or type(model).__name__
            adapter_name = LOADED if any(map(is_wrapped, model.modules())) else None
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
            self._adapter_files = self._adapter.fingerprint(memo, trust_remote_code)
            fingerprint = digest([fingerprint, self._adapter_files[:32]])[:32]
        if self.hooked_at:  # what an unnamed hook does may have changed since the last call
            fingerprint = digest([fingerprint, self.hooked_at, hooks_name or uuid4().hex])[:32]
        revision = hub_revision(self._folder) if self._folder else None
        hooks_name = hooks_name or UNNAMED if self.hooked_at else None
        self.record = ModelRecord(name, revision, fingerprint, dtype, adapter_name, hooks_name)

    @cached_property
    def tokens(self) -> Tokens:
        if self._adapter is None:
            return Tokens(self._load("AutoTokenizer"))
        if self._adapter.has_tokenizer:
            tokenizer = self._load("AutoTokenizer", self._adapter.folder, config=self.config)
        else:
            own = self._adapter.chat_template
            tokenizer = self._load("AutoTokenizer", **({"chat_template": own} if own else {}))
        self._check_unchanged(self._adapter)
        return Tokens(tokenizer)

    @cached_property
    def config(self) -> Any:
        return self._load("AutoConfig")

    @cached_property
    def weights(self) -> "PreTrainedModel":
        from .architectures import twin

        if self._given is None:
            with memory_explained(f" while loading {self.record.label}", _SMALLER):
                model: Any = self._read()
        else:
            model = twin(self._given) if self._hooks else self._given
        inner = model.get_base_model() if is_wrapped(model) else model
        modules = dict(inner.named_modules()) | dict(model.named_modules())
        for path, hook in self._hooks.items():
            if path not in modules:
                raise AnchorlabError(f"{self.record.name} has no module {path!r} to hook")
            modules[path].register_forward_hook(hook)
        return model if is_wrapped(model) and needs_wrapper(model) else inner

    @cached_property
    def unsupported(self) -> str | None:
        """Why its attention cannot be replaced exactly, if it cannot."""
        from .architectures import unsupported
        from .positions import treats_positions_alike

        if is_wrapped(self.weights):
            return needs_wrapper(self.weights)
        if has_packed_weights(self.weights):
            return "only its own layers can read its quantised weights; use the unquantised ones"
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
        options: dict[str, Any] = {"dtype": DTYPES[self.record.dtype]}
        if method := quantisation(self.config, self.record.name):
            options["device_map"] = {"": self.device}  # quantised layers cannot be moved afterwards
        elif self._folder:
            warn_if_too_large(self._folder, self.config, self.record.dtype, self.device)
        try:
            model, report = self._load(
                "AutoModelForCausalLM", use_safetensors=True, output_loading_info=True, **options
            )
        except AnchorlabError as error:
            if method is None:
                raise
            raise AnchorlabError(
                f"{self.record.name} is quantised with {method}: install what that needs, or {UNQUANTISED} "
                f"({first_line(error.__cause__ or error)})"
            ) from error
        if missing := report["missing_keys"]:  # transformers would fill them with random numbers
            raise AnchorlabError(
                f"{self.record.name} is not a causal language model: it lacks {min(missing)}"
            )
        model = self._adapted(model, self._adapter) if self._adapter else model
        settle(model)
        return (model if method else model.to(self.device)).eval()

    def _adapted(self, model: "PreTrainedModel", adapter: Adapter) -> Any:
        from transformers import GenerationConfig

        tokenizer = self.tokens.tokenizer
        vocabulary = tokenizer.get_vocab()
        known = self._load("AutoTokenizer").get_vocab() if adapter.has_tokenizer else vocabulary
        # A padding token is often added without an embedding, and no text holds it.
        added = vocabulary.keys() - known.keys() - {tokenizer.pad_token}
        num_tokens = max((vocabulary[piece] + 1 for piece in added), default=0)
        try:
            model = adapted(model, adapter.folder, num_tokens)
            if (adapter.folder / "generation_config.json").is_file():
                model.generation_config = GenerationConfig.from_pretrained(adapter.folder)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            self._check_unchanged(adapter)
            raise AnchorlabError(
                f"cannot put the adapter {adapter.name} on {self.record.name}: {_misfit(error)}"
            ) from error
        self._check_unchanged(adapter)
        return model

    def _check_unchanged(self, adapter: Adapter) -> None:
        """A training run may save over it. What we read would then be cached as the earlier step's."""
        if adapter.fingerprint(None, self._trusted) != self._adapter_files:
            raise AnchorlabError(
                f"{adapter.name} changed while in use: copy the checkpoint, and name the copy"
            )

    def _load(self, auto_class: str, folder: Path | None = None, **options: Any) -> Any:
        import transformers

        transformers.logging.disable_progress_bar()
        folder = folder or self._folder
        try:
            return getattr(transformers, auto_class).from_pretrained(
                folder, local_files_only=True, trust_remote_code=self._trusted, **options
            )
        except Exception as error:  # a damaged file surfaces as any of a dozen types
            if is_out_of_memory(error):
                raise
            if not self._trusted and "trust_remote_code" in str(error):
                raise AnchorlabError(
                    f"the model in {folder} needs code of its own; "
                    "if you have read it and trust it, add --trust-remote-code"
                ) from error
            raise AnchorlabError(f"cannot load the model in {folder}: {first_line(error)}") from error


def _misfit(error: Exception) -> str:
    """torch and peft list every tensor that does not fit."""
    if isinstance(error, UnpicklingError):
        return "its adapter_model.bin holds more than tensors, so it is not read; save it as safetensors"
    if "Error(s) in loading" in str(error):
        return MISFIT
    return first_line(error)
