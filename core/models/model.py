"""`Model`: the one way to say which model to study, and to load it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass, field, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ..address import Address
from ..errors import AnchorlabError, memory_explained, warn
from ..memo import Memo, digest
from ..study import Study
from .adapters import LOADED, locate
from .memoized import MemoizedSubject
from .subject import UNNAMED, Subject
from .template import given_markers
from .weights import is_adapter, is_pickled

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

    from .local.subject import LocalSubject

_URL_VARIABLE = "ANCHORLAB_BASE_URL"
_SMALL = 4 * 2**30  # bytes of weights on disk, up to which methods that look inside default to float32
# What the user has written in this process, by the URL that a study records. It lets the app's buttons
# go on with a study that its form began.
_named: dict[str, str] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model to study. Its weights are loaded when first needed, once for all the methods that get it.

    `weights` is a hub name, a folder or a loaded transformers model; with `base_url`, it is the name that an
    OpenAI-compatible server knows it by. `adapter` is a PEFT adapter, by folder or hub name, which `weights`
    may also be. `hooks` are forward hooks by module path. `hooks_name` stands for what they and any hooks
    already on the model do: change it when that changes. Without it, nothing that a hooked model gives is
    cached. `template_options` go to the chat template. `markers` open and close the reasoning, where the
    template does not say; "none" has it all text.
    """

    weights: "str | os.PathLike[str] | PreTrainedModel"
    _: KW_ONLY
    adapter: str | os.PathLike[str] | None = None
    hooks: Mapping[str, Callable[..., Any]] | None = None
    hooks_name: str | None = None
    template_options: Mapping[str, Any] | None = None
    markers: str | Sequence[str] | None = None
    tokenizer: "str | os.PathLike[str] | PreTrainedTokenizerBase | None" = None
    device: str | None = None
    dtype: str | None = None
    memory_gib: float | None = None
    trust_remote_code: bool = False
    base_url: str | None = None
    concurrency: int | None = None
    _kept: "list[LocalSubject]" = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if not (isinstance(hooks := self.hooks or {}, Mapping) and all(map(callable, hooks.values()))):
            raise AnchorlabError('hooks must be functions by module path, such as {"model.layers.3": steer}')
        try:
            digest([dict(self.template_options or {}), self.hooks_name])
        except (TypeError, ValueError) as error:
            raise AnchorlabError("template options and the hooks' name must be plain values") from error
        if self.markers is not None:
            given_markers(self.markers)
        if self.base_url is None:
            if self.concurrency is not None:
                raise AnchorlabError("concurrency is for a model on a server, so it needs a base URL")
            if _is_name(self.tokenizer):
                raise AnchorlabError(
                    "only a model on a server takes a tokenizer by name, so it needs a base URL"
                )
            return
        Address.of_subject(self.base_url)
        for name in ("device", "dtype", "memory_gib", "adapter", "hooks", "hooks_name"):
            if getattr(self, name) is not None:
                raise AnchorlabError(f"{name.replace('_', '-')} is for a local model; a server has its own")
        if not self.by_name:
            raise AnchorlabError("with a base URL, give the model and its tokenizer by name, not loaded")

    def __repr__(self) -> str:
        return f"Model({self.weights if _is_name(self.weights) else type(self.weights).__name__!r})"

    @property
    def by_name(self) -> bool:
        """Whether another process could load it."""
        return (
            _is_name(self.weights) and (self.tokenizer is None or _is_name(self.tokenizer)) and not self.hooks
        )

    def folder(self) -> Path:
        """Of the weights that are given by name, below any adapter."""
        return locate(str(self.weights), None if self.adapter is None else str(self.adapter))[1]

    @classmethod
    def given(cls, model: Any, keywords: Mapping[str, Any]) -> "Model":
        """From a call's `model`, and those of its other keywords that are ours."""
        chosen = {
            each.name: value
            for each in fields(cls)
            if (value := keywords.get(each.name)) is not None and value is not False
        }
        if not isinstance(model, Model):
            return cls(model, **chosen)
        if chosen:
            raise AnchorlabError(f"a Model has its own {min(chosen)}: give it to Model(...) instead")
        return model

    @classmethod
    def of(cls, study: Study, keywords: Mapping[str, Any], *, inside: bool = False) -> "Model":
        """The model that made a study; to look `inside`, a local one of its name.

        A study may come from anyone, so only an address that the user has named is used.
        """
        held = study.manifest.model
        if held.hooks:
            raise AnchorlabError(
                f"{study.path} was made with the hooks {held.hooks}: pass its Model as model="
            )
        adapter, moved = keywords.get("adapter"), keywords.get("model")
        if adapter is None and not (moved and is_adapter(Path(moved).expanduser())):
            adapter = held.adapter
            if adapter and is_pickled(Path(adapter).expanduser()):
                raise AnchorlabError(
                    f"{study.path} names the pickled adapter {adapter}; if you trust it, give it as --adapter"
                )
        if adapter == LOADED:
            raise AnchorlabError(
                f"{study.path} was made with a loaded adapter: pass that model as model=, or name its saved "
                "folder with --model"
            )
        own: dict[str, Any] = {
            "adapter": adapter,
            "template_options": study.manifest.settings.template_options or None,
        }
        if not (markers := study.manifest.trace.markers).are_think_tags:
            own["markers"] = markers.opening, markers.closing
        if inside:
            pass
        elif held.fingerprint is None:
            raise AnchorlabError(
                f"{study.path} was imported, so its model cannot be sampled: name one with --model"
            )
        elif held.server is None:
            if keywords.get("base_url") is not None:
                raise AnchorlabError(f"{study.path} was sampled from a local model, so it takes no base URL")
            own["dtype"] = keywords.get("dtype") or held.dtype
        else:
            named = keywords.get("base_url") or _named.get(held.server.url) or os.environ.get(_URL_VARIABLE)
            if not named:
                raise AnchorlabError(
                    f"{study.path} was sampled from {held.server.url}; if you trust that address, "
                    f"give it, or the model's new one, as the base URL or in {_URL_VARIABLE}"
                )
            own |= {"base_url": named, "tokenizer": keywords.get("tokenizer") or held.server.tokenizer}
        return cls.given(keywords.get("model") or held.name, {**keywords, **own})

    @contextmanager
    def open(self, memo: Memo, *, precise: bool = False) -> Iterator[MemoizedSubject]:
        """Loads no weights and contacts no server: each waits for a call that the memo store cannot answer.

        `precise` prefers float32, since half precision rounds away weak effects.
        """
        subject = self._subject(memo, precise)
        with memory_explained(), ExitStack() as stack:
            if subject.record.hooks == UNNAMED:
                warn(
                    f"{subject.record.name} has hooks or layers of your own, so nothing it gives is cached. "
                    "To cache it, name what they do: anchorlab.Model(model, hooks_name=...)."
                )
                memo = stack.enter_context(Memo(stack.enter_context(TemporaryDirectory())))
            yield MemoizedSubject(subject, memo, self.template_options or {}, self.markers)

    def _subject(self, memo: Memo, precise: bool) -> Subject:
        trusted, dtype = self.trust_remote_code is True, self.dtype
        if self.base_url is not None:
            from .server.subject import ServerSubject

            address, name = Address.of_subject(self.base_url), str(self.weights)
            _named[address.url] = self.base_url
            return ServerSubject(name, address, memo, str(self.tokenizer or name), self.concurrency, trusted)

        from .local.model import LocalModel
        from .local.subject import LocalSubject

        if precise and dtype is None and _is_name(self.weights):
            size = sum(file.stat().st_size for file in self.folder().glob("*.safetensors"))
            dtype = "float32" if size <= _SMALL else None
        options: dict[str, Any] = {
            name: getattr(self, name) for name in ("tokenizer", "device", "adapter", "hooks_name")
        }
        # It is identified anew at every call: its files, weights, adapter or hooks may have changed.
        now = LocalModel(
            self.weights, memo, dtype=dtype, trust_remote_code=trusted, hooks=self.hooks or {}, **options
        )
        if [(kept.record, kept.model.device) for kept in self._kept] != [(now.record, now.device)]:
            self._kept[:] = [LocalSubject(now, self.memory_gib)]
        return self._kept[0]


def _is_name(value: object) -> bool:
    return isinstance(value, str | os.PathLike)
