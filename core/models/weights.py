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
_TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer.model", "vocab.json", "merges.txt", "added_tokens.json"),
    *("tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja", "chat_template.json"),
    *("config.json", "generation_config.json"),  # for the context length and the end-of-turn tokens
)
_OTHER_FORMATS = ("onnx", "openvino", "original", "runs")


def model_folder(name: str, code: bool = False) -> Path:
    """The folder itself, or the hub model's snapshot. The hub is asked only if that is incomplete."""
    folder = Path(name).expanduser()
    if name.strip() and folder.is_dir():
        if not _complete(folder):
            raise AnchorlabError(
                f"{name} is not a model folder: it needs config.json and safetensors weights"
            )
        return folder.resolve()

    try:
        folder = _snapshot(name, [f"*{suffix}" for suffix in _SUFFIXES], _complete, code)
    except Exception as error:  # the hub's client raises its own, httpx's and the system's
        raise AnchorlabError(
            f"unknown model {name!r}: not a folder, and not fetched from the hub ({first_line(error)})"
        ) from error
    if not _complete(folder):
        raise AnchorlabError(f"model {name!r} has no config.json with safetensors weights")
    return folder


def tokenizer_folder(name: str, code: bool = False) -> Path:
    """The same for a model on a server, of which only the tokenizer and configuration are fetched."""
    advice = "name the served model's tokenizer, a hub name or a folder, with --tokenizer"
    folder = Path(name).expanduser()
    if not (name.strip() and folder.is_dir()):
        try:
            folder = _snapshot(name, _TOKENIZER_FILES, _has_tokenizer, code)
        except Exception as error:
            raise AnchorlabError(
                f"found no tokenizer for {name!r}: {advice} ({first_line(error)})"
            ) from error
    if not _has_tokenizer(folder):
        raise AnchorlabError(f"{name} has no tokenizer files: {advice}")
    return folder.resolve()


def adapter_folder(name: str) -> Path:
    folder = Path(name).expanduser()
    if not all((folder / f"adapter_{file}").is_file() for file in ("config.json", "model.safetensors")):
        raise AnchorlabError(
            f"{name} is not an adapter: it needs adapter_config.json and adapter_model.safetensors"
        )
    return folder.resolve()


def _snapshot(name: str, wanted: Sequence[str], complete: Callable[[Path], bool], code: bool) -> Path:
    from huggingface_hub import snapshot_download

    def fetch(local: bool) -> Path:
        unwanted = [f"{other}/*" for other in _OTHER_FORMATS] + ["consolidated*"]
        return Path(
            snapshot_download(
                name,
                allow_patterns=[*wanted, *[f"*{_CODE}"] * code],
                ignore_patterns=unwanted,
                local_files_only=local,
            )
        )

    with suppress(OSError, ValueError):
        if complete(folder := fetch(local=True)) and (not code or any(folder.glob(f"*{_CODE}"))):
            return folder
    return fetch(local=False)


def _has_tokenizer(folder: Path) -> bool:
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
    names = [*_TOKENIZER_FILES, *(file.name for file in folder.glob(f"*{_CODE}") if code)]
    return digest({name: _hash(folder / name, memo) for name in names if (folder / name).exists()})


def _hash(file: Path, memo: Memo) -> str:
    def read() -> str:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    stat = file.stat()
    # ctime moves even when a copy preserves the modification time.
    stamp = [str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return str(memo.recall(memo_key("file-hash", "", stamp=stamp), read))
