"""The part of a served model that is kept here: its tokenizer, chat template and context length."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from ...errors import AnchorlabError
from ..local.model import LocalModel
from ..subject import ModelRecord
from .dialect import Prompt


class Vocabulary(LocalModel):
    """A model without weights, so that prompts are rendered and encoded exactly as for a local copy.

    Its configuration is read as plain JSON: servers run architectures that transformers does not know.
    """

    def __init__(self, folder: Path, record: ModelRecord, trust_remote_code: bool = False) -> None:
        self._folder: Path = folder
        self.record, self._trusted = record, trust_remote_code

    @cached_property
    def config(self) -> dict[str, Any]:
        whole = self._json("config.json")
        return whole | (whole.get("text_config") or {})

    @property
    def context_length(self) -> int:
        return self.config.get("max_position_embeddings") or self.config.get("n_positions") or 2**31

    @cached_property
    def stop_tokens(self) -> frozenset[int]:
        declared = (self._json("generation_config.json") or self.config).get("eos_token_id")
        listed = declared if isinstance(declared, list) else [declared]
        return frozenset({*listed, self.tokens.tokenizer.eos_token_id} - {None})

    @cached_property
    def _stop_texts(self) -> list[str]:
        return [text for token in self.stop_tokens if (text := self.tokens.text([], [token]))]

    def prompt(self, text: str) -> Prompt:
        return Prompt(self.tokens.bos + text, self.tokens.of_prompt(self.tokens.bos + text))

    def until_stop(self, text: str) -> str:
        """Some servers print the end-of-turn token, and some write on past one that they do not know."""
        for stop in self._stop_texts:
            text = text.partition(stop)[0]
        return text

    def _json(self, name: str) -> dict[str, Any]:
        file = self._folder / name
        try:
            return dict(json.loads(file.read_bytes())) if file.exists() else {}
        except (ValueError, TypeError) as error:
            raise AnchorlabError(f"{file} is damaged: it is not a JSON object") from error
