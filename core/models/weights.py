"""Finding a model's files, and fingerprinting them without loading the model."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import AnchorlabError, first_line
from ..memo import Memo, digest, memo_key

# Pickled weights are never fetched, and the repository's own code only if the user trusts it.
_CODE = ".py"
_SUFFIXES = (".safetensors", ".json", ".txt", ".model", ".jinja")
_PATTERNS = [f"*{suffix}" for suffix in _SUFFIXES]
TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer.model", "vocab.json", "merges.txt", "added_tokens.json"),
    *("tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja", "chat_template.json"),
    *("config.json", "generation_config.json"),  # for the context length and the end-of-turn tokens
)
_OTHER_FORMATS = ("onnx", "openvino", "original", "runs", "checkpoint-*", "last-checkpoint")
ADAPTER_CONFIG = "adapter_config.json"
# peft takes the first that is there, and reads only tensors from the second.
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")


def model_folder(
    name: str, code: bool = False, revision: str | None = None, *, or_adapter: bool = False
) -> Path:
    """The folder itself, or the hub model's snapshot. The hub is asked only if that is incomplete."""

    def usable(folder: Path) -> bool:
        return _complete(folder) or (or_adapter and _has_adapter(folder))

    folder = Path(name).expanduser()
    if name.strip() and folder.is_dir():
        if not usable(folder):
            raise AnchorlabError(f"{name} is not a model folder: {_lack(folder)}")
        return folder.resolve()

    try:
        folder = _snapshot(name, _PATTERNS, usable, code, revision)
    except Exception as error:  # the hub's client raises its own, httpx's and the system's
        raise AnchorlabError(
            f"unknown model {name!r}: not a folder, and not fetched from the hub ({first_line(error)})"
        ) from error
    if not usable(folder):
        raise AnchorlabError(f"model {name!r} has no config.json with safetensors weights")
    return folder


def is_downloaded(name: str) -> bool:
    """Whether `model_folder` would do without the hub, which this never asks."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(OSError, ValueError, RuntimeError, AnchorlabError):  # it may be half typed
        if Path(name).expanduser().is_dir():
            return True
        found = try_to_load_from_cache(name, "config.json")
        return isinstance(found, str) and _complete(Path(found).parent)
    return False


def _lack(folder: Path) -> str:
    if inner := sorted(file.parent for file in folder.glob(f"*/{ADAPTER_CONFIG}")):
        return f"name one of the adapters in it, such as {inner[0]}"
    if (folder / ADAPTER_CONFIG).exists():
        return "it is an adapter" + f" without its {ADAPTER_WEIGHTS[0]}" * (not _has_adapter(folder))
    served = "; for GGUF weights, start a server and give --base-url" * any(folder.glob("*.gguf"))
    return f"it needs config.json and safetensors weights{served}"


def tokenizer_folder(name: str, code: bool = False) -> Path:
    """The same for a model on a server, of which only the tokenizer and configuration are fetched."""
    advice = "name the served model's tokenizer, a hub name or a folder, with --tokenizer"
    folder = Path(name).expanduser()
    if not (name.strip() and folder.is_dir()):
        try:
            folder = _snapshot(name, TOKENIZER_FILES, has_tokenizer, code)
        except Exception as error:
            raise AnchorlabError(
                f"found no tokenizer for {name!r}: {advice} ({first_line(error)})"
            ) from error
    if not has_tokenizer(folder):
        raise AnchorlabError(f"{name} has no tokenizer files: {advice}")
    return folder.resolve()


def adapter_folder(name: str) -> Path:
    needs = f"it needs {ADAPTER_CONFIG} and {ADAPTER_WEIGHTS[0]}"
    folder = Path(name).expanduser()
    if not (name.strip() and folder.is_dir()):
        try:
            folder = _snapshot(name, _PATTERNS, _has_adapter, code=False)
        except Exception as error:
            raise AnchorlabError(
                f"{name!r} is not an adapter: no folder, and not fetched from the hub ({first_line(error)})"
            ) from error
    if not _has_adapter(folder):
        inside = any(folder.glob(f"*/{ADAPTER_CONFIG}"))
        raise AnchorlabError(f"{name} is not an adapter: {_lack(folder) if inside else needs}")
    return folder.resolve()


def is_adapter(folder: Path) -> bool:
    """A whole model with an adapter beside it is none: transformers loads the two as one."""
    return _has_adapter(folder) and not _complete(folder)


def is_pickled(adapter: Path) -> bool:
    return _has_adapter(adapter) and not (adapter / ADAPTER_WEIGHTS[0]).is_file()


def _has_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).is_file() and any((folder / name).is_file() for name in ADAPTER_WEIGHTS)


def _snapshot(
    name: str,
    wanted: Sequence[str],
    complete: Callable[[Path], bool],
    code: bool,
    revision: str | None = None,
) -> Path:
    from huggingface_hub import snapshot_download

    def fetch(local: bool) -> Path:
        unwanted = [f"{other}/*" for other in _OTHER_FORMATS] + ["consolidated*"]
        return Path(
            snapshot_download(
                name,
                revision=revision,
                allow_patterns=[*wanted, *[f"*{_CODE}"] * code],
                ignore_patterns=unwanted,
                local_files_only=local,
            )
        )

    with suppress(OSError, ValueError):
        if complete(folder := fetch(local=True)) and (not code or any(folder.glob(f"*{_CODE}"))):
            return folder
    return fetch(local=False)


def has_tokenizer(folder: Path) -> bool:
    return any((folder / file).exists() for file in ("tokenizer.json", "tokenizer.model", "vocab.json"))


def _complete(folder: Path) -> bool:
    index, shards = folder / "model.safetensors.index.json", {"model.safetensors"}
    if index.exists():
        try:
            shards = set(json.loads(index.read_bytes())["weight_map"].values())
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise AnchorlabError(f"{index} is damaged: it has no weight map") from error
    # Any other shard would escape the fingerprint, and might be a pickle.
    return (folder / "config.json").exists() and shards <= {f.name for f in folder.glob("*.safetensors")}


def hub_revision(folder: Path) -> str | None:
    return folder.name if folder.parent.name == "snapshots" else None


def folder_fingerprint(folder: Path, memo: Memo, code: bool = False) -> str:
    """A hash of weights, configuration and tokenizer. A file is read again only when it has changed."""
    files = [*folder.glob("*"), *folder.glob("[0-9]_*/*")]  # the latter: sentence-transformers' modules
    suffixes = [*_SUFFIXES, *[_CODE] * code]
    hashes = {
        file.relative_to(folder).as_posix(): _hash(file, memo) for file in files if file.suffix in suffixes
    }
    return digest(hashes)[:32]


def tokenizer_fingerprint(folder: Path, memo: Memo, code: bool = False) -> str:
    """Stays the same when the weights are later downloaded into the folder."""
    names = [*TOKENIZER_FILES, *(file.name for file in folder.glob(f"*{_CODE}") if code)]
    return files_fingerprint(folder, names, memo)


def files_fingerprint(folder: Path, names: Sequence[str], memo: Memo | None) -> str:
    return digest({name: _hash(folder / name, memo) for name in names if (folder / name).is_file()})


def _hash(file: Path, memo: Memo | None) -> str:
    def read() -> str:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    if memo is None:
        return read()
    stat = file.stat()
    # ctime moves even when a copy preserves the modification time.
    stamp = [str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return str(memo.recall(memo_key("file-hash", "", stamp=stamp), read))
