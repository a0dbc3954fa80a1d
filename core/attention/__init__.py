"""Receiver heads and suppression, and ablating or patching heads and layers."""

from .internals import Internals, top_heads
from .procedure import Look
from .receivers import FEWEST_SCORES, vertical_scores
from .tables import ATTENTION_TABLES, HEAD_ABLATION, LAYER_KINDS
