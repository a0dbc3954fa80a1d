"""The tables of the white-box methods. docs/attention.md explains the methods.

Layers, heads and sentences count from 0. A sentence that gets no token from another model's tokenizer has
nulls.

- sentence_attention: `weights` is the lower triangle of a head's sentence matrix, with the diagonal, row by
  row. Above four million cells in all, values are rounded by up to 0.4%.
- head_kurtosis: a row for each `gap`. `kurtosis_ranked` is under the depth control.
- suppression: a row for each `source` and later `target`, whose `num_tokens` it gives.
- layer_ablation: `sentence` is null for all the reasoning. `span` is "ablated", "other reasoning" or
  "inserted text".
- head_patching: `shift` is the denominator of `recovery`.
- joint_patching and head_ablation: `condition` is "best" or "random", and "none", "receivers" or "random".
  `layers` and `heads` are parallel lists. `experiment` is a hash of the chosen heads and the settings, and
  only rows that share it are pooled.
- layer_kinds: `kind` is "attention", "shared" (it reuses keys and values) or "recurrent". It is written only
  for a model with one of the last two.
"""

from ..study import MEASURED, Table

_HEAD = "layer:int head:int"
_HEAD_SET = "experiment condition layers:[int] heads:[int]"

SENTENCE_ATTENTION = Table("sentence_attention", _HEAD, "weights:[float32]", *MEASURED)
HEAD_KURTOSIS = Table("head_kurtosis", _HEAD, "gap:int kurtosis:float kurtosis_ranked:float", *MEASURED)
SUPPRESSION = Table(
    "suppression", "source:int target:int num_tokens:int temperature:float kl:float log_kl:float", *MEASURED
)
LAYER_ABLATION = Table(
    "layer_ablation",
    "mode sentence:int seed:int64 span token_start:int num_tokens:int layer:int answer stated:bool",
    "log_prob:float log_prob_ablated:float flipped:bool",
    *MEASURED,
)
HEAD_PATCHING = Table("head_patching", _HEAD, "answer direct_answer shift:float recovery:float", *MEASURED)
JOINT_PATCHING = Table("joint_patching", _HEAD_SET, "recovery:float", *MEASURED)
HEAD_ABLATION = Table(
    "head_ablation", _HEAD_SET, "index:int text finish answer correct:bool", *MEASURED, "group rules:int"
)
LAYER_KINDS = Table("layer_kinds", "fingerprint layer:int kind")  # describes a model, and is no result
ATTENTION_TABLES = (
    *(SENTENCE_ATTENTION, HEAD_KURTOSIS, SUPPRESSION),
    *(LAYER_ABLATION, HEAD_PATCHING, JOINT_PATCHING, HEAD_ABLATION),
)
