"""Moving between text and tokens in the middle of a sequence.

Tokenizers treat the start of a text specially (SentencePiece adds a space, and drops it when
decoding), so nothing here encodes or decodes a continuation on its own.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from ...traces import Encoding

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_LEAD = "\x07"  # a character that no vocabulary merges with what follows
_LOOK_BACK = 4  # tokens: enough to span one character's bytes
_BROKEN = "\ufffd"


class Tokens:
    def __init__(self, tokenizer: "PreTrainedTokenizerBase") -> None:
        self.tokenizer = tokenizer
        self._lead = self._encode(_LEAD)

    @cached_property
    def bos(self) -> str:
        """The start token, if this model's prompts have one."""
        tokenizer, prompt = self.tokenizer, "a"
        if tokenizer.chat_template:
            prompt = str(tokenizer.apply_chat_template([{"role": "user", "content": prompt}], tokenize=False))
        return tokenizer.bos_token if self.of_prompt(prompt)[0] == tokenizer.bos_token_id else ""

    @property
    def start(self) -> list[int]:
        """The start token, if the chat template or else the tokenizer puts one before a text."""
        bos = self.tokenizer.bos_token_id
        return [bos] if bos is not None and (self.tokenizer.encode("a")[:1] == [bos] or self.bos) else []

    def of_prompt(self, prompt: str) -> list[int]:
        tokens = self._encode(prompt)
        # A chat template writes any start token itself. Without one, a base model still needs it.
        bos = self.tokenizer.bos_token_id
        if not self.tokenizer.chat_template and self.tokenizer.encode("a")[:1] == [bos] != tokens[:1]:
            return [bos, *tokens]
        return tokens

    def of_continuation(self, text: str) -> Encoding:
        lead = _LEAD if self._encode(_LEAD + text)[: len(self._lead)] == self._lead else ""
        skipped = len(self._lead) if lead else 0
        encoded = self.tokenizer(
            lead + text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        spans = [(start - len(lead), end - len(lead)) for start, end in encoded["offset_mapping"][skipped:]]
        # The tokens of one character all claim the whole of it.
        ends = [end if end <= start else None for (_, end), (start, _) in pairwise(spans)]
        return Encoding(encoded["input_ids"][skipped:], [*ends, len(text)] if spans else [])

    def text(self, before: Sequence[int], tokens: Sequence[int]) -> str:
        context = list(before[-_LOOK_BACK:])
        return self._decode([*context, *tokens])[len(self._decode(context)) :]

    def ends(self, before: Sequence[int], tokens: Sequence[int]) -> list[int | None]:
        """Offsets from the generated tokens themselves, which encoding their text need not give back."""
        whole = self.text(before, tokens)
        sequence = [*before[-_LOOK_BACK:], *tokens]
        settled = len(sequence) - len(tokens)
        offset = 0
        ends: list[int | None] = []
        for stop in range(settled + 1, len(sequence) + 1):
            piece = self.text(sequence[max(settled - _LOOK_BACK, 0) : settled], sequence[settled:stop])
            if piece.endswith(_BROKEN) or not whole.startswith(piece, offset):
                ends.append(None)
            else:
                offset, settled = offset + len(piece), stop
                ends.append(offset)
        return [*ends[:-1], len(whole)] if ends else []

    def stable(self, text: str, encoding: Encoding) -> Encoding:
        """Without the boundaries at which the text so far, encoded alone, would end in another token.

        Some tokenizers write a blank line as two tokens before a word, and as one at the end of a text.
        Only whitespace is split by what follows it.
        """
        ends, starts = list(encoding.ends), [0]
        for number, (token, end) in enumerate(zip(encoding.tokens, encoding.ends, strict=True)):
            if not end:
                continue
            if text[end - 1].isspace() and end < len(text):
                recent = text[starts[-_LOOK_BACK:][0] : end]
                if self._encode(_LEAD + recent)[-1] != token:
                    ends[number] = None
            starts.append(end)
        return Encoding(encoding.tokens, ends)

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def _decode(self, tokens: list[int]) -> str:
        # Think tags are special tokens in some vocabularies, so those are kept.
        return str(
            self.tokenizer.decode(tokens, skip_special_tokens=False, clean_up_tokenization_spaces=False)
        )
