"""How to ask one server for plain temperature and top-p sampling from exactly our tokens.

Besides the servers that were run, this was read against the source of vLLM 0.36.0 and SGLang 1.0.1, and the
SDKs of Together (3.7.0) and Fireworks (1.2.49). Together takes only text, and temperatures up to 1. Fireworks
lowers max_tokens to fit, and is reported to demand streams for long calls. The tests script all of that.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...traces import CLOSE, OPEN
from ..subject import Sampling

# Left unsaid, each of these takes the server's default, or the one in the model's generation_config.json.
# Servers name them differently. Most ignore the names that they do not know, and some reject them.
NEUTRAL: dict[str, Any] = {
    "n": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "top_k": -1,
    "min_p": 0,
    "typical_p": 1,
    "repetition_penalty": 1,
    # vLLM and SGLang
    "skip_special_tokens": False,
    "spaces_between_special_tokens": False,
    # A watermark's key steers the draws that follow the same words, in every rollout alike.
    "watermarking": False,
    "watermark": {"enabled": False},
    # llama.cpp, which otherwise applies top-p before the temperature, and so keeps another nucleus
    "samplers": ["temperature", "top_p"],
    "repeat_penalty": 1,
    "mirostat": 0,
    "preserved_tokens": [OPEN, CLOSE],
    "cache_prompt": True,
    # transformers serve, which otherwise is greedy unless the model says that it samples
    "generation_config": json.dumps(
        {"do_sample": True, "top_k": 0, "min_p": 0.0, "typical_p": 1.0, "repetition_penalty": 1.0}
    ),
}
OTHER_SPELLINGS = {"top_k": 0}


class Prompt(NamedTuple):
    text: str
    tokens: Sequence[int]


@dataclass(frozen=True)
class Dialect:
    model: str
    settings: dict[str, Any]  # those of `NEUTRAL` that the server accepts
    takes_tokens: bool = False
    bos: str = ""  # the start token of the model's prompts
    adds_bos: bool = False  # to text, so that ours must be left out

    def body(self, prompt: Prompt, sampling: Sampling) -> dict[str, Any]:
        text = ("" if self.adds_bos else self.bos) + prompt.text.removeprefix(self.bos)
        return self.settings | {
            "model": self.model,
            "prompt": prompt.tokens if self.takes_tokens else text,
            "max_tokens": sampling.max_tokens,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "seed": sampling.seed,
        }
