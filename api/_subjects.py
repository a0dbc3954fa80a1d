"""Which subject a name stands for: a local model, or one on a server that the user has named."""

import os
from typing import TYPE_CHECKING, TypedDict

from ._study import Study
from .core.errors import AnchorlabError
from .core.memo import Memo
from .core.models import MemoizedSubject
from .core.models.server.address import Address

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

_URL_VARIABLE = "ANCHORLAB_BASE_URL"
# What the user has written in this process, by the URL that a study records. It lets the app's buttons
# go on with a study that its form began.
_named: dict[str, str] = {}


class SubjectOptions(TypedDict, total=False):
    base_url: str | None
    concurrency: int | None
    tokenizer: "str | os.PathLike[str] | PreTrainedTokenizerBase | None"
    device: str | None
    dtype: str | None
    memory_gib: float | None
    trust_remote_code: bool


def open_subject(
    model: "str | os.PathLike[str] | PreTrainedModel", memo: Memo, options: SubjectOptions
) -> MemoizedSubject:
    """Loads no weights and contacts no server: each waits for a call that the memo store cannot answer."""
    base_url, tokenizer = options.get("base_url"), options.get("tokenizer")
    trusted = options.get("trust_remote_code") is True
    if base_url is None:
        if options.get("concurrency") is not None:
            raise AnchorlabError("concurrency is for a model on a server, so it needs a base URL")
        if isinstance(tokenizer, str | os.PathLike):
            raise AnchorlabError("only a model on a server takes a tokenizer by name, so it needs a base URL")

        from .core.models.local.model import LocalModel
        from .core.models.local.subject import LocalSubject

        device, dtype = options.get("device"), options.get("dtype")
        local = LocalModel(
            model, memo, tokenizer=tokenizer, device=device, dtype=dtype, trust_remote_code=trusted
        )
        return MemoizedSubject(LocalSubject(local, options.get("memory_gib")), memo)

    address = Address.parse(base_url)
    for name in ("device", "dtype", "memory_gib"):
        if options.get(name) is not None:
            raise AnchorlabError(f"{name.replace('_', '-')} is for a local model; a server has its own")
    served, files = model, model if tokenizer is None else tokenizer
    if not isinstance(served, str | os.PathLike) or not isinstance(files, str | os.PathLike):
        raise AnchorlabError("with a base URL, give the model and its tokenizer by name, not loaded")

    from .core.models.server.subject import ServerSubject

    subject = ServerSubject(
        os.fspath(served), address, memo, os.fspath(files), options.get("concurrency"), trusted
    )
    _named[address.url] = base_url
    return MemoizedSubject(subject, memo)


def own_options(study: Study, given: SubjectOptions) -> SubjectOptions:
    """What reaches the subject that made a study, with `study.manifest.model.name` as the model.

    A study may come from anyone, so the address in it is used only if the user has named it too.
    """
    model = study.manifest.model
    if model.fingerprint is None:
        raise AnchorlabError(f"{study.path} was imported, so its model cannot be sampled here")
    if model.server is None:
        if given.get("base_url") is not None:
            raise AnchorlabError(f"{study.path} was sampled from a local model, so it takes no base URL")
        return {**given, "dtype": given.get("dtype") or model.dtype}
    url = model.server.url
    named = given.get("base_url") or _named.get(url) or os.environ.get(_URL_VARIABLE)
    if not named or Address.parse(named).url != url:
        raise AnchorlabError(
            f"{study.path} was sampled from {url}; if you trust that address, "
            f"give it as the base URL or in {_URL_VARIABLE}"
        )
    return {**given, "base_url": named, "tokenizer": given.get("tokenizer") or model.server.tokenizer}
