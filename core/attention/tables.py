"""The tables of the white-box methods. docs/attention.md and docs/ablation.md say what they mean."""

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
