"""Finding a PEFT adapter's files and the model that it was trained on, without loading either.

The base is the one in adapter_config.json. A relative path to it is sought from the working folder, the
adapter's and those above it; if none is found, or two, the user must name the base. An adapter_model.bin is
never downloaded, only tensors are read from it, and only if the user names it.
"""

import json
from pathlib import Path
from typing import Any

from ..errors import AnchorlabError, warn
from ..memo import Memo
from .weights import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    TOKENIZER_FILES,
    adapter_folder,
    files_fingerprint,
    has_tokenizer,
    is_adapter,
    model_folder,
)

LOADED = "(loaded adapter)"  # one that came on a loaded model, so that a study cannot find it again


class Adapter:
    def __init__(self, name: str) -> None:
        self.folder = adapter_folder(name)
        self.name = str(self.folder) if Path(name).expanduser().is_dir() else name
        self._config = self._json(ADAPTER_CONFIG)
        self._trained_on = str(self._config.get("base_model_name_or_path") or "")
        self.has_tokenizer = has_tokenizer(self.folder)

    def fingerprint(self, memo: Memo | None, code: bool) -> str:
        """Of what decides the model's behaviour, which a trainer's own state beside it does not."""
        weights = next((name for name in ADAPTER_WEIGHTS if (self.folder / name).is_file()), "")
        own_code = [file.name for file in self.folder.glob("*.py") if code]
        return files_fingerprint(self.folder, [ADAPTER_CONFIG, weights, *TOKENIZER_FILES, *own_code], memo)

    @property
    def chat_template(self) -> Any:
        if (file := self.folder / "chat_template.jinja").is_file():
            return file.read_text(encoding="utf-8")
        return self._json("tokenizer_config.json").get("chat_template")

    def base(self, code: bool) -> tuple[str, Path]:
        """The name and folder of the model that its configuration names."""
        remedy = f"give the base model as --model, and {self.name} as --adapter"
        if not self._trained_on:
            raise AnchorlabError(f"the adapter {self.name} does not name its base model: {remedy}")
        # A relative path is from where the training ran, which is usually a folder above its output.
        places = [start / Path(self._trained_on).expanduser() for start in (Path.cwd(), *self._above())]
        found = sorted({str(place.resolve()) for place in places if (place / "config.json").is_file()})
        if len(found) > 1:
            raise AnchorlabError(f"the base of {self.name} could be {found[0]} or {found[1]}: {remedy}")
        name = found[0] if found else self._trained_on
        try:
            return name, self.folder_of(name, code)
        except AnchorlabError as error:
            raise AnchorlabError(
                f"cannot find {name}, the base model of the adapter: {remedy} ({error})"
            ) from error

    def folder_of(self, base: str, code: bool) -> Path:
        """At the revision that the adapter was trained on, if it names one."""
        return model_folder(base, code, self._config.get("revision") if base == self._trained_on else None)

    def check_base(self, base: str) -> None:
        """A model of the same shape takes the adapter without complaint, such as the untuned one."""
        if self._trained_on and Path(self._trained_on).name.lower() != Path(base).name.lower():
            warn(f"The adapter {self.name} was trained on {self._trained_on}, and is put on {base}.")

    def _above(self) -> list[Path]:
        return [self.folder, *self.folder.parents] if self.name == str(self.folder) else []

    def _json(self, name: str) -> dict[str, Any]:
        file = self.folder / name
        try:
            return dict(json.loads(file.read_bytes())) if file.exists() else {}
        except (ValueError, TypeError) as error:
            raise AnchorlabError(f"{file} is damaged: it is not a JSON object") from error


def locate(model: str, adapter: str | None, code: bool = False) -> tuple[str, Path, Adapter | None]:
    """The base model's name and folder, and any adapter, which `model` itself may be."""
    if adapter is None:
        folder = model_folder(model, code, or_adapter=True)
        if not is_adapter(folder):
            return model, folder, None
        own = Adapter(model)
        return *own.base(code), own
    given = Adapter(adapter)
    if not (Path(model).expanduser() / ADAPTER_CONFIG).exists():
        folder = given.folder_of(model, code)
        if not (folder / ADAPTER_CONFIG).exists():
            return model, folder, given
    raise AnchorlabError(f"{model} has an adapter already: give its base model as --model, or drop --adapter")
